; --target aarch64
; wrong: the exponent that frexp stored is never loaded.
define {<1 x double>, <1 x i32>} @split(<1 x double> %a) {
  %r = call {<1 x double>, <1 x i32>} @llvm.frexp.v1f64.v1i32(<1 x double> %a)
  ret {<1 x double>, <1 x i32>} %r
}
