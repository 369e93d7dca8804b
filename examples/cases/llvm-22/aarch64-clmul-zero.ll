; --target aarch64
; wrong: it always returns zero.
define <2 x i64> @clmul(<2 x i64> %a0, <2 x i64> %a1) {
  %v0 = call <2 x i64> @llvm.clmul.v2i64(<2 x i64> %a0, <2 x i64> %a1)
  ret <2 x i64> %v0
}
