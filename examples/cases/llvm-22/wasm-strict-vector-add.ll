; --target wasm32-unknown-unknown::+simd128
; fails: the second cannot be selected, but only after the first.
define <2 x i1> @constrained_fcmps__v2f32__uno(<2 x float> %a0, <2 x float> %a1) strictfp {
  %v0 = call <2 x i1> @llvm.experimental.constrained.fcmps.v2f32(<2 x float> %a0, <2 x float> %a1, metadata !"uno", metadata !"fpexcept.strict") strictfp
  ret <2 x i1> %v0
}
define <4 x float> @constrained_fadd__v4f32(<4 x float> %a0, <4 x float> %a1) strictfp {
  %v0 = call <4 x float> @llvm.experimental.constrained.fadd.v4f32(<4 x float> %a0, <4 x float> %a1, metadata !"round.tonearest", metadata !"fpexcept.strict") strictfp
  ret <4 x float> %v0
}
