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
