; --target powerpc64le-linux-gnu:pwr9
; fails: PPCISD::SUBE on i1 cannot be selected.
declare i8 @llvm.ucmp.i8.i1(i1, i1)

define i8 @f(i1 %a0, i1 %a1) {
  %v0 = call i8 @llvm.ucmp.i8.i1(i1 %a0, i1 %a1)
  ret i8 %v0
}
