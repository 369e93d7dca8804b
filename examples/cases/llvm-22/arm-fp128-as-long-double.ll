; --target armv8a-linux-gnueabihf
; wrong: it calls ceill, but long double is double here.
define fp128 @ceil(fp128 %a0) {
  %v0 = call fp128 @llvm.ceil.f128(fp128 %a0)
  ret fp128 %v0
}
