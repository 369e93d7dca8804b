; Everyday integer code, on which the two selectors differ in small ways.

define i32 @add(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}

define i64 @scale_index(i64 %base, i64 %index) {
  %offset = shl i64 %index, 3
  %address = add i64 %base, %offset
  ret i64 %address
}

define i32 @clamp(i32 %value, i32 %low, i32 %high) {
  %below = icmp slt i32 %value, %low
  %raised = select i1 %below, i32 %low, i32 %value
  %above = icmp sgt i32 %raised, %high
  %result = select i1 %above, i32 %high, i32 %raised
  ret i32 %result
}

define i32 @divide_by_ten(i32 %value) {
  %quotient = sdiv i32 %value, 10
  ret i32 %quotient
}

define i128 @wide_multiply(i64 %a, i64 %b) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %product = mul i128 %x, %y
  ret i128 %product
}

define i64 @sum_array(ptr %values, i64 %count) {
entry:
  %empty = icmp eq i64 %count, 0
  br i1 %empty, label %done, label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %partial = phi i64 [ 0, %entry ], [ %sum, %loop ]
  %address = getelementptr i64, ptr %values, i64 %index
  %value = load i64, ptr %address
  %sum = add i64 %partial, %value
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  %total = phi i64 [ 0, %entry ], [ %sum, %loop ]
  ret i64 %total
}
