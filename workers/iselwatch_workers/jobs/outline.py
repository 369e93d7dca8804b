"""Listing a module's functions and cutting them into shards. Neither depends on any run's engine."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from iselwatch_services.corpora.content import is_bitcode
from iselwatch_services.corpora.outlines import FunctionOutline, ModuleOutline, RunLine
from iselwatch_services.settings import MIB
from iselwatch_services.text import decode, one_line
from iselwatch_workers.engines.adapters import BUNDLED_MODULE
from iselwatch_workers.engines.driver import run_on_module
from iselwatch_workers.ir import describer
from iselwatch_workers.ir.bitcode import Bitcode, DamagedBitcodeError
from iselwatch_workers.ir.demangling import MANGLED
from iselwatch_workers.ir.line_tables import LineTables
from iselwatch_workers.ir.retarget import triple_of
from iselwatch_workers.ir.text import split_entities
from iselwatch_workers.sandbox.process import Command, Sandboxes

# A module within these stays whole, and is selected exactly as plain llc would select it.
WHOLE_FUNCTIONS, WHOLE_INSTRUCTIONS = 500, 60_000
SHARD_FUNCTIONS, SHARD_INSTRUCTIONS = 250, 30_000
_READER_MEMORY_MIB, _DESCRIBER_MEMORY_MIB = 8192, 4096
_DEMANGLER_TRIES = 5
_PIC = re.compile(r'!"PIC Level",\s*i32 [12]\b')
_ODR = re.compile(r"define\s+(?:linkonce|weak)_odr\b")


def outline_module(content: bytes, sandboxes: Sandboxes) -> ModuleOutline:
    if not is_bitcode(content):
        outline = _outline_text(content, sandboxes)
        has_lines = b"RUN:" in content
        return replace(outline, run_lines=_run_lines(content, sandboxes)) if has_lines else outline
    printed = run_on_module(
        sandboxes,
        Command(["-print-module"], BUNDLED_MODULE),
        content,
        60 + 20 * len(content) / MIB,
        _READER_MEMORY_MIB,
    )
    if printed.stdout:
        outline = _outline_text(printed.stdout, sandboxes)
        return (
            outline if outline.functions else replace(outline, parts=[])
        )  # sound, so nothing to ask an engine
    triple, names = "", []
    with suppress(DamagedBitcodeError):  # invalid, or from a newer LLVM than ours: the names can still be had
        triple = Bitcode(content).triple
        names = Bitcode(content).function_names()
    return _outline([FunctionOutline(decode(name) or "0") for name in names], triple, sandboxes)


def cut_into_shards(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """A module without functions has one shard: it may be no IR at all, and an engine has to say so."""
    if len(sizes) <= WHOLE_FUNCTIONS and sum(sizes) <= WHOLE_INSTRUCTIONS:
        return [(0, len(sizes))]
    parts, first, load = [], 0, 0
    for ordinal, size in enumerate(sizes):
        if ordinal > first and (ordinal - first == SHARD_FUNCTIONS or load + size > SHARD_INSTRUCTIONS):
            parts.append((first, ordinal - first))
            first, load = ordinal, 0
        load += size
    return [*parts, (first, len(sizes) - first)]


def _outline_text(content: bytes, sandboxes: Sandboxes) -> ModuleOutline:
    text = content.decode("latin-1")
    tables = LineTables(text)
    functions = [
        FunctionOutline(
            entity.symbol,
            entity.instruction_count,
            entity.text.encode("latin-1"),
            source=tables.source_of(header),
            is_odr=_ODR.match(header) is not None,
        )
        for entity in split_entities(text)
        if entity.is_compiled
        for header in [entity.text[: entity.body_at]]
    ]
    return replace(_outline(functions, triple_of(text), sandboxes), is_pic=_PIC.search(text) is not None)


def _outline(functions: list[FunctionOutline], triple: str, sandboxes: Sandboxes) -> ModuleOutline:
    if names := _demangled([each.name for each in functions if MANGLED.match(each.name)], sandboxes):
        functions = [replace(each, demangled=names.get(each.name)) for each in functions]
    parts = cut_into_shards([function.ir_instructions or 0 for function in functions])
    return ModuleOutline(functions, parts, one_line(decode(triple[:200].encode("latin-1", "replace"))))


def _demangled(symbols: list[str], sandboxes: Sandboxes) -> dict[str, str | None]:
    """A name that stops the demangler stays as it is."""
    found: dict[str, str | None] = {}
    for _ in range(_DEMANGLER_TRIES):
        if symbols:
            answers, _ = _describe(describer.NAMES, json.dumps(symbols).encode(), sandboxes)
            found.update(zip(symbols, answers, strict=False))
            symbols = symbols[len(answers) + 1 :]
    return found


def _run_lines(content: bytes, sandboxes: Sandboxes) -> list[RunLine]:
    answers, is_whole = _describe(describer.RUN_LINES, content, sandboxes)
    return (
        [RunLine(*each) for each in answers]
        if is_whole
        else [RunLine(1, (), "its directives are unreadable")]
    )


def _describe(task: str, content: bytes, sandboxes: Sandboxes) -> tuple[list[Any], bool]:
    command, seconds = Command([task], describer.__name__), 3 + 2 * len(content) / MIB
    ended = run_on_module(sandboxes, command, content, seconds, _DESCRIBER_MEMORY_MIB)
    return [json.loads(line) for line in ended.stdout.split(b"\n")[:-1]], not (ended.status or ended.expired)
