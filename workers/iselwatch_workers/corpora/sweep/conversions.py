"""From one type to another. The operation names the element that comes out, and the type is what goes in."""

from collections.abc import Iterator
from itertools import product

from iselwatch_workers.corpora.sweep.functions import Function, word
from iselwatch_workers.corpora.sweep.types import (
    COMMON_FLOATS,
    COMMON_INTEGERS,
    F16,
    F32,
    F64,
    FLOATS,
    I16,
    I32,
    I64,
    INTEGERS,
    NUMBERS,
    PTR,
    Type,
    integer,
    named,
    scalars,
)

_LANES = named("i1 i8 i16 i32 i64 f16 bf16 f32 f64")


def _results(source: Type, elements: list[Type]) -> list[Type]:
    """Vectors get only the usual elements."""
    return [source.of(each) for each in scalars(elements) if not source.lanes or each in _LANES]


def _cast(opcode: str, source: Type, result: Type) -> Function:
    f = Function(f"{opcode}.to.{'ptr' if result.is_pointer else result.short}", source)
    return f.returning(f.cast(opcode, f.argument(), result))


def resizing() -> Iterator[Function]:
    for types, narrowing, widening in (
        (INTEGERS, ["trunc"], ["zext", "sext"]),
        (FLOATS, ["fptrunc"], ["fpext"]),
    ):
        for source in types:
            for result in _results(source, types):
                opcodes = narrowing * (result.bits < source.bits) + widening * (result.bits > source.bits)
                yield from (_cast(opcode, source, result) for opcode in opcodes)
    for source, mode in product(named("f32 f64 v4f32"), ("upward", "downward")):
        f = Function("fptrunc.round", source, mode.replace("upward", ""), since=15)
        result = source.of(F16)
        yield f.returning(
            f.intrinsic("fptrunc.round", f.argument(), word(f"round.{mode}"), to=result, on=[result, source])
        )


def to_floats() -> Iterator[Function]:
    for opcode, source in product(("sitofp", "uitofp"), INTEGERS):
        yield from (_cast(opcode, source, result) for result in _results(source, FLOATS))


def to_integers() -> Iterator[Function]:
    for opcode, source in product(("fptosi", "fptoui"), FLOATS):
        for result in _results(source, INTEGERS):
            yield _cast(opcode, source, result)
            f = Function(f"{opcode}.sat.to.{result.short}", source)
            yield f.returning(f.intrinsic(f"{opcode}.sat", f.argument(), to=result, on=[result, source]))
    for name, source in product(("lrint", "llrint", "lround", "llround"), FLOATS):
        since = 14 if not source.lanes else 18 if "rint" in name else 20
        for element in (I64,) if name.startswith("ll") else (I32, I64):
            if not (name == "llround" and source.lanes):
                f, result = Function(f"{name}.to.{element}", source, since=since), source.of(element)
                yield f.returning(f.intrinsic(name, f.argument(), to=result, on=[result, source]))


def constrained() -> Iterator[Function]:
    pairs = [
        *product(("sitofp", "uitofp"), COMMON_INTEGERS, (F16, F32, F64)),
        *product(("fptosi", "fptoui"), COMMON_FLOATS, (I16, I32, I64)),
        *(
            ("fpext" if element.bits > source.bits else "fptrunc", source, element)
            for source, element in product(COMMON_FLOATS, (F16, F32, F64))
            if element.bits != source.bits
        ),
    ]
    for name, source, element in pairs:
        f, result = Function(f"constrained.{name}.to.{element.short}", source), source.of(element)
        rounds = name in ("sitofp", "uitofp", "fptrunc")
        yield f.returning(f.strictly(name, f.argument(), rounds=rounds, to=result, on=[result, source]))


def reinterpreting() -> Iterator[Function]:
    for source in NUMBERS:
        whole = [] if source.scalable else [integer(source.size)]
        for result in dict.fromkeys([*whole, *NUMBERS]):
            if result != source and (result.size, result.scalable) == (source.size, source.scalable):
                kind = f"{'vector.' * bool(result.lanes)}{result.short}"
                f = Function(f"bitcast.to.{'integer' if result in whole else kind}", source)
                yield f.returning(f.cast("bitcast", f.argument(), result))
    for type_ in named("i8 i16 i32 i64 i128 v2i32 v2i64 v4i64 nxv2i64"):
        yield _cast("inttoptr", type_, type_.of(PTR))
        yield _cast("ptrtoint", type_.of(PTR), type_)
    f = Function("addrspacecast", PTR, since=15)
    yield f.returning(f.cast("addrspacecast", f.argument(), Type("ptr addrspace(1)", "p1", 64)))
    for type_ in (F32, F64):
        f = Function("convert.to.fp16", type_)
        yield f.returning(f.intrinsic("convert.to.fp16", f.argument(), to=I16))
        f = Function("convert.from.fp16", type_)
        yield f.returning(f.intrinsic("convert.from.fp16", f.argument(I16), to=type_, on=[type_]))
