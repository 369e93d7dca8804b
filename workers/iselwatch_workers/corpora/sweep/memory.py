"""Loads, stores, addresses and atomics."""

from collections.abc import Iterator
from itertools import product

from iselwatch_workers.corpora.sweep.functions import Function, spelt
from iselwatch_workers.corpora.sweep.types import (
    COMMON,
    COMMON_INTEGERS,
    I1,
    I8,
    I16,
    I32,
    I64,
    NUMBERS,
    PTR,
    VOID,
    Type,
    Value,
    named,
    struct_of,
    vectors,
)

_ORDERINGS = ("seq_cst", "monotonic", "acquire", "release", "acq_rel")
_ATOMIC_INTEGERS, _ATOMIC_FLOATS = named("i8 i16 i32 i64 i128"), named("f16 bf16 f32 f64 f128")
# By the first release that has each.
_INTEGER_UPDATES = {
    **dict.fromkeys(("xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin"), 14),
    "uinc_wrap": 16,
    "udec_wrap": 16,
    "usub_cond": 20,
    "usub_sat": 20,
}
_FLOAT_UPDATES = {"xchg": 14, "fadd": 14, "fsub": 14, "fmax": 15, "fmin": 15, "fmaximum": 21, "fminimum": 21}


def alignment(type_: Type) -> int:
    return min(1 << ((type_.size + 7) // 8 - 1).bit_length(), 16)


def load(f: Function, type_: Type, address: Value, align: int = 0, kind: str = "load") -> Value:
    return f.emit(type_, f"{kind} {type_}, {address}, align {align or alignment(type_)}")


def store(f: Function, value: Value, address: Value, align: int = 0, kind: str = "store") -> Value:
    return f.emit(VOID, f"{kind} {value}, {address}, align {align or alignment(value.type)}")


def _element(f: Function, type_: Type, base: Value, index: Value) -> Value:
    result = index.type.of(type_.pointer)
    return f.emit(result, f"getelementptr {type_}, {base}, {index}")


def _small(f: Function, type_: Type) -> Value:
    """An index that stays near its object."""
    return f.binary("and", f.argument(type_), 3)


def _address(f: Function, form: str) -> Value:
    if form == "global":
        name = f"@variable_{'ptr' if f.type.is_pointer else f.type.name}"
        f.declarations.append(f"{name} = global {f.type.zero}, align {alignment(f.type)}")
        return Value(f.type.pointer, name)
    base = f.argument(f.type.pointer)
    if form == "indexed":
        return _element(f, f.type, base, _small(f, I32))
    steps = {"next": 1, "previous": -1, "far": 33}.get(form)
    return _element(f, f.type, base, I32.constant(steps)) if steps else base


def accesses() -> Iterator[Function]:
    for type_ in (*NUMBERS, PTR):
        forms = ["", *["unaligned"] * (type_.size > 8)]
        if type_ in COMMON:
            forms += ["volatile", "next", "previous", "indexed", *["far", "global"] * (not type_.scalable)]
        for form in forms:
            align, volatile = int(form == "unaligned"), " volatile" * (form == "volatile")
            f = Function("store", type_, form)
            yield f.returning(store(f, f.argument(), _address(f, form), align, f"store{volatile}"))
            f = Function("load", type_, form)
            address = _address(f, form)
            if type_.size % 8:  # it may be loaded only from where it was stored
                volatile = " volatile"
                store(f, f.argument(), address, align, "store volatile")
            yield f.returning(load(f, type_, address, align, f"load{volatile}"))
        f = Function("alloca", type_)
        slot = f.emit(type_.pointer, f"alloca {type_}, align {alignment(type_)}")
        store(f, f.argument(), slot, kind="store volatile")
        yield f.returning(load(f, type_, slot, kind="load volatile"))


def combined() -> Iterator[Function]:
    """Accesses that a selector may fold into their neighbours."""
    for type_, element in product(COMMON, named("i8 i16 i32 f16 f32")):
        if element.bits < type_.bits and element.is_float == type_.is_float:
            narrow = type_.of(element)
            for opcode in ("fpext",) if type_.is_float else ("zext", "sext"):
                f = Function(f"load.{opcode}.from.{element.short}", type_)
                yield f.returning(f.cast(opcode, load(f, narrow, f.argument(narrow.pointer)), type_))
            f = Function(f"store.trunc.to.{element.short}", type_)
            value = f.cast("fptrunc" if type_.is_float else "trunc", f.argument(), narrow)
            yield f.returning(store(f, value, f.argument(narrow.pointer)))
    for type_ in COMMON:
        for number in (0, -1):
            f = Function("store", type_, f"of_{spelt(number)}")
            yield f.returning(store(f, type_.constant(number), f.argument(type_.pointer)))
        f = Function("store", type_, "updated")
        address, opcode = f.argument(type_.pointer), "fadd" if type_.is_float else "add"
        yield f.returning(store(f, f.binary(opcode, load(f, type_, address), f.argument()), address))
    for type_ in vectors(COMMON):
        f = Function("load.splat", type_)
        yield f.returning(f.splat(load(f, type_.scalar, f.argument(type_.scalar.pointer)), type_))
    for type_ in (each for each in COMMON_INTEGERS if each.bits % 16 == 0):
        f = Function("load.bswap", type_)
        yield f.returning(f.intrinsic("bswap", load(f, type_, f.argument(type_.pointer))))
        f = Function("store.bswap", type_)
        yield f.returning(store(f, f.intrinsic("bswap", f.argument()), f.argument(type_.pointer)))


def masked() -> Iterator[Function]:
    for type_ in (each for each in vectors(NUMBERS) if each.bits % 8 == 0):
        element, mask, align = type_.scalar, type_.of(I1), I32.constant(alignment(type_.scalar))
        for reads, writes in (("load", "store"), ("gather", "scatter")):
            for name in (reads, writes):
                f = Function(f"masked.{name}", type_)
                if reads == "load":
                    address = f.argument(type_.pointer)
                else:
                    address = _element(f, element, f.argument(element.pointer), _small(f, type_.of(I32)))
                place, value = (address, align, f.argument(mask)), f.argument()
                operands, to = ((*place, value), type_) if name == reads else ((value, *place), VOID)
                yield f.returning(f.intrinsic(f"masked.{name}", *operands, to=to, on=[type_, address.type]))
        if type_ in COMMON:
            f = Function("masked.expandload", type_)
            given = (f.argument(element.pointer), f.argument(mask), f.argument())
            yield f.returning(f.intrinsic("masked.expandload", *given, to=type_, on=[type_]))
            f = Function("masked.compressstore", type_)
            given = (f.argument(), f.argument(element.pointer), f.argument(mask))
            yield f.returning(f.intrinsic("masked.compressstore", *given, to=VOID))


def blocks() -> Iterator[Function]:
    names = {"memcpy": 14, "memmove": 14, "memset": 14, "memcpy.inline": 14, "memset.inline": 15}
    sizes = (0, 1, 3, 7, 8, 15, 16, 31, 33, 64, 200)
    for (name, since), type_, size, align in product(names.items(), (I32, I64), sizes, (1, 8)):
        if (not size and ("inline" in name or align > 1)) or (size and type_ == I32):
            continue
        f = Function(name, type_, f"{size}_bytes_align_{align}" if size else "", since)
        promise = f"{'noalias ' * ('cpy' in name)}dereferenceable({size or 64}) align {align}"
        to, *origin = (
            f.argument(PTR, promise)._replace(attribute=f"align {align}") for _ in range(2 - ("set" in name))
        )
        length = type_.constant(size) if size else f.binary("and", f.argument(), 63)
        operands = (to, *(origin or [f.argument(I8)]), length, I1.constant(0))
        yield f.returning(f.intrinsic(name, *operands, to=VOID, on=[PTR, *[PTR] * len(origin), type_]))


def addresses() -> Iterator[Function]:
    for type_, stride in product(named("i8 i16 i32 i64 v2i64 v4i32 nxv2i64"), (1, 4, 12)):
        f = Function("getelementptr", type_, f"stride_{stride}" * (stride > 1))
        row = Type(f"[{stride} x i8]", "row", 8 * stride)
        yield f.returning(_element(f, row, f.argument(row.pointer), f.argument()))
    for form, align in {"dynamic": 8, "dynamic_overaligned": 128, "overaligned": 128, "large": 8}.items():
        f = Function("alloca", I32, form)
        count = (
            f.binary("add", _small(f, I32), 1)
            if "dynamic" in form
            else I32.constant(20_000 if align == 8 else 1)
        )
        slot = f.emit(I32.pointer, f"alloca i32, {count}, align {align}")
        store(f, f.argument(), slot, kind="store volatile")
        yield f.returning(load(f, I32, slot, kind="load volatile"))
    for model in ("localexec", "initialexec", "localdynamic", ""):
        f, name = Function("load.thread.local", I32, model), f"@per_thread_{model or 'generaldynamic'}"
        f.declarations.append(f"{name} = thread_local{f'({model})' * bool(model)} global i32 0, align 4")
        yield f.returning(load(f, I32, Value(I32.pointer, name)))
    for writes, locality in product((0, 1), (3, 0)):
        f = Function("prefetch", PTR, f"{'write' if writes else 'read'}_{locality}".replace("read_3", ""))
        yield f.returning(
            f.intrinsic("prefetch", f.argument(), *map(I32.constant, (writes, locality, 1)), to=VOID)
        )


def intrinsics() -> Iterator[Function]:
    f = Function("lifetime", I32)
    slot = f.emit(PTR, "alloca i8, i32 4, align 4")
    f.intrinsic("lifetime.start", I64.constant(4), slot, to=VOID, on=[PTR])
    f.call("use_bytes", VOID, slot)
    yield f.returning(f.intrinsic("lifetime.end", I64.constant(4), slot, to=VOID, on=[PTR]))
    f, name = Function("threadlocal.address", PTR, since=16), "@per_thread"
    f.declarations.append(f"{name} = thread_local global i8 0")
    yield f.returning(load(f, I8, f.intrinsic("threadlocal.address", Value(PTR, name))))
    for name in ("launder.invariant.group", "strip.invariant.group"):
        f = Function(name, PTR)
        yield f.returning(f.intrinsic(name, f.argument()))
    for type_ in named("i8 i32 i64 i128"):
        f = Function("memset.pattern", type_, since=20)
        promise = f"dereferenceable({3 * alignment(type_)}) align {alignment(type_)}"
        operands = (f.argument(PTR, promise), f.argument(), _small(f, I32), I1.constant(0))
        yield f.returning(
            f.intrinsic("experimental.memset.pattern", *operands, to=VOID, on=[PTR, type_, I32])
        )
    for type_ in named("v4i32 v2i64 nxv4i32 nxv2i64"):
        f = Function("vector.histogram.add", type_, since=19)
        buckets = _element(f, type_.scalar, f.argument(PTR), _small(f, type_))
        given = (buckets, f.argument(type_.scalar), f.argument(type_.of(I1)))
        on = [buckets.type, type_.scalar]
        yield f.returning(f.intrinsic("experimental.vector.histogram.add", *given, to=VOID, on=on))


def atomics() -> Iterator[Function]:
    for type_, ordering in product((*_ATOMIC_INTEGERS, *_ATOMIC_FLOATS, PTR), (*_ORDERINGS, "unordered")):
        form, end = ordering.replace("seq_cst", ""), f"{ordering}, align {alignment(type_)}"
        if "rel" not in ordering:
            f = Function("load.atomic", type_, form)
            yield f.returning(f.emit(type_, f"load atomic {type_}, {f.argument(type_.pointer)} {end}"))
        if "acq" not in ordering:
            f = Function("store.atomic", type_, form)
            yield f.returning(f.emit(VOID, f"store atomic {f.argument()}, {f.argument(type_.pointer)} {end}"))
        if not type_.is_float and ordering != "unordered":
            failing = {"release": "monotonic", "acq_rel": "acquire"}.get(ordering, ordering)
            f = Function("cmpxchg", type_, form)
            operands = ", ".join(map(str, (f.argument(type_.pointer), *f.arguments(2))))
            instruction = f"cmpxchg {operands} {ordering} {failing}, align {alignment(type_)}"
            yield f.returning(f.emit(struct_of(type_, I1), instruction))
    updates = [
        *product(_INTEGER_UPDATES.items(), _ATOMIC_INTEGERS),
        *product(_FLOAT_UPDATES.items(), _ATOMIC_FLOATS),
        *product([("fadd", 19), ("fmax", 19)], named("v4f16 v4bf16 v2f32")),
        (("xchg", 15), PTR),
    ]
    for (name, since), type_ in updates:
        constants = {"by_1": 1, "by_minus_1": -1, "by_0": 0} if type_ in (I16, I32, I64) else {}
        for form in ("", *_ORDERINGS[1:], "unused", *constants):
            f = Function(f"atomicrmw.{name.replace('_', '.')}", type_, form, since)
            address = f.argument(type_.pointer)
            operand = type_.constant(constants[form]) if form in constants else f.argument()
            ordering = form if form in _ORDERINGS else "seq_cst"
            old = f.emit(type_, f"atomicrmw {name} {address}, {operand} {ordering}, align {alignment(type_)}")
            yield f.returning(None if form == "unused" else old)
    for ordering, scope in product(("seq_cst", "acquire", "release", "acq_rel"), ("", "singlethread")):
        f = Function(
            "fence", VOID, f"{ordering}_{scope}".strip("_") if scope or ordering != "seq_cst" else ""
        )
        yield f.returning(f.emit(VOID, f'fence syncscope("{scope}") {ordering}'))
