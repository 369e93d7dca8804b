; llc -mtriple=mips64el-linux-gnuabi64 -mcpu=mips64r6 -mattr=+msa,+fp64
; Found by `run --execute`. The fmax_a.w that is selected picks the larger magnitude, and keeps its sign.
declare <4 x float> @llvm.fabs.v4f32(<4 x float>)

define <4 x float> @magnitudes(<4 x float> %x) {
  %r = call <4 x float> @llvm.fabs.v4f32(<4 x float> %x)
  ret <4 x float> %r
}
