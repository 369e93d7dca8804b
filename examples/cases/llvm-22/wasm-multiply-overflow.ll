; --target wasm32-unknown-unknown::+simd128
; fails: a crash in selection.
declare { <6 x i32>, <6 x i1> } @llvm.umul.with.overflow.v6i32(<6 x i32>, <6 x i32>)

define { <6 x i32>, <6 x i1> } @f(<6 x i32> %a0, <6 x i32> %a1) {
  %v0 = call { <6 x i32>, <6 x i1> } @llvm.umul.with.overflow.v6i32(<6 x i32> %a0, <6 x i32> %a1)
  ret { <6 x i32>, <6 x i1> } %v0
}
