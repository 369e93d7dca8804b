; --target aarch64::+sve2
; wrong: the pass-through is merged by the mask, and not after the last kept lane.
define <4 x i64> @compress(<4 x i64> %a, <4 x i1> %mask, <4 x i64> %rest) {
  %r = call <4 x i64> @llvm.experimental.vector.compress.v4i64(<4 x i64> %a, <4 x i1> %mask, <4 x i64> %rest)
  ret <4 x i64> %r
}
