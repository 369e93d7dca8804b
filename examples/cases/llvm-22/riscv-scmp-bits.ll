; --target riscv64::+v
; fails: SETCC_VL of masks cannot be selected.
declare <4 x i8> @llvm.scmp.v4i8.v4i1(<4 x i1>, <4 x i1>)

define <4 x i8> @f(<4 x i1> %a0, <4 x i1> %a1) {
  %v0 = call <4 x i8> @llvm.scmp.v4i8.v4i1(<4 x i1> %a0, <4 x i1> %a1)
  ret <4 x i8> %v0
}
