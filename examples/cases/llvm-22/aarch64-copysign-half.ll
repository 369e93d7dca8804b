; --target aarch64
; wrong: it goes through float, which quiets a signalling NaN.
define half @copysign(half %a0, half %a1) {
  %v0 = call half @llvm.copysign.f16(half %a0, half %a1)
  ret half %v0
}
