; --target mips64el
; wrong: each lane is stored at twice its offset.
define <4 x half> @shuffle_broadcast(<4 x half> %a0) {
  %v0 = shufflevector <4 x half> %a0, <4 x half> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
  ret <4 x half> %v0
}
