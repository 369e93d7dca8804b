"""Arguments and results, under each calling convention that belongs to no one target."""

from collections.abc import Callable, Iterator
from itertools import product

from iselwatch_workers.corpora.sweep.functions import Function
from iselwatch_workers.corpora.sweep.memory import load, store
from iselwatch_workers.corpora.sweep.types import (
    COMMON,
    F64,
    I8,
    I32,
    I64,
    INTEGERS,
    NUMBERS,
    PTR,
    VOID,
    Type,
    named,
    scalars,
    struct_of,
)

_FEW = [*named("i8 i32 i64 i128 f16 f32 f64 f128 v4i32 v4f32 v8i32"), PTR]
_CONVENTIONS = {
    "": [*NUMBERS, PTR],
    "fastcc": [*COMMON, PTR],
    **dict.fromkeys(
        ("coldcc", "tailcc", "swiftcc", "swifttailcc", "preserve_mostcc", "preserve_allcc"), _FEW
    ),
}
# What comes before an argument: enough to push it to the stack, or to leave it half a pair of registers.
_BEFORE: dict[str, Callable[[Type], list[Type]]] = {
    "": lambda type_: [],
    "second": lambda type_: [I32],
    "tenth": lambda type_: [type_] * 9,
    "after_5_integers": lambda type_: [I64] * 5,
    "after_7_integers": lambda type_: [I32] * 7,
    "after_7_floats": lambda type_: [F64] * 7,
}


def _start(operation: str, convention: str, type_: Type, form: str) -> Function:
    return Function(f"{operation}.{convention.replace('_', '.')}".strip("."), type_, form)


def _callee(f: Function) -> str:
    return f"callee_{f.subject.symbol}"


def passing() -> Iterator[Function]:
    for convention, types in _CONVENTIONS.items():
        for type_, (form, before) in product(types, _BEFORE.items()):
            if convention and form not in ("", "tenth", "after_5_integers"):
                continue
            for following in (False, True) if form.startswith("after") else (False,):
                f = _start("pass", convention, type_, form + "_then_another" * following)
                f.convention = convention
                operands = [f.argument(each) for each in (*before(type_), type_, *[I64] * following)]
                yield f.returning(operands[-1])
        for type_, count in product(types, (2, 5)):
            if not type_.scalable:
                f = _start("pass", convention, type_, f"{count}_results")
                f.convention, results = convention, struct_of(*[type_] * count).poison
                for index, value in enumerate((f.arguments(2) * 3)[:count]):
                    results = f.emit(results.type, f"insertvalue {results}, {value}, {index}")
                yield f.returning(results)
    for type_, extension in product(scalars(INTEGERS), ("signext", "zeroext")):
        if type_.bits < 64:
            f = Function("pass", type_, f"{extension}_result")
            yield f.returning(f.cast("trunc", f.argument(I64), type_), extension)
            f = Function("pass", type_, f"{extension}_argument")
            yield f.returning(f.cast(f"{extension[0]}ext", f.argument(type_, extension), I64))
            f = Function("call", type_, extension)
            narrow = f.cast("trunc", f.argument(I64), type_)
            yield f.returning(f.call(_callee(f), VOID, narrow._replace(attribute=extension)))


def calling() -> Iterator[Function]:
    for convention, types in _CONVENTIONS.items():
        for type_, form in product(types, ("", "tenth", "after_5_integers")):
            f = _start("call", convention, type_, form)
            operands = [f.argument(each) for each in (*_BEFORE[form](type_), type_)]
            yield f.returning(f.call(_callee(f), type_, *reversed(operands), convention=convention))
        for type_, count in product(types, (2, 10)):
            if type_ in COMMON:
                f = _start("tail.call", convention, type_, "of_10" * (count > 2))
                f.convention, operands = convention, f.arguments(count)[::-1]
                yield f.returning(f.call(_callee(f), type_, *operands, convention=convention, tail="tail"))
        for type_ in (each for each in types if each in _FEW):
            f = _start("call", convention, type_, "live_across")
            value = f.argument()
            f.call(_callee(f), VOID, convention=convention)
            yield f.returning(value)
    for type_ in _FEW:
        f = Function("tail.call", type_, "musttail")
        yield f.returning(f.call(_callee(f), type_, *f.arguments(2)[::-1], tail="musttail"))
        f = Function("call", type_, "indirect")
        callee = f.argument(Type(f"{type_} ({type_})*", "p0", 64))
        yield f.returning(f.emit(type_, f"call {type_} {callee.text}({f.argument()})"))


def through_memory() -> Iterator[Function]:
    for type_ in (each for each in COMMON if not each.scalable):
        copied, result = f"byval({type_}) align 16", f"sret({type_}) align 16"
        f = Function("pass", type_, "byval")
        f.argument(I8)
        yield f.returning(load(f, type_, f.argument(type_.pointer, copied)))
        f = Function("pass", type_, "sret")
        address = f.argument(type_.pointer, result)
        yield f.returning(store(f, f.argument(), address))
        f = Function("call", type_, "byval")
        slot = f.emit(type_.pointer, f"alloca {type_}, align 16")
        store(f, f.argument(), slot)
        yield f.returning(f.call(_callee(f), VOID, f.argument(I8), slot._replace(attribute=copied)))


def variadic() -> Iterator[Function]:
    for type_ in (*named("i32 i64 i128 f64 f128 v4i32"), PTR):
        for form, count in {"": 1, "of_10": 10}.items():
            f = Function("call.variadic", type_, form)
            f.declarations.append("declare void @variadic(i32, ...)")
            operands = ", ".join(map(str, f.arguments(count)))
            yield f.returning(f.emit(VOID, f"call void (i32, ...) @variadic(i32 {count}, {operands})"))
    for type_ in (I32, I64, F64, PTR):
        f = Function("va.arg", type_)
        f.is_variadic = True
        f.argument(I32)
        started, copy = (f.emit(PTR, "alloca i8, i32 32, align 8") for _ in range(2))  # the largest va_list
        f.call("llvm.va_start", VOID, started)
        f.call("llvm.va_copy", VOID, copy, started)
        value = f.emit(type_, f"va_arg {copy}, {type_}")
        for each in (copy, started):
            f.call("llvm.va_end", VOID, each)
        yield f.returning(value)
