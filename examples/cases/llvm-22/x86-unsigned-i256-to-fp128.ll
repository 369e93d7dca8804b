; --target x86_64
; wrong: with the top bit set, the result is negative.
define fp128 @uitofp_to_f128(i256 %a0) {
  %v0 = uitofp i256 %a0 to fp128
  ret fp128 %v0
}
