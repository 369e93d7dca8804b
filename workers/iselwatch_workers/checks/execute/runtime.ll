; Runs the plan that its first argument names, and prints what happens as pairs of words: a key and a value.
; plans.py describes both. Nothing here returns after a fault: it starts afresh on its own stack.

%plan = type { $W, $W, ptr, ptr, $W, $W, $W, ptr, ptr, ptr }
%segment = type { ptr, $W, $W, $W }
%callee = type { ptr, $W, $W, $W, $W, $W, $W, ptr }
%pointee = type { $W, $W, $W, $W, $W, $W, $W }

@iselwatch.state = global { ptr, [$STATE_PADDING x i8], $W } { ptr @iselwatch.main, [$STATE_PADDING x i8] zeroinitializer, $W $OWN_STACK }, section ".iselwatch.state"
@iselwatch.padding = global [256 x i8] zeroinitializer, section ".iselwatch.padding"
@iselwatch.action = constant { $ACTION_TYPES, [4 x i64] } { $ACTION, [4 x i64] zeroinitializer }
@iselwatch.signal_stack = global { $W, $W, $W } { $SIGNAL_STACK }
@iselwatch.mapping = constant [6 x $W] [$MAPPING]
@iselwatch.timer = global [4 x $W] zeroinitializer
@iselwatch.file = global $W 0
@iselwatch.left = global $W 0
@iselwatch.patience = global $W 0
@iselwatch.input = global ptr null
@iselwatch.end = global ptr null
@iselwatch.calls = global $W 0
@iselwatch.status = global $W 0

define void @iselwatch.start() naked nounwind {
  call void asm sideeffect "$START", ""()
  unreachable
}

; Fills the preserved registers, calls the thunk on the function's own stack, and saves them again.
define void @iselwatch.enter() naked nounwind {
  call void asm sideeffect "$ENTER", ""()
  unreachable
}

define $W @iselwatch.syscall($W %n, $W %a, $W %b, $W %c, $W %d, $W %e, $W %f) nounwind {
  %all = call $SYSCALL_TYPE asm sideeffect "$SYSCALL", "$CONSTRAINTS"($W %n, $W %a, $W %b, $W %c, $W %d, $W %e, $W %f)
  %result = extractvalue $SYSCALL_TYPE %all, 0
  ret $W %result
}

define $W @iselwatch.transfer($W %n, $W %file, ptr %buffer, $W %size) nounwind {
  %address = ptrtoint ptr %buffer to $W
  %result = call $W @iselwatch.syscall($W %n, $W %file, $W %address, $W %size, $W $signal_set_size, $W 0, $W 0)
  ret $W %result
}

define void @iselwatch.main() nounwind {
  %stack = load ptr, ptr $FIRST_STACK
  %argument = getelementptr $W, ptr %stack, i32 2
  %path = load ptr, ptr %argument
  %file = call $W @iselwatch.transfer($W $openat, $W -100, ptr %path, $W 0)
  store $W %file, ptr @iselwatch.file
  call $W @iselwatch.syscall($W $mmap, $MMAP)
  call $W @iselwatch.syscall($W $sigaltstack, $W ptrtoint (ptr @iselwatch.signal_stack to $W), $W 0, $W 0, $W 0, $W 0, $W 0)
$CATCH
  store ptr @iselwatch.report, ptr $RESTART
  store ptr @iselwatch.returned, ptr $THEN
  call void @iselwatch.next()
  unreachable
}

define void @iselwatch.alarm($W %microseconds) nounwind {
  store $W %microseconds, ptr getelementptr ($W, ptr @iselwatch.timer, i32 3)
  call $W @iselwatch.transfer($W $setitimer, $W 1, ptr @iselwatch.timer, $W 0)
  ret void
}

define void @iselwatch.print($W %key, $W %value) nounwind {
  %depth = sub $W %value, $STACK
  %hidden = load $W, ptr $plan_5
  %on_stack = icmp ult $W %depth, %hidden
  %shown = select i1 %on_stack, $W $STACK, $W %value
  %end = load ptr, ptr @iselwatch.end
  store $W %key, ptr %end
  %second = getelementptr $W, ptr %end, i32 1
  store $W %shown, ptr %second
  %next = getelementptr $W, ptr %end, i32 2
  store ptr %next, ptr @iselwatch.end
  ret void
}

