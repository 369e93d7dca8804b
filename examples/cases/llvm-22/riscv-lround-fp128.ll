; --target riscv64
; wrong: it calls lroundf.
define i32 @f(fp128 %a0) {
  %v0 = call i32 @llvm.lround.i32.f128(fp128 %a0)
  ret i32 %v0
}
