@table = global [8 x i16] zeroinitializer

define i128 @scale(i32 signext %i, i128 %x) {
entry:
  %index = sext i32 %i to i64
  %address = getelementptr [8 x i16], ptr @table, i64 0, i64 %index
  %short = load i16, ptr %address
  %entry.value = sext i16 %short to i32
  %scaled = mul i32 %entry.value, 8
  %small = icmp slt i32 %scaled, %i
  br i1 %small, label %add, label %done

add:
  %size = call i32 @llvm.abs.i32(i32 %scaled, i1 false)
  %wide = zext i32 %size to i128
  %sum = add i128 %x, %wide
  br label %done

done:
  %result = phi i128 [ %sum, %add ], [ 0, %entry ]
  ret i128 %result
}
