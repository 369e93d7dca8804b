; --target armv8a-linux-gnueabihf
; wrong: the indices are masked with the mask's lanes before those are extended.
define i32 @last(<4 x i32> %a, <4 x i1> %mask, i32 %otherwise) {
  %r = call i32 @llvm.experimental.vector.extract.last.active.v4i32(<4 x i32> %a, <4 x i1> %mask, i32 %otherwise)
  ret i32 %r
}
