; --target aarch64
; wrong: the instruction va_arg takes the list for a pointer, as it is on Darwin. clang does not use it here.
define i64 @second(i32 %first, ...) {
  %list = alloca i8, i32 32, align 8
  call void @llvm.va_start(ptr %list)
  %r = va_arg ptr %list, i64
  call void @llvm.va_end(ptr %list)
  ret i64 %r
}
