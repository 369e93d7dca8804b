; --target mips64el
; fails: it is no longer folded, and cannot be selected.
declare <8 x half> @llvm.maxnum.v8f16(<8 x half>, <8 x half>)

define <8 x half> @f(<8 x half> %a0) {
  %v0 = call <8 x half> @llvm.maxnum.v8f16(<8 x half> %a0, <8 x half> <half 0xH7C00, half 0xH7C00, half 0xH7C00, half 0xH7C00, half 0xH7C00, half 0xH7C00, half 0xH7C00, half 0xH7C00>)
  ret <8 x half> %v0
}
