; --target wasm32-unknown-unknown::+simd128
; fails: the printer crashes on its routine, and names the module's first function.
declare fp128 @llvm.maximum.f128(fp128, fp128)

define fp128 @f(fp128 %a0, fp128 %a1) {
  %v0 = call fp128 @llvm.maximum.f128(fp128 %a0, fp128 %a1)
  ret fp128 %v0
}
