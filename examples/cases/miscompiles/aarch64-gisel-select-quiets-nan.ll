; llc -mtriple=aarch64-linux-gnu -global-isel
; A select must keep every bit of the value that it picks. GlobalISel makes this one an fmax, which quiets a signalling NaN.
define double @at_least_one(double %x) {
  %small = fcmp ole double %x, 1.0
  %r = select i1 %small, double 1.0, double %x
  ret double %r
}