define void @iselwatch.copy(ptr %to, ptr %from, $W %size) nounwind {
entry:
  br label %test
test:
  %at = phi $W [ 0, %entry ], [ %next, %move ]
  %more = icmp ult $W %at, %size
  br i1 %more, label %move, label %done
move:
  %source = getelementptr i8, ptr %from, $W %at
  %target = getelementptr i8, ptr %to, $W %at
  %byte = load i8, ptr %source
  store i8 %byte, ptr %target
  %next = add $W %at, 1
  br label %test
done:
  ret void
}

; Copies each segment of the input to its place or, after the run, prints what has changed there.
define void @iselwatch.segments(i1 %after) nounwind {
entry:
  %input = load ptr, ptr @iselwatch.input
  %first = load ptr, ptr $plan_7
  br label %segment
segment:
  %it = phi ptr [ %first, %entry ], [ %following, %next ]
  %fields = load %segment, ptr %it
  %place = extractvalue %segment %fields, 0
  %offset = extractvalue %segment %fields, 1
  %words = extractvalue %segment %fields, 2
  %size = extractvalue %segment %fields, 3
  %image = getelementptr i8, ptr %input, $W %offset
  %is_last = icmp eq ptr %place, null
  br i1 %is_last, label %done, label %word
word:
  %w = phi $W [ 0, %segment ], [ %w.next, %word.in ], [ %w.next, %word.out ], [ %w.next, %word.print ]
  %w.next = add $W %w, $WORD
  %w.place = getelementptr i8, ptr %place, $W %w
  %w.image = getelementptr i8, ptr %image, $W %w
  %w.more = icmp ult $W %w, %words
  br i1 %w.more, label %word.load, label %byte
word.load:
  %w.old = load $W, ptr %w.image
  br i1 %after, label %word.out, label %word.in
word.in:
  store $W %w.old, ptr %w.place
  br label %word
word.out:
  %w.new = load $W, ptr %w.place
  %w.same = icmp eq $W %w.old, %w.new
  br i1 %w.same, label %word, label %word.print
word.print:
  %w.key = add $W %offset, %w
  call void @iselwatch.print($W %w.key, $W %w.new)
  br label %word
byte:
  %b = phi $W [ %words, %word ], [ %b.next, %byte.in ], [ %b.next, %byte.out ], [ %b.next, %byte.print ]
  %b.next = add $W %b, 1
  %b.place = getelementptr i8, ptr %place, $W %b
  %b.image = getelementptr i8, ptr %image, $W %b
  %b.more = icmp ult $W %b, %size
  br i1 %b.more, label %byte.load, label %next
byte.load:
  %b.old = load i8, ptr %b.image
  br i1 %after, label %byte.out, label %byte.in
byte.in:
  store i8 %b.old, ptr %b.place
  br label %byte
byte.out:
  %b.new = load i8, ptr %b.place
  %b.same = icmp eq i8 %b.old, %b.new
  br i1 %b.same, label %byte, label %byte.print
byte.print:
  %b.at = add $W %offset, %b
  %b.key = add $W %b.at, $BYTE
  %b.value = zext i8 %b.new to $W
  call void @iselwatch.print($W %b.key, $W %b.value)
  br label %byte
next:
  %following = getelementptr %segment, ptr %it, i32 1
  br label %segment
done:
  ret void
}

