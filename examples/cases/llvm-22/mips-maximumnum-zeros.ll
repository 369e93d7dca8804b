; --target mips64el
; wrong: the maximum of -0 and +0 is -0.
define <2 x double> @maximumnum(<2 x double> %a0, <2 x double> %a1) {
  %v0 = call <2 x double> @llvm.maximumnum.v2f64(<2 x double> %a0, <2 x double> %a1)
  ret <2 x double> %v0
}
