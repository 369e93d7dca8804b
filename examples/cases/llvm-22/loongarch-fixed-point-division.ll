; --target loongarch64-linux-gnu::+d
; fails: with LSX, which llc 22 turns on by default, the type legalizer cannot widen it.
declare <2 x i32> @llvm.udiv.fix.v2i32(<2 x i32>, <2 x i32>, i32)

define <2 x i32> @f(<2 x i32> %a0, <2 x i32> %a1) {
  %v0 = or <2 x i32> %a1, <i32 1, i32 1>
  %v1 = lshr <2 x i32> %a0, <i32 17, i32 17>
  %v2 = call <2 x i32> @llvm.udiv.fix.v2i32(<2 x i32> %v1, <2 x i32> %v0, i32 16)
  ret <2 x i32> %v2
}
