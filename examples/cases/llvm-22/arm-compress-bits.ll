; --target armv8a-linux-gnueabihf
; wrong: lanes land in the wrong places.
define <64 x i1> @vector_compress(<64 x i1> %a0, <64 x i1> %a1, <64 x i1> %a2) {
  %v0 = call <64 x i1> @llvm.experimental.vector.compress.v64i1(<64 x i1> %a0, <64 x i1> %a1, <64 x i1> %a2)
  ret <64 x i1> %v0
}
