"""Calls of intrinsics."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

from iselwatch_engine.builder import environment, exceptions, frames, stackmaps, vector_intrinsics
from iselwatch_engine.builder.block import BlockBuilder, Handler
from iselwatch_engine.builder.prepare import is_manifest
from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import floats, isd
from iselwatch_engine.dag.calls import call_library, copy_memory, spill
from iselwatch_engine.dag.memory import copy_inline, fill_inline
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import VT, f64, f80, i1, i8, i32, i64, ppcf128
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir.intrinsics import HINTS, intrinsic_name
from iselwatch_engine.ir.values import ConstantInt, Instruction
from iselwatch_engine.legalize.libcalls import libm_suffix

# fmt: off
_OPERATIONS = {
    "smin": isd.SMIN, "smax": isd.SMAX, "umin": isd.UMIN, "umax": isd.UMAX, "ctpop": isd.CTPOP,
    "bswap": isd.BSWAP, "bitreverse": isd.BITREVERSE, "fshl": isd.FSHL, "fshr": isd.FSHR,
    "sadd.sat": isd.SADDSAT, "uadd.sat": isd.UADDSAT, "ssub.sat": isd.SSUBSAT, "usub.sat": isd.USUBSAT,
    "sshl.sat": isd.SSHLSAT, "ushl.sat": isd.USHLSAT, "fma": isd.FMA, "fabs": isd.FABS,
    "copysign": isd.FCOPYSIGN, "sqrt": isd.FSQRT, "minnum": isd.FMINNUM, "maxnum": isd.FMAXNUM,
    "minimum": isd.FMINIMUM, "maximum": isd.FMAXIMUM, "floor": isd.FFLOOR, "ceil": isd.FCEIL,
    "trunc": isd.FTRUNC, "rint": isd.FRINT, "nearbyint": isd.FNEARBYINT, "round": isd.FROUND,
    "roundeven": isd.FROUNDEVEN, "sin": isd.FSIN, "cos": isd.FCOS, "tan": isd.FTAN, "asin": isd.FASIN,
    "acos": isd.FACOS, "atan": isd.FATAN, "atan2": isd.FATAN2, "sinh": isd.FSINH, "cosh": isd.FCOSH,
    "tanh": isd.FTANH, "exp": isd.FEXP, "exp2": isd.FEXP2, "exp10": isd.FEXP10, "log": isd.FLOG,
    "log2": isd.FLOG2, "log10": isd.FLOG10, "pow": isd.FPOW, "powi": isd.FPOWI, "ldexp": isd.FLDEXP,
    "fptosi.sat": isd.FP_TO_SINT_SAT, "fptoui.sat": isd.FP_TO_UINT_SAT, "lround": isd.LROUND,
    "llround": isd.LROUND, "lrint": isd.LRINT, "llrint": isd.LRINT,
}
_OPERATIONS |= {f"vector.reduce.{op.rpartition('_')[2]}": op for op in isd.REDUCTIONS}
_IDENTITIES = (
    "expect", "expect.with.probability", "annotation", "ptr.annotation", "launder.invariant.group",
    "strip.invariant.group", "threadlocal.address", "ssa.copy", "arithmetic.fence",
)
_PERMISSIONS = ("allow.runtime.check", "allow.ubsan.check", "experimental.widenable.condition")
# fmt: on


def lower_intrinsic(b: BlockBuilder, inst: Instruction, full_name: str) -> Node | list[Node] | None:
    name = intrinsic_name(full_name)
    if handler := _HANDLERS.get(name.removeprefix("llvm.")):
        return handler(b, inst)
    if name in HINTS:  # it is invoked
        return None
    own = full_name
    while own and own not in b.target.description.intrinsics:
        own = own.rpartition(".")[0]
    if not own:
        raise Unsupported(f"the intrinsic {name}")
    return _target_intrinsic(b, inst, own)


def _target_intrinsic(b: BlockBuilder, inst: Instruction, name: str) -> list[Node]:
    dag, intrinsic = b.dag, b.target.description.intrinsics[name]
    operands: list[Node] = []
    for index, argument in enumerate(inst.operands):
        leaves = b.leaves(argument)
        operands += map(dag.as_operand, leaves) if index in intrinsic.immediate_arguments else leaves
    vts = tuple(vt for vt, _ in b.types.leaves(inst.type))
    if intrinsic.has_chain:
        return dag.results(b.effect(name, vts, *operands))[:-1]
    return dag.results(dag.multi(name, vts, *operands)) if vts else []


def _operation(op: str, operands: int | None = None) -> Handler:
    return lambda b, inst: b.dag.node(op, b.types[inst.type], *map(b.value, inst.operands[:operands]))


def _flag(inst: Instruction, index: int) -> bool:
    operand = inst.operands[index]
    return isinstance(operand, ConstantInt) and operand.value != 0


def _count_zeros(defined: str, zero_undefined: str) -> Handler:
    return lambda b, inst: _operation(zero_undefined if _flag(inst, 1) else defined, 1)(b, inst)


def _with_overflow(op: str) -> Handler:
    def lower(b: BlockBuilder, inst: Instruction) -> list[Node]:
        vts = tuple(vt for vt, _ in b.types.leaves(inst.type))
        return b.dag.results(b.dag.multi(op, vts, *map(b.value, inst.operands)))

    return lower


def _three_way(less: str, greater: str) -> Handler:
    def lower(b: BlockBuilder, inst: Instruction) -> Node:
        dag, vt = b.dag, b.types[inst.type]
        x, y = map(b.value, inst.operands)
        above, below = (dag.setcc(x, y, code, vt.with_element(i1)) for code in (greater, less))
        return dag.binary(
            isd.SUB, dag.resize(above, vt, isd.ZERO_EXTEND), dag.resize(below, vt, isd.ZERO_EXTEND)
        )

    return lower


def _fmuladd(b: BlockBuilder, inst: Instruction) -> Node:
    """Fused if the target can, in the type that the operands will have once legal."""
    dag = b.dag
    x, y, z = map(b.value, inst.operands)
    if b.target.is_legal(isd.FMA, b.target.types.register_type(x.vt)):
        return dag.node(isd.FMA, x.vt, x, y, z)
    return dag.binary(isd.FADD, dag.binary(isd.FMUL, x, y), z)


def _is_fpclass(b: BlockBuilder, inst: Instruction) -> Node:
    """Each class of each sign is a range of bit patterns."""
    dag, vt = b.dag, b.types[inst.type]
    value, test = b.value(inst.operands[0]), b.value(inst.operands[1]).attr
    if value.vt.element is ppcf128:  # its class is that of its first double
        head = dag.resize(dag.bitcast(value, value.vt.as_integer()), value.vt.with_element(i64))
        value = dag.bitcast(head, value.vt.with_element(f64))
    bits = dag.bitcast(value, value.vt.as_integer())
    normal, sign = 1 << floats.PRECISION[value.vt.element] - 1, (bits.vt.mask >> 1) + 1
    if value.vt.element is f80:
        # Without its explicit leading bit, it is laid out like the others.
        head = dag.binary(isd.SHL, dag.binary(isd.SRL, bits, 64), 63)
        bits, sign = dag.binary(isd.OR, head, dag.binary(isd.AND, bits, normal - 1)), sign >> 1
    infinity = sign - normal
    edges = [0, 1, normal, infinity, infinity + 1, infinity + normal // 2, sign]
    # For zero, subnormal, normal, infinite, signalling and quiet: the bit that asks for it, by sign.
    asked = {0: (6, 7, 8, 9, 0, 1), sign: (5, 4, 3, 2, 0, 1)}
    result = dag.constant(0, vt)
    for base, positions in asked.items():
        for (low, end), position in zip(pairwise(edges), positions, strict=True):
            if test >> position & 1:
                inside = dag.setcc(dag.offset(bits, -base - low), end - low, cc.ULT, vt)
                result = dag.binary(isd.OR, result, inside)
    return result


def _transfer(name: str, always_inline: bool = False) -> Handler:
    def lower(b: BlockBuilder, inst: Instruction) -> None:
        assert inst.call is not None
        dag, chain = b.dag, b.flush()
        destination, source, size = map(b.value, inst.operands[:3])
        align = min(map(inst.call.alignment, range(1 if name == "memset" else 2)))
        limit, volatile = None if always_inline else b.target.inline_memory_stores, _flag(inst, 3)
        inline = None
        if size.op == isd.CONSTANT and name == "memset":
            inline = fill_inline(
                dag, chain, destination, source, size.attr, Mem(i8, align, volatile=volatile), limit
            )
        elif size.op == isd.CONSTANT:
            inline = copy_inline(
                dag, chain, destination, source, size.attr, align, limit, volatile, name == "memmove"
            )
        elif always_inline:
            raise Unsupported(f"llvm.{name}.inline of variable size")
        if inline is None:
            if name == "memset":
                source = dag.resize(source, min(i32, dag.pointer, key=lambda vt: vt.bits), isd.ZERO_EXTEND)
            arguments = [destination, source, dag.resize(size, dag.pointer, isd.ZERO_EXTEND)]
            inline = call_library(dag, name, arguments, (), chain=chain)[1]
        b.chain = inline

    return lower


def _by_elements(name: str) -> Handler:
    def lower(b: BlockBuilder, inst: Instruction) -> None:
        destination, source, size, element = map(b.value, inst.operands)
        arguments = [destination, source, b.dag.resize(size, b.dag.pointer, isd.ZERO_EXTEND)]
        routine = f"__llvm_{name}_element_unordered_atomic_{element.attr}"
        _, b.chain = call_library(b.dag, routine, arguments, (), chain=b.flush())

    return lower


def _va_start(b: BlockBuilder, inst: Instruction) -> None:
    va_list = b.value(inst.operands[0])
    b.chain = b.target.convention.va_start(b.dag, b.flush(), va_list)


def _va_copy(b: BlockBuilder, inst: Instruction) -> None:
    destination, source = map(b.value, inst.operands)
    size = b.target.convention.va_list_bytes
    b.chain = copy_memory(b.dag, b.flush(), destination, source, size, b.dag.pointer.bytes)


def _effect(op: str, operands: int | None = None) -> Handler:
    def lower(b: BlockBuilder, inst: Instruction) -> list[Node]:
        vts = [vt for vt, _ in b.types.leaves(inst.type)]
        return b.dag.results(b.effect(op, vts, *map(b.value, inst.operands[:operands])))[:-1]

    return lower


def _constant(value: Callable[[Instruction], int]) -> Handler:
    return lambda b, inst: b.dag.constant(value(inst), b.types[inst.type])


def _load_relative(b: BlockBuilder, inst: Instruction) -> Node:
    """An entry of a constant table that holds distances from its own start."""
    dag, (table, offset) = b.dag, map(b.value, inst.operands)
    address = dag.binary(isd.ADD, table, dag.resize(offset, table.vt, isd.SIGN_EXTEND))
    b.loads.append(dag.load(i32, b.chain, address, Mem(i32, 4)))
    return dag.binary(isd.ADD, table, dag.resize(b.loads[-1], table.vt, isd.SIGN_EXTEND))


def _ptrmask(b: BlockBuilder, inst: Instruction) -> Node:
    pointer, mask = map(b.value, inst.operands)
    return b.dag.binary(isd.AND, pointer, b.dag.resize(mask, pointer.vt, isd.SIGN_EXTEND))


def _canonicalize(b: BlockBuilder, inst: Instruction) -> Node:
    value = b.value(inst.operands[0])
    return b.dag.binary(isd.FMUL, value, b.dag.constant_fp(1.0, value.vt))


def _preferring_numbers(op: str) -> Handler:
    """`op`, after a NaN has given way to the other operand."""

    def lower(b: BlockBuilder, inst: Instruction) -> Node:
        dag, (x, y) = b.dag, map(b.value, inst.operands)
        x = dag.select(dag.setcc(x, x, cc.UNORDERED), y, x)
        return dag.binary(op, x, dag.select(dag.setcc(y, y, cc.UNORDERED), x, y))

    return lower


def _sincos(b: BlockBuilder, inst: Instruction) -> list[Node]:
    angle = b.value(inst.operands[0])
    return [b.dag.node(op, angle.vt, angle) for op in (isd.FSIN, isd.FCOS)]


def _with_second_result(name: str, second: VT | None = None) -> Handler:
    """A function of libm that stores its second result through a pointer."""

    def lower(b: BlockBuilder, inst: Instruction) -> list[Node]:
        dag, value = b.dag, b.value(inst.operands[0])
        stored = second or value.vt
        address, chain = spill(dag, b.flush(), dag.undef(stored))
        function = name + libm_suffix(dag, value.vt)
        (first,), b.chain = call_library(dag, function, [value, address], [value.vt], chain=chain)
        other = b.effect(isd.LOAD, [stored], address, attr=Mem(stored, address.attr.align))
        return [first, dag.resize(other, b.types.leaves(inst.type)[1][0], isd.SIGN_EXTEND)]

    return lower


_HANDLERS: dict[str, Handler] = {name: _operation(op) for name, op in _OPERATIONS.items()}
_HANDLERS |= {f"{op[:-1]}.with.overflow": _with_overflow(op) for op in isd.OVERFLOW_ARITHMETIC}
_HANDLERS |= {name: _transfer(name) for name in ("memcpy", "memmove", "memset")}
_HANDLERS |= {f"{name}.inline": _transfer(name, always_inline=True) for name in ("memcpy", "memset")}
_HANDLERS |= dict.fromkeys(_IDENTITIES, lambda b, inst: b.leaves(inst.operands[0]))
_HANDLERS |= dict.fromkeys(_PERMISSIONS, _constant(lambda inst: 1))
_HANDLERS |= vector_intrinsics.HANDLERS | frames.HANDLERS | environment.HANDLERS
_HANDLERS |= {
    "abs": _operation(isd.ABS, 1),
    "ctlz": _count_zeros(isd.CTLZ, isd.CTLZ_ZERO_UNDEF),
    "cttz": _count_zeros(isd.CTTZ, isd.CTTZ_ZERO_UNDEF),
    "scmp": _three_way(cc.LT, cc.GT),
    "ucmp": _three_way(cc.ULT, cc.UGT),
    "fmuladd": _fmuladd,
    "minimumnum": _preferring_numbers(isd.FMINIMUM),
    "maximumnum": _preferring_numbers(isd.FMAXIMUM),
    "sincos": _sincos,
    "frexp": _with_second_result("frexp", i32),
    "modf": _with_second_result("modf"),
    "thread.pointer": lambda b, inst: b.target.thread_pointer(b.dag),
    "canonicalize": _canonicalize,
    "is.fpclass": _is_fpclass,
    "ptrmask": _ptrmask,
    "load.relative": _load_relative,
    "objectsize": _constant(lambda inst: 0 if _flag(inst, 1) else -1),  # unknown
    "is.constant": _constant(lambda inst: is_manifest(inst.operands[0])),
    "invariant.start": _constant(lambda inst: 0),
    "eh.typeid.for": exceptions.type_id,
    "get.dynamic.area.offset": _constant(lambda inst: 0),
    **{f"{name}.element.unordered.atomic": _by_elements(name) for name in ("memcpy", "memmove", "memset")},
    "va_start": _va_start,
    "va_copy": _va_copy,
    "trap": _effect(isd.TRAP),
    "ubsantrap": _effect(isd.TRAP, 0),
    "debugtrap": _effect(isd.DEBUGTRAP),
    "stacksave": _effect(isd.STACKSAVE),
    "experimental.stackmap": stackmaps.lower_stackmap,
    "experimental.patchpoint": stackmaps.lower_patchpoint,
    "experimental.patchpoint.void": stackmaps.lower_patchpoint,
}