define void @iselwatch.next() nounwind {
entry:
  %left = load $W, ptr @iselwatch.left
  %has_input = icmp ne $W %left, 0
  br i1 %has_input, label %advance, label %read
advance:
  %previous = load ptr, ptr @iselwatch.input
  %stride = load $W, ptr $plan_1
  %following = getelementptr i8, ptr %previous, $W %stride
  br label %prepare
read:
  %file = load $W, ptr @iselwatch.file
  %got = call $W @iselwatch.transfer($W $read, $W %file, ptr $PLAN, $W $WORD)
  %has_plan = icmp eq $W %got, $WORD
  br i1 %has_plan, label %begin, label %exit
exit:
  call $W @iselwatch.transfer($W $exit_group, $W 0, ptr null, $W 0)
  unreachable
begin:
  %size = load $W, ptr $PLAN
  call $W @iselwatch.transfer($W $read, $W %file, ptr $PLAN, $W %size)
  %count = load $W, ptr $PLAN
  %first = load ptr, ptr $plan_9
  %thread = load $W, ptr $plan_6
  call $SYSCALL_TYPE asm sideeffect "$SET_THREAD", "$CONSTRAINTS"($W $set_thread, $W %thread, $W 0, $W 0, $W 0, $W 0, $W 0)
  $POINT_TO_ITSELF
  store $W $PATIENCE, ptr @iselwatch.patience
  br label %prepare
prepare:
  %input = phi ptr [ %following, %advance ], [ %first, %begin ]
  %remaining = phi $W [ %left, %advance ], [ %count, %begin ]
  %fewer = sub $W %remaining, 1
  store $W %fewer, ptr @iselwatch.left
  store ptr %input, ptr @iselwatch.input
  store ptr $OUTPUT, ptr @iselwatch.end
  store $W 0, ptr @iselwatch.calls
  %patience = load $W, ptr @iselwatch.patience
  %is_spent = icmp eq $W %patience, 0
  br i1 %is_spent, label %skip, label %wipe
skip:
  call void @iselwatch.leave($W $SKIPPED)
  unreachable
wipe:
  %at = phi ptr [ $WIPED, %prepare ], [ %above, %wipe ]
  store volatile [8 x $W] [$FILLING], ptr %at
  %above = getelementptr [8 x $W], ptr %at, i32 1
  %is_wiped = icmp eq ptr %above, $STACK_END
  br i1 %is_wiped, label %run, label %wipe
run:
  call void @iselwatch.segments(i1 false)
  %thunk = load ptr, ptr $plan_3
  store ptr %thunk, ptr $THUNK
  %limit = load $W, ptr $plan_4
  call void @iselwatch.alarm($W %limit)
  call void @iselwatch.enter()
  unreachable
}

define void @iselwatch.leave($W %status) nounwind {
  call void @iselwatch.alarm($W 0)
  store $W %status, ptr @iselwatch.status
  call void @iselwatch.start()
  unreachable
}

define void @iselwatch.returned() nounwind {
  call void @iselwatch.leave($W $RETURNED)
  unreachable
}

define void @iselwatch.missing() nounwind {
  call void @iselwatch.leave($W $MISSING)
  unreachable
}

define void @iselwatch.signalled(i32 %signal) nounwind {
  %is_late = icmp eq i32 %signal, $SIGVTALRM
  %is_illegal = icmp eq i32 %signal, 4
  %fault = select i1 %is_illegal, $W $ILLEGAL, $W $FAULTED
  %status = select i1 %is_late, $W $HUNG, $W %fault
  %patience = load $W, ptr @iselwatch.patience
  %cost = zext i1 %is_late to $W
  %less = sub $W %patience, %cost
  store $W %less, ptr @iselwatch.patience
  call void @iselwatch.leave($W %status)
  unreachable
}

define void @iselwatch.report() nounwind {
entry:
  %status = load $W, ptr @iselwatch.status
  %has_ended = icmp ule $W %status, $STOPPED
  br i1 %has_ended, label %compare, label %write
compare:
  call void @iselwatch.segments(i1 true)
  br label %write
write:
  call void @iselwatch.print($W $END, $W %status)
  %end = load $W, ptr @iselwatch.end
  %size = sub $W %end, $OUTPUT_AT
  %written = call $W @iselwatch.transfer($W $write, $W 1, ptr $OUTPUT, $W %size)
  %is_written = icmp eq $W %written, %size
  br i1 %is_written, label %reported, label %unreported
unreported:
  call $W @iselwatch.transfer($W $exit_group, $W $NO_ROOM, ptr null, $W 0)
  unreachable
reported:
  call void @iselwatch.next()
  unreachable
}

