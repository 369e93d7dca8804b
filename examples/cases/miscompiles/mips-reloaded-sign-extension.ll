; llc -mtriple=mips64el-linux-gnuabi64 -mcpu=mips64r6
; Reduced from PostgreSQL's compare_subnode. %wide is spilled, and the `sll` that extends it after the reload is dropped.
define i1 @narrowed(ptr %a, ptr %count, i32 %n, i1 %skip, i1 %done, ptr %end, ptr %unused, i1 %again, ptr %text, ptr %out, i64 %wide) {
entry:
  br label %loop
loop:
  %first = tail call i32 @length(ptr %text, ptr %end)
  store i32 %n, ptr %count, align 4
  br i1 %again, label %latch, label %last
latch:
  br i1 %done, label %exit, label %loop
last:
  %second = tail call i32 @length(ptr %a, ptr %a)
  br i1 %skip, label %exit, label %extend
extend:
  %high = shl i64 %wide, 32
  %low = ashr i64 %high, 32
  store i64 %low, ptr %out, align 8
  ret i1 false
exit:
  ret i1 %skip
}

declare i32 @length(ptr, ptr)
