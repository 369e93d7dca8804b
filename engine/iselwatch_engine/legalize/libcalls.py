"""Operations as calls into the run-time library, under the names that libgcc, compiler-rt and libm use."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import call_library
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, bf16, f16, f32, f64, f80, f128, i32, integer, next_power_of_two
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.legalize.half_precision import rounded_once

WIDEST_LIBRARY_INTEGER = 128

_INTEGER_MODES = {8: "qi", 16: "hi", 32: "si", 64: "di", 128: "ti"}
_FLOAT_MODES = {f16: "hf", bf16: "bf", f32: "sf", f64: "df", f80: "xf", f128: "tf"}
_LIBM_SUFFIXES = {f32: "f", f64: "", f128: "f128"}
# fmt: off
_INTEGER = {
    isd.MUL: "mul", isd.SDIV: "div", isd.UDIV: "udiv", isd.SREM: "mod", isd.UREM: "umod",
    isd.SHL: "ashl", isd.SRL: "lshr", isd.SRA: "ashr",
}
_SOFT_FLOAT = {isd.FADD: "add", isd.FSUB: "sub", isd.FMUL: "mul", isd.FDIV: "div"}
_LIBM = {op: op[1:] for op in isd.FLOAT_ARITHMETIC} | {
    isd.FREM: "fmod", isd.FMA: "fma", isd.FABS: "fabs", isd.FMINNUM: "fmin", isd.FMAXNUM: "fmax",
    isd.FMINIMUM: "fminimum", isd.FMAXIMUM: "fmaximum", isd.LROUND: "llround", isd.LRINT: "llrint",
}
#: The function that answers a comparison, and how its result compares with zero if the answer is yes.
_COMPARISONS = {
    cc.OEQ: ("eq", cc.EQ), cc.UNE: ("ne", cc.NE), cc.OLT: ("lt", cc.LT), cc.OLE: ("le", cc.LE),
    cc.OGT: ("gt", cc.GT), cc.OGE: ("ge", cc.GE), cc.UGE: ("lt", cc.GE), cc.UGT: ("le", cc.GT),
    cc.ULE: ("gt", cc.LE), cc.ULT: ("ge", cc.LT), cc.UNORDERED: ("unord", cc.NE),
    cc.ORDERED: ("unord", cc.EQ),
}
# fmt: on


def _call(dag: DAG, name: str, arguments: list[Node], result: VT, is_signed: bool = True) -> Node:
    return call_library(dag, name, arguments, [result], is_signed)[0][0]


def _library_integer(vt: VT) -> VT:
    return integer(max(32, next_power_of_two(vt.bits)))


def library_call(dag: DAG, node: Node) -> Node | None:
    op, vt, ops = node.op, node.vt, list(node.ops)
    if not ops or vt.is_vector:
        return None
    source = ops[0].vt
    if op in _INTEGER and vt.bits in _INTEGER_MODES:
        if op in isd.SHIFTS:
            ops[1] = dag.resize(ops[1], min(i32, dag.pointer, key=lambda each: each.bits), isd.ZERO_EXTEND)
        return _call(
            dag, f"__{_INTEGER[op]}{_INTEGER_MODES[vt.bits]}3", ops, vt, op not in (isd.UDIV, isd.UREM)
        )
    floating = source if source.is_float else vt
    if not floating.is_float or (op not in _LIBM and op not in isd.CONVERSIONS and op != isd.SETCC):
        return None
    if f80 in (vt, source) and f80 not in dag.target.types.legal:
        raise Unsupported(f"{op} on {f80}")
    mode = _FLOAT_MODES[floating]
    if op in (isd.FP_EXTEND, isd.FP_ROUND):
        return _call(
            dag, f"__{'extend' if op == isd.FP_EXTEND else 'trunc'}{mode}{_FLOAT_MODES[vt]}2", ops, vt
        )
    if floating.bits < 32:
        return _in_single_precision(dag, node)
    if op in (isd.FP_TO_SINT, isd.FP_TO_UINT):
        result = _library_integer(vt)
        name = f"__fix{'uns' * (op == isd.FP_TO_UINT)}{mode}{_INTEGER_MODES[result.bits]}"
        return dag.resize(_call(dag, name, ops, result), vt)
    if op in (isd.SINT_TO_FP, isd.UINT_TO_FP):
        is_signed = op == isd.SINT_TO_FP
        value = dag.resize(
            ops[0], _library_integer(source), isd.SIGN_EXTEND if is_signed else isd.ZERO_EXTEND
        )
        name = f"__float{'un' * (not is_signed)}{_INTEGER_MODES[value.vt.bits]}{mode}"
        return _call(dag, name, [value], vt, is_signed)
    if op == isd.SETCC:
        return _compare(dag, node, mode)
    if op in _SOFT_FLOAT:
        return _call(dag, f"__{_SOFT_FLOAT[op]}{mode}3", ops, vt)
    if op in (isd.FPOWI, isd.FLDEXP):
        ops[1] = _exponent(dag, ops[1])
    name = f"__powi{mode}2" if op == isd.FPOWI else _LIBM[op] + libm_suffix(dag, floating)
    return dag.resize(_call(dag, name, ops, integer(64)), vt) if vt.is_integer else _call(dag, name, ops, vt)


def libm_suffix(dag: DAG, vt: VT) -> str:
    if vt is not dag.target.long_double and vt not in _LIBM_SUFFIXES:
        raise Unsupported(f"the type {vt}")
    return "l" if vt is dag.target.long_double else _LIBM_SUFFIXES[vt]


def _exponent(dag: DAG, value: Node) -> Node:
    if value.vt.bits > 32:
        value = dag.binary(isd.SMAX, dag.binary(isd.SMIN, value, i32.mask >> 1), ~(i32.mask >> 1))
    return dag.resize(value, i32, isd.SIGN_EXTEND)


def _in_single_precision(dag: DAG, node: Node) -> Node:
    """The library has no arithmetic on 16-bit floats."""
    if careful := rounded_once(dag, node):
        return careful
    ops = [dag.node(isd.FP_EXTEND, f32, x) if x.vt.is_float else x for x in node.ops]
    result = dag.node(node.op, f32 if node.vt.is_float else node.vt, *ops, attr=node.attr)
    return dag.node(isd.FP_ROUND, node.vt, result) if node.vt.is_float else result


def _compare(dag: DAG, node: Node, mode: str) -> Node:
    a, b = node.ops
    if node.attr in _COMPARISONS:
        name, code = _COMPARISONS[node.attr]
        return dag.setcc(_call(dag, f"__{name}{mode}2", [a, b], i32), 0, code, node.vt)
    either = dag.binary(isd.OR, dag.setcc(a, b, cc.OEQ, node.vt), dag.setcc(a, b, cc.UNORDERED, node.vt))
    return either if node.attr == cc.UEQ else dag.logical_not(either)
