"""Tail calls, and the calling conventions other than C's."""

import re
from dataclasses import replace
from itertools import product

import pytest

from engine_support.differential import compare
from engine_support.running import llc
from engine_support.signatures import signature_program
from engine_support.toolchain import Toolchain

VERIFY = ["-verify-dag"]
TAIL_CALL = re.compile(r"TCRETURN|PseudoTAIL|TAILCALL")
ROUNDS = 10_000_000


def small_stack(toolchain):
    toolchain.platform = replace(toolchain.platform, qemu=f"{toolchain.platform.qemu} -s 131072")


@pytest.mark.parametrize("relocation", ["static", "pic"])
def test_a_musttail_loop_runs_in_a_small_stack(toolchain, relocation):
    """Twelve arguments rotate, so those on the stack are read and overwritten by each call."""
    toolchain = Toolchain(toolchain.target, toolchain.folder, toolchain.cache, relocation)
    small_stack(toolchain)
    names = [f"a{n}" for n in range(12)]
    parameters, rotated = ", ".join(f"long {x}" for x in names), ", ".join(names[1:] + names[:1])
    source = f"""void put(long);
    long even(long n, {parameters}), (*volatile next)(long n, {parameters}) = even;
    __attribute__((noinline)) long odd(long n, {parameters}) {{
      __attribute__((musttail)) return next(n - 1, {rotated});
    }}
    long even(long n, {parameters}) {{
      if (!n) {{ {" ".join(f"put({x});" for x in names)} return 77; }}
      __attribute__((musttail)) return odd(n - 1, {rotated});
    }}
    int main() {{ put(next({ROUNDS}, {", ".join(map(str, range(12)))})); }}"""
    printed = toolchain.our_output(toolchain.ir_of(source, "-O1"), flags=VERIFY).split()
    assert printed == [*(str((n + ROUNDS) % 12) for n in range(12)), "77"]


def test_musttail_with_values_in_memory(toolchain):
    signature = "(i64 %n, ptr byval([9 x i64]) %a, ptr byval([9 x i64]) %b, i256 %x, i256 %y)"
    ir = f"""declare void @put(i64)
    @a = global [9 x i64] [i64 1, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 2]
    @b = global [9 x i64] [i64 3, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 4]
    define [9 x i64] @swap{signature} {{
      %done = icmp eq i64 %n, 0
      br i1 %done, label %end, label %again
    again:
      %m = sub i64 %n, 1
      %r = musttail call [9 x i64] @swap(i64 %m, ptr byval([9 x i64]) %b, ptr byval([9 x i64]) %a,
        i256 %y, i256 %x)
      ret [9 x i64] %r
    end:
      %low = trunc i256 %x to i64
      call void @put(i64 %low)
      %all = load [9 x i64], ptr %a
      ret [9 x i64] %all
    }}
    define i32 @main() {{
      %r = call [9 x i64] @swap(i64 100001, ptr byval([9 x i64]) @a, ptr byval([9 x i64]) @b, i256 5, i256 6)
      %first = extractvalue [9 x i64] %r, 0
      %last = extractvalue [9 x i64] %r, 8
      call void @put(i64 %first)
      call void @put(i64 %last)
      ret i32 0
    }}"""
    small_stack(toolchain)
    assert toolchain.our_output(ir, flags=VERIFY).split() == ["6", "3", "4"]


def test_a_thunk_hands_on_variable_arguments(toolchain):
    thunk = """declare void @put(i64)
    declare void @sum(i64, ...)
    define void @thunk(i64 %n, ...) {
      call void @put(i64 %n)
      %m = add i64 %n, 1
      musttail call void (i64, ...) @sum(i64 %m, ...)
      ret void
    }"""
    rest = f"""void put(long), thunk(long, ...);
    void sum(long n, ...) {{
      __builtin_va_list list;
      __builtin_va_start(list, n);
      while (n--) put(__builtin_va_arg(list, long)), put(__builtin_va_arg(list, double));
    }}
    int main() {{ thunk(9, {", ".join(f"{n}L, {n}00.0" for n in range(1, 11))}); }}"""
    printed = toolchain.our_output(thunk, toolchain.object_of(rest), flags=VERIFY).split()
    assert printed == ["9", *(str(x) for n in range(1, 11) for x in (n, 100 * n))]


