; --target loongarch64-linux-gnu::+d
; fails: with LSX, which llc 22 turns on by default, it cannot be selected.
declare { <4 x double>, <4 x i32> } @llvm.frexp.v4f64.v4i32(<4 x double>)

define { <4 x double>, <4 x i32> } @f(<4 x double> %a0) {
  %v0 = call { <4 x double>, <4 x i32> } @llvm.frexp.v4f64.v4i32(<4 x double> %a0)
  ret { <4 x double>, <4 x i32> } %v0
}
