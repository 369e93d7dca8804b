; --target powerpc64le-linux-gnu:pwr9
; wrong: xvcvdpsp quiets a signalling NaN.
define <4 x float> @build(float %a, float %b, float %c, float %d) {
  %v0 = insertelement <4 x float> poison, float %a, i32 0
  %v1 = insertelement <4 x float> %v0, float %b, i32 1
  %v2 = insertelement <4 x float> %v1, float %c, i32 2
  %v3 = insertelement <4 x float> %v2, float %d, i32 3
  ret <4 x float> %v3
}
