; --target aarch64
; wrong: with a signalling NaN it gives a NaN, not the other operand.
define <4 x bfloat> @maximumnum(<4 x bfloat> %a0, <4 x bfloat> %a1) {
  %v0 = call <4 x bfloat> @llvm.maximumnum.v4bf16(<4 x bfloat> %a0, <4 x bfloat> %a1)
  ret <4 x bfloat> %v0
}
