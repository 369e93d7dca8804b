"""Cutting a function down to some of its instructions, in a way that selection does not see through.

llvm-reduce replaces what it deletes with constants, and lets unused values die. Both make the DAG fold, so
the fault vanishes and most of its attempts are wasted. Here a deleted value becomes an argument, and a value
that lost its users is returned or stored.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import count, groupby

from iselwatch_workers.ir.body import (
    Function,
    Instruction,
    define,
    find_definition,
    operand_types,
    parse_function,
)
from iselwatch_workers.ir.header import Header, Parameter
from iselwatch_workers.ir.lexer import rename
from iselwatch_workers.ir.text import split_entities

_PADS = {"landingpad", "catchpad", "cleanuppad"}
_UNUSUAL = re.compile(r"<\w+ x |\b(?:half|bfloat|\w*fp\d+|i\d{3,}|asm|atomic\w*|cmpxchg)\b|@llvm\.")
_Holds = Callable[[list[Instruction]], bool]


def cut_down(module: str, symbol: str, is_interesting: Callable[[str], bool]) -> str:
    """The module with as few of the function's instructions as stay interesting."""
    definition = find_definition(module, symbol)
    if definition is None:
        return module
    function = parse_function(module, definition)
    cutter = _Cutter(module, function)
    everything = function.instructions

    def holds(kept: Collection[Instruction]) -> bool:
        return is_interesting(cutter.render(kept))

    straight = [i for i in everything if not i.is_terminator and i.opcode not in ("phi", *_PADS)]
    kept = next((_minimize(guess, holds) for guess in (_unusual(straight), straight) if holds(guess)), None)
    if kept is None:  # the fault needs control flow, which few do
        if not holds(everything):
            return module
        kept = _minimize_with_blocks(everything, holds)
    lean = cutter.render(kept, drop_parameters=True)
    return lean if is_interesting(lean) else cutter.render(kept)


def _unusual(instructions: list[Instruction]) -> list[Instruction]:
    """Those with a type or an operation that everyday code lacks, and what they read: the first guess."""
    odd = {instruction for instruction in instructions if _UNUSUAL.search(instruction.text)}
    read = {name for instruction in odd for name in instruction.locals}
    return [instruction for instruction in instructions if instruction in odd or instruction.result in read]


def _minimize_with_blocks(everything: list[Instruction], holds: _Holds) -> list[Instruction]:
    skeleton = [i for i in everything if i.is_terminator or i.opcode in _PADS]
    rest = [i for i in everything if not i.is_terminator and i.opcode not in _PADS]
    kept = {*skeleton, *_minimize(rest, lambda some: holds([*skeleton, *some]))}
    ordered = [instruction for instruction in everything if instruction in kept]
    # A phi names the edges, so they must stay.
    return ordered if any(instruction.opcode == "phi" for instruction in kept) else _minimize(ordered, holds)


def _minimize(items: list[Instruction], holds: _Holds) -> list[Instruction]:
    """Delta debugging: leave out halves, then quarters, and so on, from the end."""
    size = len(items)
    while size:
        size = (min(size, len(items)) + 1) // 2 if size > 1 else 1
        end = len(items)
        while end > 0:
            start = max(end - size, 0)
            if holds(rest := items[:start] + items[end:]):
                items = rest
            end = start
        if size <= 1:
            break
    return items


class _Cutter:
    def __init__(self, module: str, function: Function) -> None:
        self._function = function
        self._has_opaque_pointers = re.search(r"[ (]ptr\b", module) is not None
        self._stem = next(stem for number in count() if (stem := f"%cut{number}.") not in module)
        type_names = {entity.start for entity in split_entities(module) if entity.start.startswith("%")}
        self._types = {
            name: spelled
            for instruction in function.instructions
            for name, spelled in operand_types(instruction.text, type_names)
        }
        self._blocks = list(dict.fromkeys(instruction.block for instruction in function.instructions))

    def render(self, chosen: Collection[Instruction], *, drop_parameters: bool = False) -> str:
        function, chosen = self._function, set(chosen)
        kept = [instruction for instruction in function.instructions if instruction in chosen]
        used = {name for instruction in kept for name in instruction.locals}
        parameters = [p for p in function.header.parameters if not drop_parameters or p.name in used]
        deleted = [i.result for i in function.instructions if i.result and i not in chosen]
        parameters += [Parameter(self._types.get(name, "ptr"), "", name) for name in deleted if name in used]
        results = [i.result for i in kept if i.result and not i.is_terminator]
        orphans = [name for name in results if name in self._types and name not in used]
        header, exit_line = self._result(kept, orphans)
        stores: dict[str | None, str] = {}
        for number, name in enumerate(orphans):
            pointer = "ptr" if self._has_opaque_pointers else f"{self._types[name]}*"
            parameters.append(Parameter(pointer, "", f"{self._stem}{number}"))
            stores[name] = f"  store volatile {self._types[name]} {name}, {parameters[-1]}"
        definition = define(
            replace(header, parameters=tuple(parameters)), self._body(kept, stores, exit_line)
        )
        return function.before + definition + function.after

    def _result(self, kept: Sequence[Instruction], orphans: list[str]) -> tuple[Header, str]:
        """The header, and the line that ends a path. One orphan may leave the list for it."""
        if returning := next((i for i in kept if i.opcode == "ret"), None):
            is_void = returning.text.startswith("  ret void")
            return self._function.header, "  ret void" if is_void else "  unreachable"
        bare = replace(self._function.header, linkage="", qualifiers=self._function.header.convention)
        if orphans and not any(instruction.is_terminator for instruction in kept):
            name = orphans.pop()
            return replace(bare, result=self._types[name]), f"  ret {self._types[name]} {name}"
        return replace(bare, result="void"), "  ret void"

    def _body(self, kept: Sequence[Instruction], stores: dict[str | None, str], exit_line: str) -> list[str]:
        """A block without its terminator runs on into the next, and a jump to an empty block does too."""
        filled = {block: list(members) for block, members in groupby(kept, lambda i: i.block)}
        last = f"{self._stem}exit"
        landing, following = {}, last
        for block in reversed(self._blocks):
            following = landing[block] = block if block in filled else following
        targets = {landing[name] for instruction in kept for name in instruction.locals if name in landing}
        has_phi = any(instruction.opcode == "phi" for instruction in kept)
        lines: list[str] = []
        is_open = True
        for block, members in [*filled.items(), (last, [])]:
            if block == last and not is_open and block not in targets:
                return lines
            if block in targets or not is_open:
                is_entry = has_phi and block == self._blocks[0]  # a phi names it, but nothing jumps to it
                lines += [f"  br label {block}"] if is_open and not is_entry else []
                lines.append(f"{block[1:]}:")
            waiting: list[str] = []  # nothing may come between phis, or before a pad
            for instruction in members:
                if instruction.opcode != "phi" and instruction.opcode not in _PADS:
                    lines += waiting
                    waiting = []
                lines.append(rename(instruction.text, "%", lambda old: landing.get(old, old)))
                waiting += [stores[instruction.result]] if instruction.result in stores else []
            lines += waiting
            is_open = not (members and members[-1].is_terminator)
        return [*lines, exit_line]
