"""Nodes as text, in the manner of LLVM's dumps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from iselwatch_engine.dag import floats, isd
from iselwatch_engine.dag.node import Mem, Node, Symbol
from iselwatch_engine.dag.types import VT
from iselwatch_engine.mir.description import MachineOp

_EXTENSIONS = {isd.ANY_EXTEND: "anyext", isd.SIGN_EXTEND: "sext", isd.ZERO_EXTEND: "zext"}
_INLINE = {isd.CONSTANT, isd.CONSTANT_FP, isd.UNDEF, isd.FRAME_INDEX, *isd.OPERAND_LEAVES}


def describe(node: Node) -> str:
    """One line, such as `t7: i32 = add t2, t4`."""
    operands = [_operand(operand) for operand in node.ops]
    if node.op == isd.SETCC:
        operands.append(f"{node.attr}:ch")
    elif isinstance(node.attr, VT):
        operands.append(f"ValueType:ch:{node.attr}")
    elif node.op in (isd.COPY_TO_REG, isd.COPY_FROM_REG):
        vt = node.ops[1].vt if node.op == isd.COPY_TO_REG else node.vt
        operands.insert(1, f"Register:{vt} {node.attr}")
    name = node.attr.instruction.name if node.op == isd.MACHINE else node.op
    types = ",".join(vt.name for vt in node.vts)
    return f"t{node.id}: {types} = {name}{_details(node)} {', '.join(operands)}".rstrip()


def _operand(node: Node) -> str:
    if node.op == isd.RESULT:
        return f"t{node.ops[0].id}:{node.attr}"
    return f"{node.op}:{node.vt}{_details(node)}" if node.op in _INLINE else f"t{node.id}"


def _details(node: Node) -> str:
    attr: Any = node.attr.mem if isinstance(node.attr, MachineOp) else node.attr
    if attr is None or isinstance(attr, VT) or node.op in (isd.SETCC, isd.COPY_TO_REG, isd.COPY_FROM_REG):
        return ""
    if node.op == isd.CONSTANT:
        return f"<{node.signed}>"
    if node.op == isd.CONSTANT_FP:
        return f"<{floats.from_bits(attr, node.vt):e}>" if floats.fits_double(node.vt) else f"<{attr:#x}>"
    if isinstance(attr, Mem):
        return f"<{_access(node, attr)}>"
    if isinstance(attr, Symbol):
        flags = f" [TF={attr.flags}]" if attr.flags else ""
        return f"<{attr.text}>{f' + {attr.offset}' if attr.offset else ''}{flags}"
    if type(attr) is tuple:
        return f"<{','.join('u' if item == -1 else str(item) for item in attr)}>"
    return f"<{attr}>"


def _access(node: Node, mem: Mem) -> str:
    is_store = node.op in (isd.STORE, isd.ATOMIC_STORE) or (
        node.op == isd.MACHINE and node.attr.instruction.may_store
    )
    words = ["volatile" * mem.volatile, "store" if is_store else "load", mem.ordering, f"(s{mem.vt.bits})"]
    if node.op == isd.LOAD and node.ops[1].op == isd.CONSTANT_POOL:
        words.append("from ConstantPool")
    text = f"({' '.join(filter(None, words))}{f', align {mem.align}' if mem.align != mem.vt.bytes else ''})"
    if mem.extension:
        return f"{text}, {_EXTENSIONS[mem.extension]} from {mem.vt}"
    return f"{text}, trunc to {mem.vt}" if node.op == isd.STORE and mem.vt is not node.ops[1].vt else text


def in_post_order(root: Node) -> Iterator[Node]:
    """Each node under `root` once, after its operands."""
    seen = {root}
    stack = [(root, iter(root.ops))]
    while stack:
        for operand in stack[-1][1]:
            if operand not in seen:
                seen.add(operand)
                stack.append((operand, iter(operand.ops)))
                break
        else:
            yield stack.pop()[0]


def dump(root: Node) -> str:
    nodes = [node for node in in_post_order(root) if node.op != isd.RESULT]
    lines = [f"  {describe(node)}" for node in nodes if node.op not in _INLINE]
    return "\n".join([f"SelectionDAG has {len(nodes)} nodes:", *lines])


def operand_tree(node: Node, depth: int = 10) -> str:
    """`node` and, indented below it, the values that it is computed from."""
    lines = []
    seen = set()
    stack = [(node, 0)]
    while stack:
        current, level = stack.pop()
        current = current.ops[0] if current.op == isd.RESULT else current
        lines.append("  " * level + describe(current))
        if current not in seen and level < depth:
            seen.add(current)
            values = [x for x in current.ops if x.vt.kind != "ch" and x.op not in _INLINE]
            stack += [(operand, level + 1) for operand in reversed(values)]
    return "\n".join(lines)


def provenance(node: Node) -> list[str]:
    """How `node` came to be: each rewrite, latest first, and then the IR instruction."""
    lines = []
    while isinstance(node.source, Node):
        lines.append(f"made by {node.step} from {describe(node.source)}")
        node = node.source
    return [*lines, f"built for {node.source!r}"] if node.source is not None else lines
