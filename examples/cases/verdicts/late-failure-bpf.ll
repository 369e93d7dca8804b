; llc-19 selects this for bpfel, and then cannot emit it.
define i32 @at(ptr %p) {
  %r = atomicrmw add ptr %p, i32 1 seq_cst
  ret i32 %r
}
