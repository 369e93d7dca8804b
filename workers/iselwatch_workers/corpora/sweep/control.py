"""Choices, branches, and what a function asks of its frame and the machine."""

from collections.abc import Iterator
from itertools import product

from iselwatch_workers.corpora.sweep.functions import Function
from iselwatch_workers.corpora.sweep.types import (
    COMMON,
    I1,
    I8,
    I32,
    I64,
    INTEGERS,
    NUMBERS,
    PTR,
    VOID,
    Type,
    Value,
    named,
    scalars,
    struct_of,
)

_FEW = named("i8 i32 i64 i128 f32 f64 v4i32")
_CASES = {"": (0, 1, 2, 3, 4, 5, 6, 7), "sparse": (-60, -1, 3, 20, 41, 63), "bit_tests": (1, 3, 5, 9, 17, 30)}

# The result, the constant operands, the suffix, and the first release.
_MACHINE: dict[str, tuple[Type, tuple[Value, ...], str, int]] = {
    "donothing": (VOID, (), "", 14),
    "sideeffect": (VOID, (), "", 14),
    "trap": (VOID, (), "", 14),
    "debugtrap": (VOID, (), "", 14),
    "ubsantrap": (VOID, (I8.constant(1),), "", 14),
    "flt.rounds": (I32, (), "", 14),
    "set.rounding": (VOID, (I32.constant(1),), "", 14),
    "reset.fpenv": (VOID, (), "", 17),
    "reset.fpmode": (VOID, (), "", 18),
    "readcyclecounter": (I64, (), "", 14),
    "readsteadycounter": (I64, (), "", 19),
    "returnaddress": (PTR, (I32.constant(0),), "", 14),
    "frameaddress": (PTR, (I32.constant(0),), ".p0i8", 14),
    "addressofreturnaddress": (PTR, (), ".p0i8", 14),
    "stacksave": (PTR, (), "", 14),
    "thread.pointer": (PTR, (), "", 14),
}


def _less(f: Function, type_: Type) -> Value:
    return f.binary("fcmp olt" if type_.is_float else "icmp slt", f.argument(type_), f.argument(type_))


def choices() -> Iterator[Function]:
    for type_ in (*NUMBERS, PTR):
        f = Function("select", type_)
        yield f.returning(f.select(f.argument(type_.of(I1)), f.argument(), f.argument()))
        f = Function("select", type_, "on_comparison")
        yield f.returning(f.select(_less(f, type_), f.argument(), f.argument()))
        f = Function("freeze", type_)
        yield f.returning(f.emit(type_, f"freeze {f.argument()}"))
        if type_.lanes:
            f = Function("select", type_, "whole")
            yield f.returning(f.select(f.argument(I1), f.argument(), f.argument()))
    for type_ in COMMON:
        for form, numbers in {"0_or_1": (0, 1), "minus_1_or_0": (-1, 0), "8_or_3": (8, 3)}.items():
            f = Function("select", type_, form)
            yield f.returning(
                f.select(_less(f, type_), type_.constant(numbers[0]), type_.constant(numbers[1]))
            )
        f = Function("select", type_, "or_0")
        yield f.returning(f.select(_less(f, type_), f.argument(), type_.zero))
        pair = struct_of(I32, type_)
        if not type_.scalable:
            f = Function("extractvalue", type_)
            yield f.returning(f.emit(type_, f"extractvalue {f.argument(pair)}, 1"))
            f = Function("insertvalue", type_)
            yield f.returning(f.emit(pair, f"insertvalue {f.argument(pair)}, {f.argument()}, 1"))


