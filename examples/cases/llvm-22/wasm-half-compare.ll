; --target wasm32-unknown-unknown::+simd128
; fails: selection never ends.
define <2 x i1> @f(<2 x half> %a0, <2 x half> %a1) {
  %v0 = fcmp ole <2 x half> %a0, %a1
  ret <2 x i1> %v0
}
