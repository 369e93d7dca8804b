; --target s390x-linux-gnu:z14
; wrong: the half goes through float, which quiets a signalling NaN.
define half @pick(i1 %c, half %a, half %b) {
  %r = select i1 %c, half %a, half %b
  ret half %r
}
