; --target x86_64
; fails: there is no routine for it, where llc 19 called PowerPC's.
define i32 @f(ppc_fp128 %a0) {
  %v0 = fptosi ppc_fp128 %a0 to i32
  ret i32 %v0
}
