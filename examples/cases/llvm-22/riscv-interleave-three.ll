; --target riscv64::+v
; wrong: the result is right only if the registers have exactly 128 bits.
define <12 x i32> @interleave(<4 x i32> %a, <4 x i32> %b, <4 x i32> %c) {
  %r = call <12 x i32> @llvm.vector.interleave3.v12i32(<4 x i32> %a, <4 x i32> %b, <4 x i32> %c)
  ret <12 x i32> %r
}
