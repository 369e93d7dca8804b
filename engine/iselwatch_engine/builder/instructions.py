"""The IR instructions that only compute."""

from __future__ import annotations

from iselwatch_engine.builder.block import BlockBuilder, Handler
from iselwatch_engine.builder.rewrites.inserter import BUILD_VECTOR, PIN
from iselwatch_engine.builder.vector_intrinsics import gather_lanes
from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.node import Node, splat_value
from iselwatch_engine.dag.parts import join_value, split_value
from iselwatch_engine.dag.types import VT, is_power_of_two
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.values import ConstantInt, Instruction

# fmt: off
_OPERATIONS = {
    "add": isd.ADD, "sub": isd.SUB, "mul": isd.MUL, "udiv": isd.UDIV, "urem": isd.UREM, "srem": isd.SREM,
    "and": isd.AND, "or": isd.OR, "xor": isd.XOR, "shl": isd.SHL, "lshr": isd.SRL, "ashr": isd.SRA,
    "fneg": isd.FNEG, "fadd": isd.FADD, "fsub": isd.FSUB, "fmul": isd.FMUL, "fdiv": isd.FDIV,
    "frem": isd.FREM, "trunc": isd.TRUNCATE, "zext": isd.ZERO_EXTEND, "sext": isd.SIGN_EXTEND,
    "fptrunc": isd.FP_ROUND, "fpext": isd.FP_EXTEND, "fptoui": isd.FP_TO_UINT, "fptosi": isd.FP_TO_SINT,
    "uitofp": isd.UINT_TO_FP, "sitofp": isd.SINT_TO_FP, "bitcast": isd.BITCAST,
    BUILD_VECTOR: isd.BUILD_VECTOR,
}
_CONDITIONS = {"slt": cc.LT, "sle": cc.LE, "sgt": cc.GT, "sge": cc.GE, "ord": cc.ORDERED, "uno": cc.UNORDERED}
# fmt: on


def _operation(b: BlockBuilder, inst: Instruction) -> Node:
    return b.dag.node(_OPERATIONS[inst.opcode], b.types[inst.type], *map(b.value, inst.operands))


def _sdiv(b: BlockBuilder, inst: Instruction) -> Node:
    dag = b.dag
    dividend, divisor = map(b.value, inst.operands)
    value = splat_value(divisor)
    if "exact" not in inst.flags or not value or value > dividend.vt.mask >> 1:
        return dag.binary(isd.SDIV, dividend, divisor)
    # With no remainder, dividing by an odd number is multiplying by its inverse.
    shift = (value & -value).bit_length() - 1
    shifted = dag.binary(isd.SRA, dividend, shift)
    return dag.binary(
        isd.MUL, shifted, 1 if is_power_of_two(value) else pow(value >> shift, -1, dividend.vt.mask + 1)
    )


def _pointer_cast(b: BlockBuilder, inst: Instruction) -> Node:
    return b.dag.resize(b.value(inst.operands[0]), b.types[inst.type], isd.ZERO_EXTEND)


def _compare(b: BlockBuilder, inst: Instruction) -> Node:
    vt, predicate = b.types[inst.type], inst.predicate
    if predicate in ("true", "false"):
        return b.dag.constant(predicate == "true", vt)
    code = _CONDITIONS.get(predicate) or f"set{predicate}"
    return b.dag.setcc(b.value(inst.operands[0]), b.value(inst.operands[1]), code, vt)


def _select(b: BlockBuilder, inst: Instruction) -> list[Node]:
    condition = b.value(inst.operands[0])
    pairs = zip(b.leaves(inst.operands[1]), b.leaves(inst.operands[2]), strict=True)
    return [b.dag.select(condition, yes, no) for yes, no in pairs]


def _freeze(b: BlockBuilder, inst: Instruction) -> list[Node]:
    leaves = b.leaves(inst.operands[0])
    return [b.zero(x.vt) if x.op == isd.UNDEF else b.dag.node(isd.FREEZE, x.vt, x) for x in leaves]


def _spread(b: BlockBuilder, value: Node, vt: VT) -> Node:
    return b.dag.splat(vt, value) if vt.is_vector and not value.vt.is_vector else value


def _getelementptr(b: BlockBuilder, inst: Instruction) -> Node:
    dag, layout, vt = b.dag, b.target.layout, b.types[inst.type]

    address, offset = _spread(b, b.value(inst.operands[0]), vt), 0
    current: ty.Type | None = None
    for index in inst.operands[1:]:
        if isinstance(current, ty.StructType):
            field = index.value if isinstance(index, ConstantInt) else splat_value(b.value(index)) or 0
            offset += layout.field_offsets(current)[field]
            current = current.elements[field]
            continue
        current = inst.element_type if current is None else ty.member_type(current, 0)
        stride = b.types.size_of(current)
        if isinstance(index, ConstantInt):
            offset += index.signed * stride
            continue
        steps = b.value(index)
        steps = _spread(b, dag.resize(steps, steps.vt.with_element(vt.element), isd.SIGN_EXTEND), vt)
        if is_power_of_two(stride):
            address = dag.binary(isd.ADD, address, dag.binary(isd.SHL, steps, stride.bit_length() - 1))
        else:
            address = dag.binary(isd.ADD, address, dag.binary(isd.MUL, steps, stride))
    return dag.offset(address, offset)


def _extractvalue(b: BlockBuilder, inst: Instruction) -> list[Node]:
    aggregate = inst.operands[0]
    return b.leaves(aggregate)[b.types.member_leaves(aggregate.type, list(inst.indices))]


def _insertvalue(b: BlockBuilder, inst: Instruction) -> list[Node]:
    leaves = list(b.leaves(inst.operands[0]))
    leaves[b.types.member_leaves(inst.type, list(inst.indices))] = b.leaves(inst.operands[1])
    return leaves


def _lane_access(b: BlockBuilder, inst: Instruction) -> Node:
    *values, index = map(b.value, inst.operands)
    op = isd.EXTRACT_VECTOR_ELT if inst.opcode == "extractelement" else isd.INSERT_VECTOR_ELT
    return b.dag.node(op, b.types[inst.type], *values, b.dag.resize(index, b.dag.pointer, isd.ZERO_EXTEND))


def _shufflevector(b: BlockBuilder, inst: Instruction) -> Node:
    return gather_lanes(b.dag, [b.value(operand) for operand in inst.operands], list(inst.indices))


def _pin(b: BlockBuilder, inst: Instruction) -> Node:
    """Through registers, which are written and read on the chain."""
    value = b.value(inst.operands[0])
    parts = []
    for register, part in zip(b.function.new_registers([value.vt]), split_value(b.dag, value), strict=True):
        b.effect(isd.COPY_TO_REG, [], part, attr=register)
        parts.append(b.effect(isd.COPY_FROM_REG, [part.vt], attr=register))
    return join_value(b.dag, parts, value.vt)


HANDLERS: dict[str, Handler] = dict.fromkeys(_OPERATIONS, _operation)
HANDLERS |= dict.fromkeys(("ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast"), _pointer_cast)
HANDLERS |= {
    PIN: _pin,
    "sdiv": _sdiv,
    "icmp": _compare,
    "fcmp": _compare,
    "select": _select,
    "freeze": _freeze,
    "getelementptr": _getelementptr,
    "extractvalue": _extractvalue,
    "insertvalue": _insertvalue,
    "extractelement": _lane_access,
    "insertelement": _lane_access,
    "shufflevector": _shufflevector,
}
