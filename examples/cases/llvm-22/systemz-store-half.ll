; --target s390x-linux-gnu:z14
; wrong: with a negative offset it takes stey, which stores four bytes.
define void @f(half %a0, ptr %a1) {
  %v0 = getelementptr half, ptr %a1, i32 -1
  store half %a0, ptr %v0, align 2
  ret void
}
