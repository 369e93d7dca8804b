; Floating point, from the ordinary to formats that few targets have.

declare double @llvm.fmuladd.f64(double, double, double)
declare fp128 @llvm.maximum.f128(fp128, fp128)

define double @interpolate(double %from, double %to, double %t) {
  %span = fsub double %to, %from
  %value = call double @llvm.fmuladd.f64(double %span, double %t, double %from)
  ret double %value
}

define bfloat @add_brain_floats(bfloat %a, bfloat %b) {
  %sum = fadd bfloat %a, %b
  ret bfloat %sum
}

define fp128 @larger_quad(fp128 %a, fp128 %b) {
  %larger = call fp128 @llvm.maximum.f128(fp128 %a, fp128 %b)
  ret fp128 %larger
}

; GlobalISel makes this an fmax on AArch64, which does not keep the bits of a signalling NaN.
define double @at_least_one(double %x) {
  %small = fcmp ole double %x, 1.0
  %value = select i1 %small, double 1.0, double %x
  ret double %value
}
