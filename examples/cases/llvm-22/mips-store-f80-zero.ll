; --target mips64el
; wrong: it stores four of the ten bytes.
define void @store(ptr %a0) {
  store x86_fp80 0xK00000000000000000000, ptr %a0, align 16
  ret void
}