CALLS = {
    "plain": "%r = tail call i32 @g(i32 %a)\nret i32 %r",
    "indirect": "%r = tail call i32 %p(i32 %a)\nret i32 %r",
    "shared_return": "br i1 %c, label %x, label %y\nx:\n%r = tail call i32 @g(i32 %a)\nbr label %y\n"
    "y:\n%v = phi i32 [0, %0], [%r, %x]\nret i32 %v",
    "unmarked": "%r = call i32 @g(i32 %a)\nret i32 %r",
    "other_result": "%r = tail call i32 @g(i32 %a)\nret i32 %a",
    "work_left": "%r = tail call i32 @g(i32 %a)\nstore i32 0, ptr %p\nret i32 %r",
    "needs_stack": f"%r = tail call i32 %p({', '.join(['i64 1'] * 12)})\nret i32 %r",
}


@pytest.mark.parametrize("body", CALLS.values(), ids=CALLS)
def test_sibling_calls_are_made_where_llc_makes_them(toolchain, body):
    ir = f"declare i32 @g(i32)\ndefine i32 @f(i32 %a, ptr %p, i1 %c) {{\n{body}\n}}"
    theirs = toolchain.llc(ir, "-stop-after=finalize-isel").decode()
    assert TAIL_CALL.findall(toolchain.select(ir, *VERIFY)) == TAIL_CALL.findall(theirs)


def test_a_result_that_must_be_extended_is_no_tail_call():
    ir = "declare i8 @g()\ndefine signext i8 @f() {\n%r = tail call i8 @g()\nret i8 %r\n}"
    assert "PseudoCALL" in llc("riscv64", ir).opcodes


def test_a_result_that_comes_back_elsewhere_is_no_tail_call():
    ir = """declare fastcc [3 x double] @g()
    define [3 x double] @f() {
      %r = tail call fastcc [3 x double] @g()
      ret [3 x double] %r
    }"""
    assert "CALL64pcrel32" in llc("x86_64", ir).opcodes


def _tailcc_function(name, count, callee, passed):
    parameters = "".join(f", i64 %a{n}" for n in range(count))
    arguments = "".join(f", i64 %a{(n + 1) % count}" if n < count else f", i64 {n}" for n in range(passed))
    puts = "\n".join(f"call void @put(i64 %a{n})" for n in range(count))
    return f"""declare void @put(i64)
    declare tailcc i64 @{callee}(i64{", i64" * passed})
    define tailcc i64 @{name}(i64 %n{parameters}) {{
      %late = icmp ult i64 %n, 4
      br i1 %late, label %print, label %again
    print:
      {puts}
      %done = icmp eq i64 %n, 0
      br i1 %done, label %end, label %again
    again:
      %m = sub i64 %n, 1
      %r = tail call tailcc i64 @{callee}(i64 %m{arguments})
      ret i64 %r
    end:
      ret i64 %a0
    }}"""


@pytest.mark.parametrize("toolchain", ["aarch64", "x86_64"], indirect=True)
@pytest.mark.parametrize("few", [1, 9])
def test_tailcc_grows_and_shrinks_the_arguments_as_llc_does(toolchain, few):
    main = f"""declare tailcc i64 @few(i64{", i64" * few})
    declare void @put(i64)
    define i32 @main() {{
      %r = call tailcc i64 @few(i64 100001{", i64 50" * few})
      call void @put(i64 %r)
      ret i32 0
    }}"""
    modules = [_tailcc_function("few", few, "many", 14), _tailcc_function("many", 14, "few", few), main]
    theirs = [toolchain.llc(ir, "-filetype=obj") for ir in modules]
    ours = [toolchain.finish(toolchain.select(ir, *VERIFY)) for ir in modules]
    small_stack(toolchain)
    expected = toolchain.run(*theirs)
    compare(toolchain.run(*ours), expected)
    compare(toolchain.run(ours[0], *theirs[1:]), expected)
    compare(toolchain.run(theirs[0], *ours[1:]), expected)


@pytest.mark.parametrize("toolchain", ["riscv64"], indirect=True)
def test_tailcc_jumps_where_llc_has_no_such_convention(toolchain):
    main = """declare tailcc i64 @few(i64, i64)
    declare void @put(i64)
    define i32 @main() {
      %r = call tailcc i64 @few(i64 10001, i64 50)
      call void @put(i64 %r)
      ret i32 0
    }"""
    modules = [_tailcc_function("few", 1, "many", 30), _tailcc_function("many", 30, "few", 1), main]
    expected = toolchain.run(*(toolchain.llc(ir.replace("tailcc", ""), "-filetype=obj") for ir in modules))
    small_stack(toolchain)
    compare(toolchain.run(*(toolchain.finish(toolchain.select(ir, *VERIFY)) for ir in modules)), expected)


