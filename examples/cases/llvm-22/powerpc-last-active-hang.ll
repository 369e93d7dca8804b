; --target powerpc64le-linux-gnu:pwr9
; fails: selection never ends.
define i16 @f(<8 x i16> %a0, <8 x i1> %a1, i16 %a2) {
  %v0 = call i16 @llvm.experimental.vector.extract.last.active.v8i16(<8 x i16> %a0, <8 x i1> %a1, i16 %a2)
  ret i16 %v0
}
