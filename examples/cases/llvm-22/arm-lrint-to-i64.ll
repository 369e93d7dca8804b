; --target armv8a-linux-gnueabihf
; wrong: lrintf returns 32 bits here, and the upper half is left as it was.
define i64 @rounded(float %a) {
  %r = call i64 @llvm.lrint.i64.f32(float %a)
  ret i64 %r
}
