; --target mips64el
; fails: it is selected, but one instruction has no encoding.
define <2 x double> @f(i1 %a0, <2 x double> %a1, <2 x double> %a2) {
  %v0 = select i1 %a0, <2 x double> %a1, <2 x double> %a2
  ret <2 x double> %v0
}
