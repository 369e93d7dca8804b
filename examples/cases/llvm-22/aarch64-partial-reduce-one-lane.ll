; --target aarch64
; fails: the type legalizer cannot widen the result.
define <1 x i32> @sum(<1 x i32> %start, <4 x i8> %bytes) {
  %wide = zext <4 x i8> %bytes to <4 x i32>
  %r = call <1 x i32> @llvm.experimental.vector.partial.reduce.add.v1i32.v4i32(<1 x i32> %start, <4 x i32> %wide)
  ret <1 x i32> %r
}
