; --target wasm32-unknown-unknown::+simd128
; fails: there is no routine for it.
declare fp128 @llvm.exp10.f128(fp128)

define fp128 @f(fp128 %a0) {
  %v0 = call fp128 @llvm.exp10.f128(fp128 %a0)
  ret fp128 %v0
}
