"""Integer operations from simpler ones of the same type, scalar or vector."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.isd import ADD, AND, MUL, OR, SHL, SRA, SRL, SUB, XOR
from iselwatch_engine.dag.node import Node, splat_value
from iselwatch_engine.dag.types import VT, integer, is_power_of_two
from iselwatch_engine.legalize import Handler
from iselwatch_engine.legalize.libcalls import WIDEST_LIBRARY_INTEGER
from iselwatch_engine.legalize.parts import constant_of
from iselwatch_engine.target.actions import CUSTOM, LEGAL

_KEEPS_FIRST = {isd.SMIN: cc.LT, isd.SMAX: cc.GT, isd.UMIN: cc.ULT, isd.UMAX: cc.UGT}


def has(dag: DAG, op: str, vt: VT) -> bool:
    """Whether the target does `op` on `vt` by itself."""
    return vt in dag.target.types.legal and dag.target.actions.get(op, vt) in (LEGAL, CUSTOM)


def _sign(dag: DAG, value: Node) -> Node:
    """All ones if `value` is negative, else zero."""
    return dag.binary(SRA, value, value.vt.element.bits - 1)


def _negate_if(dag: DAG, value: Node, sign: Node) -> Node:
    return dag.binary(SUB, dag.binary(XOR, value, sign), sign)


def _min_max(dag: DAG, node: Node) -> Node:
    a, b = node.ops
    return dag.select(dag.setcc(a, b, _KEEPS_FIRST[node.op]), a, b)


def _remainder(dag: DAG, node: Node) -> Node | None:
    (a, b), division = node.ops, isd.SDIV if node.op == isd.SREM else isd.UDIV
    if has(dag, division, node.vt) or node.vt.element.bits > WIDEST_LIBRARY_INTEGER:
        return dag.binary(SUB, a, dag.binary(MUL, dag.binary(division, a, b), b))
    return None


def _long_division(dag: DAG, node: Node) -> Node | None:
    """For a lane too wide for the library: a shift and a subtraction for each bit. Scalars get a loop."""
    (a, b), vt = node.ops, node.vt
    if vt.is_vector or vt.bits <= WIDEST_LIBRARY_INTEGER:
        return None
    if node.op == isd.SDIV:
        quotient = dag.binary(isd.UDIV, dag.node(isd.ABS, vt, a), dag.node(isd.ABS, vt, b))
        return _negate_if(dag, quotient, _sign(dag, dag.binary(XOR, a, b)))
    # The quotient's bits enter `a` from below as the dividend's leave it. `rest` holds only the bits that
    # have left, so it cannot overflow.
    rest = dag.constant(0, vt)
    for _ in range(vt.bits):
        rest = dag.binary(OR, dag.binary(SHL, rest, 1), dag.binary(SRL, a, vt.bits - 1))
        fits = dag.setcc(rest, b, cc.UGE)
        a = dag.binary(OR, dag.binary(SHL, a, 1), dag.resize(fits, vt, isd.ZERO_EXTEND))
        rest = dag.binary(SUB, rest, dag.binary(AND, b, dag.negate(dag.resize(fits, vt, isd.ZERO_EXTEND))))
    return a


def _multiply_high(dag: DAG, node: Node) -> Node:
    (a, b), vt = node.ops, node.vt
    bits = vt.element.bits
    wide = vt.with_element(integer(2 * bits))
    if has(dag, MUL, wide) or bits % 2:
        extension = isd.SIGN_EXTEND if node.op == isd.MULHS else isd.ZERO_EXTEND
        product = dag.binary(MUL, dag.resize(a, wide, extension), dag.resize(b, wide, extension))
        return dag.resize(dag.binary(SRL, product, bits), vt)
    if node.op == isd.MULHS:
        # Reading a negative operand as unsigned adds the other operand to the high half.
        excess = dag.binary(ADD, dag.binary(AND, _sign(dag, a), b), dag.binary(AND, _sign(dag, b), a))
        return dag.binary(SUB, dag.binary(isd.MULHU, a, b), excess)
    half, digit = bits // 2, vt.mask >> bits // 2
    a0, b0, a1, b1 = (
        dag.binary(AND, a, digit),
        dag.binary(AND, b, digit),
        *(dag.binary(SRL, x, half) for x in (a, b)),
    )
    first = dag.binary(ADD, dag.binary(MUL, a1, b0), dag.binary(SRL, dag.binary(MUL, a0, b0), half))
    second = dag.binary(ADD, dag.binary(MUL, a0, b1), dag.binary(AND, first, digit))
    carries = dag.binary(ADD, dag.binary(SRL, first, half), dag.binary(SRL, second, half))
    return dag.binary(ADD, dag.binary(MUL, a1, b1), carries)


def _with_overflow(dag: DAG, op: str, a: Node, b: Node, flag: VT | None = None) -> tuple[Node, Node]:
    value = dag.binary(op[1:-1], a, b)
    if op in (isd.UADDO, isd.USUBO):
        return value, dag.setcc(value, a, cc.ULT, flag) if op == isd.UADDO else dag.setcc(a, b, cc.ULT, flag)
    if op == isd.UMULO:
        return value, dag.setcc(dag.binary(isd.MULHU, a, b), 0, cc.NE, flag)
    if op == isd.SMULO:
        return value, dag.setcc(dag.binary(isd.MULHS, a, b), _sign(dag, value), cc.NE, flag)
    # A sum overflows if its sign differs from both operands'; a difference, if `a`'s differs from the others.
    other = dag.binary(XOR, value if op == isd.SADDO else a, b)
    return value, dag.setcc(dag.binary(AND, dag.binary(XOR, value, a), other), 0, cc.LT, flag)


def _overflow(dag: DAG, node: Node) -> Node:
    return dag.merge(*_with_overflow(dag, node.op, node.ops[0], node.ops[1], node.vts[1]))


def _saturate(dag: DAG, node: Node) -> Node:
    (a, b), vt, is_signed = node.ops, node.vt, node.op.startswith("s")
    if node.op in (isd.SSHLSAT, isd.USHLSAT):
        value = dag.binary(SHL, a, b)
        overflowed = dag.setcc(dag.binary(SRA if is_signed else SRL, value, b), a, cc.NE)
    else:
        value, overflowed = _with_overflow(dag, node.op.removesuffix("sat") + "o", a, b)
    if is_signed:
        return dag.select(overflowed, dag.binary(XOR, _sign(dag, a), vt.mask >> 1), value)
    return dag.select(overflowed, dag.constant(0 if node.op == isd.USUBSAT else -1, vt), value)


def _funnel_shift(dag: DAG, node: Node) -> Node:
    op, vt, bits = node.op, node.vt, node.vt.element.bits
    high, low, amount = node.ops[0], node.ops[-2], node.ops[-1]
    leftward = op in (isd.FSHL, isd.ROTL)
    if high is low and is_power_of_two(bits):
        same, opposite = (isd.ROTL, isd.ROTR) if leftward else (isd.ROTR, isd.ROTL)
        if op != same and has(dag, same, vt):
            return dag.binary(same, high, amount)
        if dag.target.is_legal(opposite, vt):
            return dag.binary(opposite, high, dag.binary(AND, dag.negate(amount), bits - 1))
    known = 0 if bits == 1 else splat_value(amount) if vt.is_vector else constant_of(amount)
    if known is not None:
        if known % bits == 0:
            return high if leftward else low
        left = known % bits if leftward else bits - known % bits
        return dag.binary(OR, dag.binary(SHL, high, left), dag.binary(SRL, low, bits - left))
    if is_power_of_two(bits):
        amount = dag.binary(AND, amount, bits - 1)
        rest = dag.binary(XOR, amount, bits - 1)
    else:
        amount = dag.binary(isd.UREM, amount, bits)
        rest = dag.binary(SUB, dag.constant(bits - 1, vt), amount)
    # The other side moves by one and then by the rest, because a shift by the whole width is undefined.
    if leftward:
        return dag.binary(OR, dag.binary(SHL, high, amount), dag.binary(SRL, dag.binary(SRL, low, 1), rest))
    return dag.binary(OR, dag.binary(SHL, dag.binary(SHL, high, 1), rest), dag.binary(SRL, low, amount))


def _alternate(vt: VT, width: int) -> int:
    """`width` ones, then as many zeros, and so on from the lowest bit up."""
    return vt.mask // ((1 << width) + 1)


def _population(dag: DAG, node: Node) -> Node:
    x, vt, bits = node.ops[0], node.vt, node.vt.element.bits
    x = dag.binary(SUB, x, dag.binary(AND, dag.binary(SRL, x, 1), _alternate(vt, 1)))
    x = dag.binary(ADD, *(dag.binary(AND, y, _alternate(vt, 2)) for y in (x, dag.binary(SRL, x, 2))))
    x = dag.binary(AND, dag.binary(ADD, x, dag.binary(SRL, x, 4)), _alternate(vt, 4))
    if has(dag, MUL, vt):
        return dag.binary(SRL, dag.binary(MUL, x, vt.mask // 0xFF), bits - 8)
    for step in range(3, bits.bit_length() - 1):
        x = dag.binary(ADD, x, dag.binary(SHL, x, 1 << step))
    return dag.binary(SRL, x, bits - 8)


def _count_zeros(dag: DAG, node: Node) -> Node:
    op, x, vt, bits = node.op, node.ops[0], node.vt, node.vt.element.bits
    leading = op in (isd.CTLZ, isd.CTLZ_ZERO_UNDEF)
    defined, zero_undefined = (isd.CTLZ, isd.CTLZ_ZERO_UNDEF) if leading else (isd.CTTZ, isd.CTTZ_ZERO_UNDEF)
    if op == zero_undefined:
        return dag.node(defined, vt, x)
    if dag.target.is_legal(zero_undefined, vt):
        return dag.select(dag.setcc(x, 0, cc.EQ), dag.constant(bits, vt), dag.node(zero_undefined, vt, x))
    if leading:
        for step in range(bits.bit_length() - 1):
            x = dag.binary(OR, x, dag.binary(SRL, x, 1 << step))
        return dag.node(isd.CTPOP, vt, dag.invert(x))
    below = dag.binary(AND, dag.invert(x), dag.offset(x, -1))
    if has(dag, isd.CTLZ, vt) and not has(dag, isd.CTPOP, vt):
        return dag.binary(SUB, dag.constant(bits, vt), dag.node(isd.CTLZ, vt, below))
    return dag.node(isd.CTPOP, vt, below)


def _swap_neighbours(dag: DAG, x: Node, width: int) -> Node:
    if 2 * width == x.vt.element.bits:
        return dag.binary(isd.ROTL, x, width)
    mask = _alternate(x.vt, width)
    return dag.binary(
        OR, dag.binary(AND, dag.binary(SRL, x, width), mask), dag.binary(SHL, dag.binary(AND, x, mask), width)
    )


def _reverse(dag: DAG, node: Node) -> Node:
    x, bits = node.ops[0], node.vt.element.bits
    widths = [1 << step for step in range(bits.bit_length() - 1)]
    if node.op == isd.BITREVERSE and bits > 8:
        x = dag.node(isd.BSWAP, x.vt, x)
    for width in widths[:3] if node.op == isd.BITREVERSE else widths[3:]:
        x = _swap_neighbours(dag, x, width)
    return x


def _sign_extend_inreg(dag: DAG, node: Node) -> Node:
    extra = node.vt.element.bits - node.attr.bits
    return dag.binary(SRA, dag.binary(SHL, node.ops[0], extra), extra)


def _pair(dag: DAG, node: Node) -> Node:
    low, high = (dag.resize(half, node.vt, isd.ZERO_EXTEND) for half in node.ops)
    return dag.binary(OR, low, dag.binary(SHL, high, node.ops[0].vt.bits))


def _select(dag: DAG, node: Node) -> Node:
    """By masking, without a branch."""
    condition, vt = node.ops[0], node.vt
    bits = vt.as_integer()
    if not condition.vt.is_vector:
        mask = dag.negate(dag.resize(condition, bits.element, isd.ZERO_EXTEND))
        if vt.is_vector:
            return dag.select(dag.splat(bits, mask), *node.ops[1:])
        condition = mask
    a, b = (dag.bitcast(x, bits) for x in node.ops[1:])
    # Each is read once, since an undefined value need not be the same twice.
    kept = dag.binary(AND, a, condition), dag.binary(AND, b, dag.invert(condition))
    return dag.bitcast(dag.binary(isd.OR, *kept), vt)


EXPANSIONS: dict[str, Handler] = {
    **dict.fromkeys(_KEEPS_FIRST, _min_max),
    **dict.fromkeys((isd.SREM, isd.UREM), _remainder),
    **dict.fromkeys((isd.SDIV, isd.UDIV), _long_division),
    **dict.fromkeys((isd.MULHS, isd.MULHU), _multiply_high),
    **dict.fromkeys(isd.OVERFLOW_ARITHMETIC, _overflow),
    **dict.fromkeys(
        (isd.SADDSAT, isd.UADDSAT, isd.SSUBSAT, isd.USUBSAT, isd.SSHLSAT, isd.USHLSAT), _saturate
    ),
    **dict.fromkeys((isd.FSHL, isd.FSHR, isd.ROTL, isd.ROTR), _funnel_shift),
    **dict.fromkeys((isd.CTLZ, isd.CTTZ, isd.CTLZ_ZERO_UNDEF, isd.CTTZ_ZERO_UNDEF), _count_zeros),
    **dict.fromkeys((isd.BSWAP, isd.BITREVERSE), _reverse),
    **dict.fromkeys((isd.SELECT, isd.VSELECT), _select),
    isd.ABS: lambda dag, node: _negate_if(dag, node.ops[0], _sign(dag, node.ops[0])),
    isd.CTPOP: _population,
    isd.SIGN_EXTEND_INREG: _sign_extend_inreg,
    isd.BUILD_PAIR: _pair,
    isd.EXTRACT_ELEMENT: lambda dag, node: dag.resize(
        dag.binary(SRL, node.ops[0], node.attr * node.vt.bits), node.vt
    ),
}
