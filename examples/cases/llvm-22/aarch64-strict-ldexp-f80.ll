; --target aarch64
; fails: there is no routine for it, as for all other arithmetic on x86_fp80 (../failures/fadd-f80.ll).
define x86_fp80 @scale(x86_fp80 %a, i32 %n) strictfp {
  %r = call x86_fp80 @llvm.experimental.constrained.ldexp.f80.i32(x86_fp80 %a, i32 %n, metadata !"round.tonearest", metadata !"fpexcept.strict") strictfp
  ret x86_fp80 %r
}
