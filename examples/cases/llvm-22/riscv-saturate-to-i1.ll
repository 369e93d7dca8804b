; --target riscv64::+v
; fails: selection never ends.
define <4 x i1> @saturate(<4 x float> %a) {
  %r = call <4 x i1> @llvm.fptosi.sat.v4i1.v4f32(<4 x float> %a)
  ret <4 x i1> %r
}
