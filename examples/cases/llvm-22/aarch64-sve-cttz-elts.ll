; --target aarch64::+sve2
; wrong: with no lane set, it counts the lanes of the whole register.
define i32 @f(<4 x i1> %a0) {
  %v0 = call i32 @llvm.experimental.cttz.elts.i32.v4i1(<4 x i1> %a0, i1 0)
  ret i32 %v0
}
