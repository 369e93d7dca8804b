"""Dynamic allocas on a probed stack. llc probes the fixed part of a frame, but leaves these to selection.

Each grows the stack by a page at a time, and touches it, so that it cannot step over the guard page.
"""

from __future__ import annotations

from iselwatch_engine.builder.loops import Loop
from iselwatch_engine.builder.types import ValueTypes
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.layout import align_to
from iselwatch_engine.ir.values import Attributes, Block, ConstantInt, Instruction, Value, is_static_alloca

_PAGE, _ALIGN = 4096, 16
_VOLATILE = frozenset({"volatile"})


def probe_allocas(blocks: list[Block], attributes: Attributes, types: ValueTypes) -> list[Block]:
    if '"probe-stack"' not in attributes:
        return blocks
    asked = str(attributes.get('"stack-probe-size"', ""))
    page = align_to(int(asked), _ALIGN) if asked.isdecimal() and int(asked) else _PAGE
    result = []
    for block in blocks:
        result.append(block)
        for each in list(block.instructions):
            if each.opcode == "alloca" and not is_static_alloca(each, blocks[0]):
                result += _by_pages(Loop(result[-1], each), each, min(page, _PAGE), types)
    return result


def _size(value: int) -> Value:
    return ConstantInt(ty.I64, value, value)


def _by_pages(loop: Loop, alloca: Instruction, page: int, types: ValueTypes) -> list[Block]:
    """The pages and the rest lie side by side, so the address of the rest is that of the whole."""
    add, count = loop.add, alloca.operands[0]
    bits = types[count.type].bits
    count = add("zext" if bits < 64 else "trunc" if bits > 64 else "bitcast", ty.I64, count)
    total = add("mul", ty.I64, count, _size(types.size_of(alloca.element_type)))
    pages = add("udiv", ty.I64, total, _size(page))
    alloca.element_type, alloca.operands = ty.I8, [add("urem", ty.I64, total, _size(page))]
    (left,) = loop.enter(pages, unless=add("icmp", ty.I1, pages, _size(0), predicate="eq"))
    bottom = add("alloca", alloca.type, _size(page), element_type=ty.I8, align=_ALIGN)
    add("load", ty.I8, bottom, align=1, flags=_VOLATILE)
    fewer = add("sub", ty.I64, left, _size(1))
    blocks = loop.leave(add("icmp", ty.I1, fewer, _size(0), predicate="eq"), [fewer], alloca)
    loop.current = loop.after
    add("load", ty.I8, alloca, align=1, flags=_VOLATILE)
    loop.after.instructions.insert(1, loop.after.instructions.pop())
    return blocks
