"""How the reference's runs end, and what they do to memory and with calls."""

import pytest

from iselwatch_engine.ir import types as ty
from iselwatch_testing.reference import BIG, NARROW, load
from iselwatch_workers.checks.execute.reference import Ending, Region, Stop, World

A, B = 0x1000, 0x2000
PRELUDE = """
@fixed = constant i32 7
@cell = global i32 0
declare void @leave() noreturn
declare nonnull noundef ptr @find()
declare void @see(ptr)
define void @reader(ptr readonly %p) { store i8 0, ptr %p
  ret void }
define void @pure() memory(argmem: readwrite) { store i32 1, ptr @cell
  ret void }
define void @apart(ptr noalias %a, ptr %b) { store i8 0, ptr %a
  load i8, ptr %b
  ret void }
define ptr @escape() { %p = alloca i8
  ret ptr %p }
define void @takes(ptr dereferenceable(32) %p) { ret void }
define void @ordinary(float noundef nofpclass(nan inf) %x) { ret void }
!0 = !{i8 1, i8 5}
!1 = !{}
!2 = !{!"root"}
!3 = !{!"char", !2, i64 0}
!4 = !{!"int", !3, i64 0}
!5 = !{!"float", !3, i64 0}
!6 = !{!4, !4, i64 0}
!7 = !{!5, !5, i64 0}
!8 = !{!3, !3, i64 0}
"""
# The body of `void f(ptr %p)`, where %p points to 16 zero bytes | the ending | its reason
ENDINGS = """
udiv i8 1, 0 | undefined | division by zero
sdiv i8 -128, -1 | undefined | overflow in a division
urem i8 1, undef | undefined | division by undef
br i1 poison, label %x, label %x; x: | undefined | a branch on poison
%c = freeze i1 poison; br i1 %c, label %x, label %x; x: | cannot-tell | a branch on a value that the IR leaves open
unreachable; x: | undefined | unreachable
call void @llvm.assume(i1 false) | undefined | an assumption that is false
call void @llvm.assume(i1 true) ["align"(ptr %p, i64 8192)] | undefined | a noundef value that is poison
call void @llvm.assume(i1 true) ["align"(ptr %p, i64 16)] | returned
call void @llvm.trap() | trapped | a trap
br label %x; x:; br label %x; y: | out-of-steps | more steps than the budget
load i8, ptr null | undefined | an access outside every object
load i256, ptr %p, align 1 | undefined | an access out of bounds
%q = getelementptr i8, ptr %p, i64 4096; load i8, ptr %q | undefined | an access out of bounds
%q = getelementptr inbounds i8, ptr %p, i64 17; %r = getelementptr i8, ptr %q, i64 -17; load i8, ptr %r | undefined | an access through poison
%q = getelementptr i8, ptr %p, i64 17; %r = getelementptr i8, ptr %q, i64 -17; load i8, ptr %r | returned
%q = getelementptr i8, ptr %p, i64 2; load i32, ptr %q | undefined | a misaligned access
store i32 1, ptr @fixed | undefined | a write to a constant
%q = call ptr @escape(); load i8, ptr %q | undefined | an access to a dead object
%q = alloca i8; store i8 0, ptr %q; call void @llvm.lifetime.start.p0(ptr %q) | undefined | an access to a dead object
%s = call ptr @llvm.stacksave.p0(); %q = alloca i8; call void @llvm.stackrestore.p0(ptr %s); load i8, ptr %q | undefined | an access to a dead object
%q = getelementptr i8, ptr %p, i64 1; call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %p, i64 2, i1 0) | undefined | a memcpy between places that overlap
load i8, ptr %p, !range !0, !noundef !1 | undefined | a noundef value that is poison
load i8, ptr %p, !range !0 | returned
load ptr, ptr %p, !nonnull !1, !noundef !1 | undefined | a noundef value that is poison
store i32 0, ptr %p, !tbaa !6; load float, ptr %p, !tbaa !7 | undefined | an access that its aliasing metadata rules out
store i32 0, ptr %p, !tbaa !6; load i8, ptr %p, !tbaa !8 | returned
call void @leave() | undefined | a return from a noreturn function
call ptr @find() | undefined | a noundef value that is poison
call void @see(ptr noundef undef) | undefined | a noundef value that is undef
call void @reader(ptr %p) | undefined | an access that a parameter's attributes rule out
call void @pure() | undefined | an access that memory(...) rules out
call void @apart(ptr %p, ptr %p) | undefined | an access that breaks noalias
call void @apart(ptr %p, ptr @cell) | returned
call void @takes(ptr %p) | undefined | a pointer that is not dereferenceable
call void @ordinary(float 0x7FF0000000000000) | undefined | a noundef value that is poison
call void @ordinary(float 1.0) | returned
call fastcc void @see(ptr %p) | undefined | a call under the wrong convention
call void @f(ptr %p) | cannot-tell | calls nested too deep
call void asm "nop", ""() | cannot-tell | inline assembly
call void @llvm.x86.sse2.pause() | cannot-tell | the intrinsic llvm.x86.sse2.pause
br label %y; x:; call void @llvm.x86.sse2.pause(); br label %y; y: | returned
%x = load ppc_fp128, ptr %p; fadd ppc_fp128 %x, %x | cannot-tell | arithmetic on ppc_fp128
"""  # noqa: E501


