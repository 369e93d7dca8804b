; --target armv8a-linux-gnueabihf
; fails: strict_fminimum cannot be selected.
declare float @llvm.experimental.constrained.minimum.f32(float, float, metadata)

define float @f(float %a0, float %a1) strictfp {
  %v0 = call float @llvm.experimental.constrained.minimum.f32(float %a0, float %a1, metadata !"fpexcept.strict") strictfp
  ret float %v0
}
