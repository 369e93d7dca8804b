; --target riscv64::+v
; wrong: it multiplies as many lanes as there are if vscale is 1.
define i64 @f(<vscale x 1 x i64> %a0) {
  %v0 = call i64 @llvm.vector.reduce.mul.nxv1i64(<vscale x 1 x i64> %a0)
  ret i64 %v0
}
