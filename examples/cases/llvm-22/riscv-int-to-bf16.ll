; --target riscv64
; wrong: it is rounded to float and then to bfloat.
define bfloat @convert(i64 %a) {
  %r = sitofp i64 %a to bfloat
  ret bfloat %r
}
