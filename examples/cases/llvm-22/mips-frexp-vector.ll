; --target mips64el
; wrong: the exponents are never loaded; a fraction is stored in their place.
define { <2 x double>, <2 x i32> } @frexp(<2 x double> %a0) {
  %v0 = call { <2 x double>, <2 x i32> } @llvm.frexp.v2f64.v2i32(<2 x double> %a0)
  ret { <2 x double>, <2 x i32> } %v0
}
