; --target mips64el
; fails: selection never ends.
define <3 x double> @f(<3 x double> %a0) {
  %v0 = fneg <3 x double> %a0
  ret <3 x double> %v0
}