; A stand-in has stored its arguments. Prints them, gives it its answer, and uses up the scratch registers.
define void @iselwatch.called($W %id) nounwind {
entry:
  %table = load ptr, ptr $plan_8
  %row = getelementptr %callee, ptr %table, $W %id
  %callee = load %callee, ptr %row
  %masks = extractvalue %callee %callee, 0
  %size = extractvalue %callee %callee, 1
  %answers = extractvalue %callee %callee, 2
  %stride = extractvalue %callee %callee, 3
  %result_size = extractvalue %callee %callee, 4
  %counts = extractvalue %callee %callee, 5
  %returns = extractvalue %callee %callee, 6
  %pointees = extractvalue %callee %callee, 7
  call void @iselwatch.print($W $CALL, $W %id)
  %calls = load $W, ptr @iselwatch.calls
  %now = add $W %calls, %counts
  store $W %now, ptr @iselwatch.calls
  %mixed = lshr $W %calls, 2
  %turn = add $W %calls, %mixed
  %which = and $W %turn, 3
  %skipped = shl $W %which, %stride
  %is_pure = icmp eq $W %counts, 0
  %distance = select i1 %is_pure, $W 0, $W %skipped
  %input = load ptr, ptr @iselwatch.input
  %first = getelementptr i8, ptr %input, $W %answers
  %answer = getelementptr i8, ptr %first, $W %distance
  call void @iselwatch.copy(ptr $ANSWER, ptr %answer, $W %result_size)
  br label %pointee
pointee:
  %it = phi ptr [ %pointees, %entry ], [ %following, %within ], [ %following, %elsewhere ]
  %following = getelementptr %pointee, ptr %it, i32 1
  %fields = load %pointee, ptr %it
  %cell = extractvalue %pointee %fields, 0
  %seen_at = extractvalue %pointee %fields, 1
  %seen_size = extractvalue %pointee %fields, 2
  %written_at = extractvalue %pointee %fields, 3
  %written_size = extractvalue %pointee %fields, 4
  %is_last = icmp eq $W %cell, -1
  br i1 %is_last, label %argument, label %follow
follow:
  %holder = getelementptr i8, ptr $OUTGOING, $W %cell
  %address = load $W, ptr %holder
  %seen = getelementptr i8, ptr $OUTGOING, $W %seen_at
  %lowest = extractvalue %pointee %fields, 5
  %span = extractvalue %pointee %fields, 6
  %depth = sub $W %address, %lowest
  %is_seen = icmp ult $W %depth, %span
  br i1 %is_seen, label %within, label %elsewhere
within:
  %object = inttoptr $W %address to ptr
  %written = getelementptr i8, ptr %answer, $W %written_at
  call void @iselwatch.copy(ptr %seen, ptr %object, $W %seen_size)
  call void @iselwatch.copy(ptr %object, ptr %written, $W %written_size)
  br label %pointee
elsewhere:
  call void @iselwatch.copy(ptr %seen, ptr $ZEROS, $W %seen_size)
  br label %pointee
argument:
  %at = phi $W [ 0, %pointee ], [ %next, %mask ], [ %next, %show ]
  %next = add $W %at, $WORD
  %more = icmp ult $W %at, %size
  br i1 %more, label %mask, label %decide
mask:
  %mask.at = getelementptr i8, ptr %masks, $W %at
  %bits = load $W, ptr %mask.at
  %is_unused = icmp eq $W %bits, 0
  br i1 %is_unused, label %argument, label %show
show:
  %word.at = getelementptr i8, ptr $OUTGOING, $W %at
  %word = load $W, ptr %word.at
  %value = and $W %word, %bits
  %key = add $W %at, $ARGUMENT
  call void @iselwatch.print($W %key, $W %value)
  br label %argument
decide:
  %end = load $W, ptr @iselwatch.end
  %is_full = icmp ugt $W %end, $OUTPUT_FULL
  %is_enough = icmp uge $W %now, $MOST_CALLS
  %is_cut = or i1 %is_full, %is_enough
  %stays = icmp eq $W %returns, 0
  %leaves = or i1 %stays, %is_cut
  br i1 %leaves, label %leave, label %back
leave:
  %status = select i1 %stays, $W $STOPPED, $W $CUT
  call void @iselwatch.leave($W %status)
  unreachable
back:
$SCRAMBLE
  ret void
}
