; --target riscv64
; wrong: a0 and a1 are restored after the ninth and tenth arguments were put there.
declare preserve_mostcc float @callee(float, float, float, float, float, float, float, float, float, float)

define preserve_mostcc float @f(float %a0, float %a1, float %a2, float %a3, float %a4, float %a5, float %a6, float %a7, float %a8, float %a9) {
  %v0 = tail call preserve_mostcc float @callee(float %a9, float %a8, float %a7, float %a6, float %a5, float %a4, float %a3, float %a2, float %a1, float %a0)
  ret float %v0
}
