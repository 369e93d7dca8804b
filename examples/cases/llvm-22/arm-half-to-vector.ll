; --target armv8a-linux-gnueabihf
; wrong: the half is converted to float, which quiets a signalling NaN.
define <1 x half> @wrap(half %a) {
  %r = bitcast half %a to <1 x half>
  ret <1 x half> %r
}
