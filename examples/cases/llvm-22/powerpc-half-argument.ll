; --target powerpc64le-linux-gnu:pwr9
; ABI: llc 19 passes a half as a float in f1, and llc 22 in r3.
define float @f(half %a0) {
  %v0 = fpext half %a0 to float
  ret float %v0
}
