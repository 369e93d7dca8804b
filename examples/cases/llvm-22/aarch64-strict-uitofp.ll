; --target aarch64
; wrong: each half of a lane is rounded to float before the two are added.
define <2 x float> @convert(<2 x i64> %a) strictfp {
  %r = call <2 x float> @llvm.experimental.constrained.uitofp.v2f32.v2i64(<2 x i64> %a, metadata !"round.tonearest", metadata !"fpexcept.strict") strictfp
  ret <2 x float> %r
}
