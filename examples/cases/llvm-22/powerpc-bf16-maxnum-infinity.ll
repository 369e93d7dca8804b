; --target powerpc64le-linux-gnu:pwr9
; fails: it is no longer folded, and bf16_to_fp cannot be selected.
declare bfloat @llvm.maxnum.bf16(bfloat, bfloat)

define bfloat @f(bfloat %a0) {
  %v0 = call bfloat @llvm.maxnum.bf16(bfloat %a0, bfloat 0xR7F80)
  ret bfloat %v0
}
