; --target mips64el
; wrong: it is rounded to float and then to half.
define void @narrow(double %a, ptr %p) {
  %r = fptrunc double %a to half
  store half %r, ptr %p
  ret void
}
