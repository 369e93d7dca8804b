; --target aarch64
; wrong: ties in the low half are rounded by a bit of the operand, not of the sum.
define <8 x bfloat> @fadd(<8 x bfloat> %a0, <8 x bfloat> %a1) {
  %v0 = fadd <8 x bfloat> %a0, %a1
  ret <8 x bfloat> %v0
}
