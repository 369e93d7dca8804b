; --target x86_64
; wrong: it is rounded to float and then to bfloat.
define bfloat @convert(i32 %a) {
  %r = sitofp i32 %a to bfloat
  ret bfloat %r
}
