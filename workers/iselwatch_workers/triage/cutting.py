"""Cutting a function down to some of its instructions, in a way that selection does not see through.

llvm-reduce replaces what it deletes with constants, and lets unused values die. Both make the DAG fold, so
the fault vanishes and most of its attempts are wasted. Here a deleted value becomes an argument, and a value
that lost its users is returned or stored.
"""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import groupby

from iselwatch_workers.ir.names import NAME
from iselwatch_workers.triage.body import (
    LOCAL,
    Function,
    Instruction,
    find_definition,
    operand_types,
    parse_function,
)

_CONVENTION = re.compile(r"\b(?:\w+cc|cc ?\d+|amdgpu_\w+|ptx_\w+|spir_\w+|aarch64_\w+)\s")
_PADS = {"landingpad", "catchpad", "cleanuppad"}
_EXIT = "%cut.exit"


def cut_down(module: str, symbol: str, is_interesting: Callable[[str], bool]) -> str:
    """The module with as few of the function's instructions as stay interesting."""
    definition = find_definition(module, symbol)
    if definition is None:
        return module
    cutter = _Cutter(parse_function(module, definition))
    everything = cutter.function.instructions

    def holds(kept: Collection[Instruction]) -> bool:
        return is_interesting(cutter.render(kept))

    straight = [i for i in everything if not i.is_terminator and i.opcode not in ("phi", *_PADS)]
    if holds(straight):  # most faults need no control flow
        return cutter.render(_minimize(straight, holds))
    if not holds(everything):
        return module
    skeleton = [i for i in everything if i.is_terminator or i.opcode in _PADS]
    rest = [i for i in everything if not i.is_terminator and i.opcode not in _PADS]
    kept = {*skeleton, *_minimize(rest, lambda some: holds([*skeleton, *some]))}
    if any(instruction.opcode == "phi" for instruction in kept):  # it names the edges, so they must stay
        return cutter.render(kept)
    return cutter.render(_minimize([i for i in everything if i in kept], holds))


def _minimize(items: list[Instruction], holds: Callable[[list[Instruction]], bool]) -> list[Instruction]:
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
    def __init__(self, function: Function) -> None:
        self.function = function
        type_names = set(re.findall(rf"^(%{NAME}) = type ", function.before, re.MULTILINE | re.ASCII))
        self._pointer = "ptr" if re.search(r"[ (]ptr\b", "".join(self._texts())) else None
        self._types = {
            name: spelled
            for instruction in function.instructions
            for name, spelled in operand_types(instruction.text, type_names)
        }
        self._blocks = list(dict.fromkeys(instruction.block for instruction in function.instructions))

    def _texts(self) -> list[str]:
        function = self.function
        return [
            function.before,
            function.parameters,
            *(i.text for i in function.instructions),
            function.after,
        ]

    def render(self, chosen: Collection[Instruction]) -> str:
        function, chosen = self.function, set(chosen)
        kept = [instruction for instruction in function.instructions if instruction in chosen]
        used = {name for instruction in kept for name in instruction.locals}
        parameters = [
            f"{self._types.get(name, 'ptr')} {name}"
            for instruction in function.instructions
            if instruction not in chosen and (name := instruction.result) in used and name
        ]
        orphans = [
            i for i in kept if i.result in self._types and i.result not in used and not i.is_terminator
        ]
        prefix, exit_line = self._result(kept, orphans)
        stores: dict[Instruction, str] = {}
        for orphan in orphans:
            spelled, out = (
                self._types[orphan.result or ""],
                f"%cut.out{len(function.parameters)}.{len(stores)}",
            )
            parameters.append(f"{self._pointer or spelled + '*'} {out}")
            stores[orphan] = f"  store volatile {spelled} {orphan.result}, {parameters[-1]}"
        fixed = function.parameters.removesuffix("...").rstrip(", ")
        listed = ", ".join(filter(None, [fixed, *parameters, "..." * function.parameters.endswith("...")]))
        body = "\n".join(self._body(kept, stores, exit_line))
        header = f"{prefix}{function.name}({listed}){function.suffix}"
        return f"{function.before}{header} {{\n{body}\n}}{function.after}"

    def _result(self, kept: Sequence[Instruction], orphans: list[Instruction]) -> tuple[str, str]:
        """The header up to the name, and the line that ends a path. One orphan may leave the list for it."""
        if returning := next((i for i in kept if i.opcode == "ret"), None):
            is_void = returning.text.startswith("  ret void")
            return self.function.prefix, "  ret void" if is_void else "  unreachable"
        start = f"define {''.join(_CONVENTION.findall(self.function.prefix)[:1])}"
        if orphans and not any(instruction.is_terminator for instruction in kept):
            name = orphans.pop().result or ""
            return f"{start}{self._types[name]} ", f"  ret {self._types[name]} {name}"
        return f"{start}void ", "  ret void"

    def _body(self, kept: Sequence[Instruction], stores: dict[Instruction, str], exit_line: str) -> list[str]:
        """A block without its terminator runs on into the next, and a jump to an empty block does too."""
        filled = {block: list(members) for block, members in groupby(kept, lambda i: i.block)}
        landing, following = {}, _EXIT
        for block in reversed(self._blocks):
            following = landing[block] = block if block in filled else following
        targets = {landing[name] for instruction in kept for name in instruction.locals if name in landing}
        has_phi = any(instruction.opcode == "phi" for instruction in kept)
        lines: list[str] = []
        is_open = True
        for block, members in [*filled.items(), (_EXIT, [])]:
            if block == _EXIT and not is_open and block not in targets:
                return lines
            if block in targets or not is_open:
                is_entry = has_phi and block == self._blocks[0]  # a phi names it, but nothing jumps to it
                lines += [f"  br label {block}"] if is_open and not is_entry else []
                lines.append(f"{block[1:]}:")
            waiting: list[str] = []  # nothing may come between phis, or before a pad
            for instruction in members:
                if instruction.opcode != "phi" and instruction.opcode not in _PADS:
                    lines, waiting = [*lines, *waiting] if waiting else lines, []
                lines.append(LOCAL.sub(lambda m: landing.get(m[0], m[0]), instruction.text))
                waiting += [stores[instruction]] if instruction in stores else []
            lines += waiting
            is_open = not (members and members[-1].is_terminator)
        return [*lines, exit_line]
