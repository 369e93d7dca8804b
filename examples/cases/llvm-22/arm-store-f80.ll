; --target armv8a-linux-gnueabihf
; fails: a crash after selection.
define void @f(ptr %a0) {
  store x86_fp80 0xKBFFF8000000000000000, ptr %a0, align 16
  ret void
}
