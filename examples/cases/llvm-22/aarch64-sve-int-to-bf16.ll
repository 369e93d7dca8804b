; --target aarch64::+sve2,+bf16
; wrong: it is rounded to float and then to bfloat.
define <vscale x 4 x bfloat> @convert(<vscale x 4 x i32> %a) {
  %r = sitofp <vscale x 4 x i32> %a to <vscale x 4 x bfloat>
  ret <vscale x 4 x bfloat> %r
}
