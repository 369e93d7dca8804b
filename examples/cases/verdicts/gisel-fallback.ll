; GlobalISel for x86 gives this function to SelectionDAG.
declare i64 @llvm.usub.sat.i64(i64, i64)
define i64 @sat(i64 %a, i64 %b) {
  %r = call i64 @llvm.usub.sat.i64(i64 %a, i64 %b)
  ret i64 %r
}
