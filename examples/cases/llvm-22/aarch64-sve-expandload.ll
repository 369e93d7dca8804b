; --target aarch64::+sve2
; wrong: it becomes a plain masked load.
define <vscale x 4 x i32> @expand(ptr %p, <vscale x 4 x i1> %mask, <vscale x 4 x i32> %rest) {
  %r = call <vscale x 4 x i32> @llvm.masked.expandload.nxv4i32(ptr %p, <vscale x 4 x i1> %mask, <vscale x 4 x i32> %rest)
  ret <vscale x 4 x i32> %r
}
