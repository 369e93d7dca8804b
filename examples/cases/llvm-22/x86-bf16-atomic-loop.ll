; --target x86_64
; wrong: it quiets a signalling NaN before the compare and swap, which then never succeeds.
define bfloat @atomicrmw_fadd(ptr %a0, bfloat %a1) {
  %v0 = atomicrmw fadd ptr %a0, bfloat %a1 seq_cst, align 2
  ret bfloat %v0
}
