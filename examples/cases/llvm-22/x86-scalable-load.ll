; --target x86_64
; fails: llc 19 loaded one lane. The target has no scalable vectors.
define <vscale x 1 x i64> @f(ptr %a0) {
  %v0 = load <vscale x 1 x i64>, ptr %a0, align 8
  ret <vscale x 1 x i64> %v0
}
