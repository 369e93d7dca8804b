; --target powerpc64le-linux-gnu:pwr9
; wrong: xsmaxdp keeps a signalling NaN, which xsmindp then turns into 255. A NaN must give 0.
define i8 @saturate(double %a) {
  %r = call i8 @llvm.fptoui.sat.i8.f64(double %a)
  ret i8 %r
}
