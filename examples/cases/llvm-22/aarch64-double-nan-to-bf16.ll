; --target aarch64
; wrong: rounding carries out of a NaN with all bits set, which gives zero.
define bfloat @fptrunc_to_bf16(double %a0) {
  %v0 = fptrunc double %a0 to bfloat
  ret bfloat %v0
}
