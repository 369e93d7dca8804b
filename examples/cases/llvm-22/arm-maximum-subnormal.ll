; --target armv8a-linux-gnueabihf
; wrong: NEON's vmax takes a subnormal for zero.
define float @larger(float %a, float %b) {
  %r = call float @llvm.maximum.f32(float %a, float %b)
  ret float %r
}
