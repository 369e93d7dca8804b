; --target x86_64
; wrong: the exponent wraps around, where the result should be infinite.
define float @sitofp_to_f32(i256 %a0) {
  %v0 = sitofp i256 %a0 to float
  ret float %v0
}