def world(**options):
    return World([Region(A, bytes(16)), Region(B, bytes(16))], **options)


def function(type_, code, parameters="ptr %p"):
    return f"define {type_} @f({parameters}) {{\n" + code.replace("; ", "\n") + "\n}\n"


@pytest.mark.parametrize("row", ENDINGS.strip().split("\n"))
def test_endings(row):
    code, *expected = row.split(" | ")
    program = load(function("void", f"{code}; ret void") + PRELUDE)
    outcome = program.run("f", [A], world(answer=lambda call, memory: 0, steps=1000))
    assert [outcome.ending, outcome.reason] == [*expected, ""][:2]


def test_it_says_where_it_ended_and_which_blocks_ran():
    code = "a:; switch i8 %x, label %b [i8 3, label %c]; b:; ret i8 0; c:; %q = udiv i8 1, 0; ret i8 %q"
    outcome = load(function("i8", code, "i8 %x")).run("f", [3])
    assert (outcome.where, outcome.blocks) == ("%q = udiv i8 1, 0", {"a", "c"})


def test_phis_move_at_once():
    code = (
        "a:; br label %b; b:; %x = phi i32 [0, %a], [%y, %b]; %y = phi i32 [1, %a], [%z, %b]; "
        "%i = phi i32 [%n, %a], [%j, %b]; %z = add i32 %x, %y; %j = sub i32 %i, 1; "
        "%c = icmp eq i32 %i, 0; br i1 %c, label %e, label %b; e:; ret i32 %x"
    )
    program = load(function("i32", code, "i32 %n"))
    assert [program.run("f", [n]).result.number for n in (1, 10, 20)] == [1, 55, 6765]


def test_only_differences_of_stack_addresses_are_known():
    start = (
        "%a = alloca [8 x i8], align 16; %b = getelementptr i8, ptr %a, i64 5; %x = ptrtoint ptr %a to i64; "
    )
    start += "%y = ptrtoint ptr %b to i64; %other = alloca i8; "

    def result(type_, last):
        return str(load(function(type_, f"{start}%r = {last}; ret {type_} %r")).run("f", [A], world()).result)

    assert result("i64", "sub i64 %y, %x") == "0x5"
    assert result("i16", "trunc i64 %y to i16") == "0x???5"
    assert result("i1", "icmp ult ptr %a, %b") == "0x1"
    assert result("i1", "icmp eq ptr %a, %other") == result("i1", "icmp eq ptr %a, %p") == "0x0"
    assert result("i1", "icmp ult ptr %a, %other") == "0x?"


def test_globals_come_from_initializers_or_from_regions():
    text = """
    @numbers = constant [3 x i16] [i16 1, i16 2, i16 3]
    @second = alias i16, getelementptr (i16, ptr @numbers, i32 1)
    @table = global {i8, ptr} {i8 0, ptr @second}
    @count = global i16 100
    """
    code = "%p = load ptr, ptr getelementptr ({i8, ptr}, ptr @table, i32 0, i32 1); %x = load i16, ptr %p; "
    code += "%y = load i16, ptr @count; %z = add i16 %x, %y; store i16 %z, ptr @count; ret ptr %p"
    program = load(text + function("ptr", code, ""), NARROW)
    placed = program.run("f", [], World([Region(A, b"..\x05\0")], {"count": A + 2, "numbers": B}))
    assert (placed.result.data, placed.memory.read(A, 4).data) == (b"\x02\x20\0\0", b"..\x07\0")
    unplaced = program.run("f", [], World(addresses={"count": A}))
    assert (str(unplaced.result), unplaced.memory.read(A, 2).number) == ("@numbers+2", 102)


def test_atomics():
    code = "atomicrmw max ptr %p, i8 5 seq_cst; %r = cmpxchg ptr %p, i8 5, i8 9 seq_cst seq_cst; "
    code += "atomicrmw nand ptr %p, i8 3 seq_cst; ret {i8, i1} %r"
    outcome = load(function("{i8, i1}", code)).run("f", [A], World([Region(A, b"\xfd")]))
    assert (str(outcome.result), str(outcome.memory.read(A, 1))) == ("{0x5, 0x1}", "fe")


