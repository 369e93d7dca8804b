; --target aarch64::+sve2,+bf16
; wrong: the sum is rounded to float and then to bfloat.
define <vscale x 8 x bfloat> @fused(<vscale x 8 x bfloat> %a, <vscale x 8 x bfloat> %b, <vscale x 8 x bfloat> %c) {
  %r = call <vscale x 8 x bfloat> @llvm.fma.nxv8bf16(<vscale x 8 x bfloat> %a, <vscale x 8 x bfloat> %b, <vscale x 8 x bfloat> %c)
  ret <vscale x 8 x bfloat> %r
}
