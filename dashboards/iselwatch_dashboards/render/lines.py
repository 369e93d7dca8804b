"""Making a line of a terminal fit its width."""

import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, chop_cells

from iselwatch_dashboards.render.document import inlines, plain
from iselwatch_services.blocks import Code, Text
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.text import one_line

_SHELL_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+""")
_GAP, _SHORTEST = "...", 24


def width_of(line: str) -> int:
    return len(line) if line.isascii() else max(len(line), cell_len(line))


def clipped(line: str, width: int) -> str:
    return line if width_of(line) <= width else _head(line, width - len(_GAP)) + _GAP


def elided(words: str, width: int) -> str:
    """Without its middle: the end of a name or a path tells most apart."""
    if width_of(words) <= width:
        return words
    kept = max(width - len(_GAP), 2)
    return _head(words, kept - kept // 2) + _GAP + _head(words[::-1], kept // 2)[::-1]


def shares(widths: Sequence[int], room: int, least: int = _SHORTEST) -> int:
    """The greatest width to which all can be cut so that they fit."""
    for cut, width in enumerate(ordered := sorted(widths)):
        if (even := (room - sum(ordered[:cut])) // (len(ordered) - cut)) < width:
            return max(even, least)
    return max(widths, default=least)


def fitted(text: Text, width: int, lines: int = 1) -> list[str]:
    """Others' words are shortened before ours, the longest first."""
    for brevity in range(3):
        parts = list(_parts(text, brevity))
        if sum(width_of(part) for part, _ in parts) <= width:
            break
    room = width * lines - 12 * (lines - 1) - sum(width_of(part) for part, is_ours in parts if is_ours)
    most = shares([width_of(part) for part, is_ours in parts if not is_ours], room, 16)
    rest, found = "".join(part if is_ours else elided(part, most) for part, is_ours in parts), list[str]()
    while len(found) < lines - 1 and width_of(rest) > width:
        line = _head(rest, width)
        found.append(line[:space] if (space := line.rfind(" ")) > width - 30 else line)
        rest = "  " + rest[len(found[-1]) :].lstrip()
    return [*found, clipped(rest, width)]


def continued(command: str, width: int) -> list[str] | None:
    """As lines that a shell reads the same. None if a word is too long for one."""
    lines = [""]
    for word in _SHELL_WORD.findall(command):
        if width_of(word) > width - 4:
            return None
        if width_of(lines[-1] + word) > width - 2:
            lines[-1:] = [lines[-1] + "\\", "  "]
        lines[-1] += f"{word} "
    return [line.rstrip() for line in lines]


def _head(line: str, width: int) -> str:
    return line[:width] if line.isascii() else "".join(chop_cells(line[:width], width)[:1])


def _parts(text: Text, brevity: int) -> Iterator[tuple[str, bool]]:
    """Each with whether it is our own wording."""
    for inline in inlines(text):
        if isinstance(inline, FunctionRef):
            yield from ((one_line(part), False) for part in _names(inline, brevity))
        else:
            yield plain(inline), not isinstance(inline, Code)


def _names(function: FunctionRef, brevity: int) -> tuple[str, ...]:
    """A C++ or Rust name first loses what stands in brackets, and then its places lose their folders."""
    name, module, source = function.demangled or "", function.module, function.source
    if brevity and function.is_mangled:
        name = _outline(name)
    if brevity > 1 and source:
        module, source = module.rpartition("/")[2], source.rpartition("/")[2]
    place = function.model_copy(update={"source": source}).whereabouts
    return module, f" {'@' * (not function.is_mangled)}{name}" * bool(name), place, f" [{function.target}]"


def _outline(name: str) -> str:
    """Rust's `<T as Trait>` stays, since it follows no word."""
    kept, depth = "", 0
    for piece in re.findall(r"operator\W+?(?=\()|->|.", name):
        if piece in ("<", "(") and (depth or kept[-1:] not in ": "):
            kept, depth = kept + f"{piece}.." * (not depth), depth + 1
        else:
            depth -= bool(depth) and piece in (">", ")")
            kept += piece * (not depth)
    return kept.replace("(..)", "()")