def branches() -> Iterator[Function]:
    for type_ in scalars(NUMBERS):
        for test in ("olt", "oeq", "one", "uge", "uno") if type_.is_float else ("slt", "eq", "ult", "sge"):
            f = Function("br", type_, test * (test not in ("olt", "slt")))
            condition = f.binary(f"{'f' if type_.is_float else 'i'}cmp {test}", f.argument(), f.argument())
            f.emit(VOID, f"br {condition}, label %yes, label %no")
            f.label("yes")
            f.emit(VOID, f"ret {f.argument(I32)}")
            f.label("no")
            yield f.returning(f.argument(I32))
    for type_ in (*NUMBERS, PTR):  # two values that change places in a loop
        f = Function("phi", type_)
        first, second, count = f.argument(), f.argument(), f.binary("and", f.argument(I32), 3)
        f.emit(VOID, "br label %loop")
        f.label("loop")
        f.emit(VOID, f"%x = phi {type_} [ {first.text}, %0 ], [ %y, %loop ]")
        f.emit(VOID, f"%y = phi {type_} [ {second.text}, %0 ], [ %x, %loop ]")
        left = f.emit(I32, f"phi i32 [ {count.text}, %0 ], [ %next, %loop ]")
        f.emit(VOID, f"%next = add {left}, -1")
        f.emit(VOID, f"br {f.binary('icmp eq', left, 0)}, label %done, label %loop")
        f.label("done")
        yield f.returning(Value(type_, "%x"))
    for (form, cases), type_ in product(_CASES.items(), scalars(INTEGERS)[1:]):
        f = Function("switch", type_, form)
        labels = ["case0" if form == "bit_tests" else f"case{index}" for index in range(len(cases))]
        listed = " ".join(
            f"{type_.constant(n)}, label %{label}" for n, label in zip(cases, labels, strict=True)
        )
        f.emit(VOID, f"switch {f.argument()}, label %other [ {listed} ]")
        value = f.argument(I32)
        for index, label in enumerate(dict.fromkeys(labels)):
            f.label(label)
            f.emit(VOID, f"ret {f.binary('xor', value, index * index + 1)}")
        f.label("other")
        yield f.returning(value)
    f = Function("indirectbr", PTR)
    yes, no = (Value(PTR, f"blockaddress(@{f.subject.symbol}, %{label})") for label in ("yes", "no"))
    f.emit(VOID, f"indirectbr {f.select(f.argument(I1), yes, no)}, [label %yes, label %no]")
    f.label("yes")
    f.emit(VOID, "ret i32 1")
    f.label("no")
    yield f.returning(I32.constant(2))
    f = Function("unreachable", VOID)
    f.emit(VOID, f"br {f.binary('icmp eq', f.argument(I32), 1234)}, label %never, label %always")
    f.label("never")
    f.call("stop", VOID)
    f.emit(VOID, "unreachable")
    f.label("always")
    yield f.returning()


def leaving() -> Iterator[Function]:
    """Calls with more than one way on. LLVM 14 spells them otherwise."""
    caught = struct_of(PTR, I32)
    for name, type_ in [*product(["invoke"], _FEW), ("landingpad", I32), ("resume", I32)]:
        f, callee = Function(name, type_, since=15), f"@may_throw_{type_.name}"
        f.unwinding = "personality ptr @__gxx_personality_v0"
        f.declarations += ["declare i32 @__gxx_personality_v0(...)", f"declare {type_} {callee}({type_})"]
        value = f.argument()
        result = f.emit(type_, f"invoke {type_} {callee}({value}) to label %returned unwind label %thrown")
        f.label("thrown")
        pad = f.emit(caught, f"landingpad {caught} {'cleanup' if name == 'resume' else 'catch ptr null'}")
        if name == "landingpad":
            value = f.emit(I32, f"extractvalue {pad}, 1")
        f.emit(VOID, f"resume {pad}" if name == "resume" else f"ret {value}")
        f.label("returned")
        yield f.returning(result)
    f = Function("callbr", VOID, since=15)
    f.emit(VOID, 'callbr void asm "", "!i"() to label %next [label %jumped]')
    f.label("jumped")
    f.emit(VOID, "ret i32 1")
    f.label("next")
    yield f.returning(I32.constant(2))


def machine() -> Iterator[Function]:
    for name, (result, operands, suffix, since) in _MACHINE.items():
        f = Function(name.replace("flt.rounds", "get.rounding"), result, since=since)
        yield f.returning(f.call(f"llvm.{name}{suffix}", result, *operands))
    f = Function("stackrestore", PTR)
    yield f.returning(f.call("llvm.stackrestore", VOID, f.call("llvm.stacksave", PTR)))
    f = Function("assume", I1)
    yield f.returning(f.call("llvm.assume", VOID, f.binary("icmp ne", f.argument(I32), 1234)))
    f = Function("objectsize", PTR)
    yield f.returning(f.intrinsic("objectsize", f.argument(), *[I1.constant(0)] * 3, to=I32, on=[I32, PTR]))
