; --target armv8a-linux-gnueabihf
; fails: there is no routine for it.
declare i1 @llvm.experimental.constrained.fcmp.f16(half, half, metadata, metadata)

define i1 @f(half %a0, half %a1) strictfp {
  %v0 = call i1 @llvm.experimental.constrained.fcmp.f16(half %a0, half %a1, metadata !"oeq", metadata !"fpexcept.strict") strictfp
  ret i1 %v0
}
