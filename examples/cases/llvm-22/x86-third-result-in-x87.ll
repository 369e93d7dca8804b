; --target x86_64
; wrong: the third lane is returned on the x87 stack, which quiets a signalling NaN.
define <3 x double> @splat(double %a0) {
  %v0 = insertelement <3 x double> poison, double %a0, i32 0
  %v1 = shufflevector <3 x double> %v0, <3 x double> poison, <3 x i32> zeroinitializer
  ret <3 x double> %v1
}
