; --target mips64el
; wrong: each lane's offset is added twice.
define <4 x half> @narrow(<4 x float> %a) {
  %r = fptrunc <4 x float> %a to <4 x half>
  ret <4 x half> %r
}
