; llc -mtriple=riscv64-linux-gnu -mattr=+m,+f,+d
; A lane that is out of range is poison. Its neighbour is not, but llc packs both into one register unmasked.
define void @to_bytes(<3 x float> %x, ptr %out) {
  %bytes = fptoui <3 x float> %x to <3 x i8>
  store <3 x i8> %bytes, ptr %out
  ret void
}
