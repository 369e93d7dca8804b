; --target mips64el
; fails: it cannot be selected.
declare <8 x i32> @llvm.experimental.constrained.fptosi.v8i32.v8f16(<8 x half>, metadata)

define <8 x i32> @f(<8 x half> %a0) strictfp {
  %v0 = call <8 x i32> @llvm.experimental.constrained.fptosi.v8i32.v8f16(<8 x half> %a0, metadata !"fpexcept.strict") strictfp
  ret <8 x i32> %v0
}
