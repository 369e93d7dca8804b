"""A function's DAGs as text."""

import shutil
import textwrap
from collections.abc import Sequence
from itertools import zip_longest

import typer

from iselwatch.views import layout
from iselwatch_services.errors import InputError
from iselwatch_services.text import one_line
from iselwatch_services.triage.explain.traces import Block, Node, Phase, Trace

_COLUMN = 64
_GAP = " | "


def trace_lines(trace: Trace, only_block: str | None, only_phases: Sequence[str]) -> list[str]:
    """Phases stand side by side as far as the terminal is wide."""
    known = list(dict.fromkeys(phase.name for block in trace.blocks for phase in block.phases))
    if unknown := [name for name in only_phases if name not in known]:
        raise InputError(f"there is no phase {unknown[0]!r}; this function has {', '.join(known)}")
    width = shutil.get_terminal_size().columns
    lines = [f"{number:4}  {one_line(line)}" for number, line in enumerate(trace.ir, 1)]
    for block in _blocks(trace, only_block):
        columns, earlier = [], None
        for phase in block.phases:
            if phase.name in only_phases or (not only_phases and not (earlier and phase.is_like(earlier))):
                columns.append(_column(block, phase, earlier))
            earlier = phase
        across = max(1, min(len(columns), width // _COLUMN))
        for start in range(0, len(columns), across):
            lines += [
                "",
                *_side_by_side(columns[start : start + across], (width + len(_GAP)) // across - len(_GAP)),
            ]
    if trace.message:
        return [*lines, *layout.heading(trace.outcome), *layout.block(trace.message, "  ")]
    if only_block or only_phases:
        return lines
    return [*lines, *layout.heading("Selected instructions"), *layout.block(trace.mir or "", "  ")]


def node_lines(trace: Trace, only_block: str | None, node_id: str) -> list[str]:
    """Each form that the node has had, and what the matcher tried on it."""
    lines: list[str] = []
    for block in _blocks(trace, only_block):
        forms: dict[str, tuple[Phase, Node]] = {}
        for phase in block.phases:
            for node in phase.nodes:
                if node.id == node_id:
                    forms.setdefault(node.text, (phase, node))
        for phase, node in forms.values():
            lines += layout.heading(one_line(f"{block.name}, after {phase.name}: {node.id}: {node.text}"))
            lines += [f"  made by {one_line(step)}" for step in node.history or [node.made_by]]
            if node.ir is not None:
                lines.append(f"  for line {node.ir + 1}: {one_line(trace.ir[node.ir].strip())}")
        ancestors = [node.ancestors[0] for _, node in forms.values() if node.ancestors]
        if tried := next((name for name in (node_id, *ancestors) if forms and name in block.attempts), None):
            lines += layout.heading(f"The matcher's attempts on {tried}")
            for attempt in block.attempts[tried]:
                lines.append(one_line(f"  {attempt.location}: {attempt.pattern}".rstrip(": ")))
                lines.append(one_line(f"    {attempt.reason or 'matches'}"))
    if not lines:
        raise InputError(f"there is no node {node_id!r}")
    return lines[1:]


def _blocks(trace: Trace, name: str | None) -> list[Block]:
    chosen = [b for b in trace.blocks if name in (None, b.name, *_short_names(b.name))]
    if not chosen:
        raise InputError(f"there is no block {name!r}; there are {', '.join(b.name for b in trace.blocks)}")
    return chosen


def _short_names(name: str) -> list[str]:
    """`bb.1.loop` is also `bb.1` and `loop`."""
    parts = name.split(".", 2)
    return [".".join(parts[:2]), *parts[2:]]


def _column(block: Block, phase: Phase, earlier: Phase | None) -> list[str]:
    """A node that this phase made is marked, and says what made it."""
    fresh = phase.made_since(earlier)
    lines = [f"{block.name} after {phase.name}: {phase.title}"]
    for node in phase.nodes:
        is_new = node.id in fresh
        notes = [f"line {node.ir + 1}"] if node.ir is not None else []
        notes += [node.made_by] if is_new else []
        lines.append(
            f"{'+' if is_new else ' '} {node.id}: {node.text}{'  ; ' if notes else ''}{', '.join(notes)}"
        )
    return [one_line(line) for line in lines]


def _side_by_side(columns: list[list[str]], width: int) -> list[str]:
    if len(columns) > 1:
        columns = [
            [
                part.ljust(width)
                for line in column
                for part in textwrap.wrap(line, width, subsequent_indent=" " * 8)
            ]
            for column in columns
        ]
    first, *rest = (_GAP.join(row).rstrip() for row in zip_longest(*columns, fillvalue=" " * width))
    return [typer.style(first, bold=True), *rest]
