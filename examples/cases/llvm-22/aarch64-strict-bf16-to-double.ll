; --target aarch64
; fails: there is no routine for it.
declare double @llvm.experimental.constrained.fpext.f64.bf16(bfloat, metadata)

define double @f(bfloat %a0) strictfp {
  %v0 = call double @llvm.experimental.constrained.fpext.f64.bf16(bfloat %a0, metadata !"fpexcept.strict") strictfp
  ret double %v0
}
