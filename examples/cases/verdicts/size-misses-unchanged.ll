; For Cortex-M4, llc-16 and llc-22 select the same, and the code grows from 6 to 14 bytes.
declare void @free(ptr)
define void @zcfree(ptr %o, ptr %p) optsize nounwind "frame-pointer"="all" {
  tail call void @free(ptr %p)
  ret void
}
