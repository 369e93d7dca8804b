; --target loongarch64-linux-gnu::+d
; wrong: the half is given to lroundf as it is.
define i32 @rounded(half %a) {
  %r = call i32 @llvm.lround.i32.f16(half %a)
  ret i32 %r
}