def test_the_callback_sees_arguments_and_reaches_the_stack():
    code = "%a = alloca i16; store i8 1, ptr %a; %n = call i8 %p(ptr %a, ptr byval(i16) %a, i8 undef); "
    code += "%x = load i16, ptr %a; ret i16 %x"
    seen = []

    def answer(call, memory):
        place = call.arguments[0]
        seen.extend([call.callee, memory.on_stack(place), memory.extent(place), str(memory.read(place, 2))])
        memory.write(place, b"\x02", offset=1)
        return 0

    outcome = load(function("i16", code), BIG).run("f", [B], World(addresses={"hook": B}, answer=answer))
    assert seen == ["hook", True, 2, "01 ??"]
    assert [str(each) for each in outcome.calls[0].arguments] == ["stack+0", "0x01??", "0x??"]
    assert outcome.result.allows(b"\x01\x02")


def test_a_definition_can_be_treated_as_external():
    def stop(call, memory):
        raise Stop(call.callee)

    text = "define i8 @g() memory(none) { ret i8 4 }\ndeclare i32 @personality(...)\n" + function(
        "i8",
        "%x = invoke i8 @g() to label %a unwind label %b; a:; ret i8 %x; b:; landingpad i8 cleanup; ret i8 0",
        "",
    ).replace("@f()", "@f() personality ptr @personality")
    program = load(text)
    assert program.run("f", [], World(answer=stop)).result.number == 4
    stopped = program.run("f", [], World(external={"g"}, answer=stop))
    assert (stopped.ending, stopped.reason, stopped.calls[0].optional) == (Ending.STOPPED, "g", True)


def test_byval_is_a_copy():
    code = "%x = load i8, ptr %p; store i8 9, ptr %p; ret i8 %x"
    outcome = load(function("i8", code, "ptr byval(i8) %p")).run("f", [A], World([Region(A, b"\x03")]))
    assert (outcome.result.number, outcome.memory.read(A, 1).number) == (3, 3)


def test_variable_arguments():
    code = "%l = alloca [32 x i8], align 8; call void @llvm.va_start.p0(ptr %l); %a = va_arg ptr %l, i32; "
    code += "%b = va_arg ptr %l, i32; %r = sub i32 %a, %b; ret i32 %r"
    program = load(function("i32", code, "..."), triple="aarch64-linux-gnu")
    assert program.run("f", [], variadic=[(ty.I32, 9), (ty.I32, 2)]).result.number == 7
    assert program.run("f", [], variadic=[(ty.I32, 9)]).ending is Ending.UNDEFINED


def test_an_indirect_branch():
    code = "%t = select i1 %c, ptr blockaddress(@f, %a), ptr blockaddress(@f, %b); "
    code += "indirectbr ptr %t, [label %a, label %b]; a:; ret i8 1; b:; ret i8 2"
    program = load(function("i8", code, "i1 %c"))
    assert [program.run("f", [c]).result.number for c in (1, 0)] == [1, 2]


@pytest.mark.parametrize(
    ("type_", "code", "allowed"),
    [
        ("i64", "%r = call i64 @strlen(ptr %p)", "0x3"),
        ("i32", "%r = call i32 @memcmp(ptr %p, ptr %q, i64 2)", "0x0"),
        ("i32", "%r = call i32 @strcmp(ptr %q, ptr %p)", "above 0"),
        ("i1", "%n = call i32 @memcmp(ptr %p, ptr %q, i64 3); %r = icmp slt i32 %n, 0", "0x1"),
        ("i1", "%n = call i32 @memcmp(ptr %q, ptr %p, i64 3); %r = icmp sgt i32 %n, 0", "0x1"),
        ("i1", "%n = call i32 @bcmp(ptr %p, ptr %q, i64 3); %r = icmp eq i32 %n, 0", "0x0"),
        ("i1", "%n = call i32 @bcmp(ptr %p, ptr %q, i64 3); %r = icmp sgt i32 %n, 0", "0x?"),
        ("ptr", "%r = call ptr @memchr(ptr %p, i32 99, i64 4)", "0x1002"),
        ("ptr", "%r = call ptr @stpcpy(ptr %q, ptr %p)", "0x2003"),
        ("i32", "call ptr @strcpy(ptr %q, ptr %p); %r = load i32, ptr %q", "0x636261"),
        ("float", "%r = call float @floorf(float 2.5)", "0x40000000"),
    ],
)
def test_the_library_functions_that_code_generators_know(type_, code, allowed):
    declared = (
        "i64 @strlen(ptr); i32 @memcmp(ptr, ptr, i64); i32 @bcmp(ptr, ptr, i64); i32 @strcmp(ptr, ptr); "
    )
    declared += (
        "ptr @memchr(ptr, i32, i64); ptr @stpcpy(ptr, ptr); ptr @strcpy(ptr, ptr); float @floorf(float)"
    )
    text = "".join(f"declare {each}\n" for each in declared.split("; "))
    program = load(text + function(type_, f"{code}; ret {type_} %r", "ptr %p, ptr %q"))
    outcome = program.run("f", [A, B], World([Region(A, b"abc\0"), Region(B, b"abz\0")]))
    assert (str(outcome.result), outcome.calls) == (allowed, [])
