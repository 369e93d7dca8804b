; Fixed-width vectors, which RISC-V without its vector extension has to take apart.

declare i32 @llvm.x86.sse42.crc32.32.32(i32, i32)

define <4 x i32> @add_lanes(<4 x i32> %a, <4 x i32> %b) {
  %sum = add <4 x i32> %a, %b
  ret <4 x i32> %sum
}

define void @reverse_pixels(ptr %pixels) {
  %row = load <4 x i32>, ptr %pixels
  %reversed = shufflevector <4 x i32> %row, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  store <4 x i32> %reversed, ptr %pixels
  ret void
}

; Written for x86, so it fails everywhere else with either selector.
define i32 @checksum_step(i32 %crc, i32 %word) {
  %next = call i32 @llvm.x86.sse42.crc32.32.32(i32 %crc, i32 %word)
  ret i32 %next
}
