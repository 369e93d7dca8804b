; --target mips64el
; wrong: the bits above the operand take part in the comparison.
define i8 @raise(ptr %p, i8 %a) {
  %r = atomicrmw umax ptr %p, i8 %a seq_cst
  ret i8 %r
}
