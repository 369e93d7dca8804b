; --target mips64el
; fails: it cannot be selected.
define <1 x i8> @f(<2 x i8> %a0) {
  %v0 = shufflevector <2 x i8> %a0, <2 x i8> poison, <1 x i32> <i32 1>
  ret <1 x i8> %v0
}
