; --target x86_64
; wrong: a phi is widened to float and back, which quiets a signalling NaN.
define bfloat @phi(bfloat %a0, bfloat %a1, i32 %a2) {
  %v0 = and i32 %a2, 3
  br label %loop
loop:
  %x = phi bfloat [ %a0, %0 ], [ %y, %loop ]
  %y = phi bfloat [ %a1, %0 ], [ %x, %loop ]
  %v5 = phi i32 [ %v0, %0 ], [ %next, %loop ]
  %next = add i32 %v5, -1
  %v7 = icmp eq i32 %v5, 0
  br i1 %v7, label %done, label %loop
done:
  ret bfloat %x
}
