; From LLVM 18 on, AArch64 marks the jump with a pseudo for debug information.
declare void @a()
declare void @b()
declare void @c()
declare void @d()
define void @sw(i64 %x) {
  switch i64 %x, label %e [ i64 0, label %a  i64 1, label %b  i64 2, label %c  i64 3, label %d
                            i64 4, label %a  i64 5, label %c  i64 6, label %b  i64 7, label %d
                            i64 8, label %b  i64 9, label %a  i64 10, label %d  i64 11, label %c  i64 12, label %a  i64 13, label %b ]
a: call void @a()
  br label %e
b: call void @b()
  br label %e
c: call void @c()
  br label %e
d: call void @d()
  br label %e
e: ret void
}
