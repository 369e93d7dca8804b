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
    parts = list(_parts(text))
    room = width * lines - 12 * (lines - 1) - sum(width_of(part) for part, is_ours in parts if is_ours)
    most = shares([width_of(part) for part, is_ours in parts if not is_ours], room)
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


def _parts(text: Text) -> Iterator[tuple[str, bool]]:
    for inline in inlines(text):
        if isinstance(inline, FunctionRef):
            name = "" if inline.function is None else f" {'@' * (not inline.is_mangled)}{inline.demangled}"
            said = (inline.module, name, inline.whereabouts, f" [{inline.target}]")
            yield from ((one_line(part), False) for part in said)
        else:
            yield plain(inline), not isinstance(inline, Code)