def test_a_musttail_call_passes_no_copy_in_the_frame_that_it_leaves():
    ir = """declare tailcc void @g(ptr byval([5 x i64]))
    define tailcc void @f(ptr %p) {
      musttail call tailcc void @g(ptr byval([5 x i64]) %p)
      ret void
    }"""
    assert "Not implemented: a musttail call" in llc("riscv64", ir).errors


def test_a_musttail_call_without_room_for_its_arguments_is_refused():
    ir = _tailcc_function("few", 1, "many", 14).replace("tail call", "musttail call")
    assert "Not implemented: a musttail call" in llc("mips64el", ir).errors


@pytest.mark.parametrize(
    ("toolchain", "convention"),
    [
        *product(["riscv64", "mips64el", "x86_64"], ["fastcc"]),
        *product(["aarch64", "x86_64"], ["tailcc", "swiftcc", "swifttailcc"]),
    ],
    indirect=["toolchain"],
)
def test_arguments_go_where_llc_puts_them(toolchain, convention):
    types = [
        "i8 signext",
        "i32",
        "i64",
        "i128",
        "float",
        "double",
        "fp128",
        "<2 x i64>",
        "{ i64, i64, i32, i8 }",
        "{ double, float, double, double }",
        "ptr byval([3 x i64]) align 8",
    ]
    has_more_registers = toolchain.target in ("riscv64", "mips64el")
    caller, callee = signature_program(types, convention, count=23 if has_more_registers else 10)
    objects = [toolchain.llc(ir, "-filetype=obj") for ir in (caller, callee)]
    expected = toolchain.run(*objects)
    compare(toolchain.our_output(caller, objects[1]), expected)
    compare(toolchain.our_output(callee, objects[0]), expected)


@pytest.mark.parametrize(
    ("toolchain", "convention"),
    [("x86_64", "coldcc"), *product(["aarch64", "x86_64"], ["preserve_mostcc", "preserve_allcc"])],
    indirect=["toolchain"],
)
def test_more_registers_are_preserved_but_not_those_of_the_result(toolchain, convention):
    callee = f"""declare void @put(i64)
    define {convention} i64 @f(i64 %a) {{
      call void @put(i64 %a)
      ret i64 41
    }}"""
    loads = [
        f"%v{n} = load volatile i64, ptr @cell\nstore volatile i64 {n + 1}, ptr @cell" for n in range(13)
    ]
    lines = ["declare void @put(i64)", f"declare {convention} i64 @f(i64)", "@cell = global i64 0"]
    lines += ["define i32 @main() {", *loads, f"%v13 = call {convention} i64 @f(i64 40)"]
    lines += [*(f"store volatile i64 %v{n}, ptr @cell" for n in range(14))]
    lines += [*(f"call void @put(i64 %v{n})" for n in range(14)), "ret i32 0 }"]
    printed = toolchain.our_output(callee, toolchain.llc("\n".join(lines), "-filetype=obj"))
    assert printed.split() == ["40", *map(str, range(13)), "41"]


@pytest.mark.parametrize("toolchain", ["riscv64"], indirect=True)
@pytest.mark.parametrize("convention", ["preserve_mostcc", "preserve_allcc"])
def test_a_preserving_function_on_riscv_keeps_its_result(toolchain, convention):
    """llc-22's restores a0 over its result."""
    ir = f"""declare void @put(i64)
    define {convention} i64 @f(i64 %a) {{
      call void @put(i64 %a)
      ret i64 41
    }}
    define i32 @main() {{
      %r = call {{ i64, i64 }} asm sideeffect "li a0, 40; li a5, 42; call f",
        "={{a0}},={{a5}},~{{ra}},~{{t1}},~{{t2}},~{{t3}},~{{memory}}"()
      %result = extractvalue {{ i64, i64 }} %r, 0
      %kept = extractvalue {{ i64, i64 }} %r, 1
      call void @put(i64 %result)
      call void @put(i64 %kept)
      ret i32 0
    }}"""
    assert toolchain.our_output(ir).split() == ["40", "41", "42"]


@pytest.mark.parametrize("toolchain", ["aarch64", "riscv64", "x86_64"], indirect=True)
def test_a_kcfi_bundle_checks_the_type_of_the_callee(toolchain):
    source = "int f(int (*g)(int)) { return g(g(1)); }"
    ir = toolchain.ir_of(source, "-O1", "-fsanitize=kcfi")
    traps = re.compile(rb"\b(?:brk|ebreak|ud2)\b")
    ours = traps.findall(toolchain.finish(toolchain.select(ir), "asm"))
    assert len(ours) == len(traps.findall(toolchain.llc(ir))) == 2
