"""Listing a module's functions and cutting them into shards. Neither depends on any run's engine."""

from collections.abc import Sequence

from iselwatch_services.corpora.content import is_bitcode
from iselwatch_services.corpora.outlines import FunctionOutline
from iselwatch_services.settings import MIB
from iselwatch_services.text import decode
from iselwatch_workers.engines.adapters import BUNDLED_MODULE
from iselwatch_workers.engines.driver import run_on_module
from iselwatch_workers.ir.bitcode import Bitcode, DamagedBitcodeError
from iselwatch_workers.ir.text import split_entities
from iselwatch_workers.sandbox.process import Command, Sandboxes

# A module within these stays whole, and is selected exactly as plain llc would select it.
WHOLE_FUNCTIONS, WHOLE_INSTRUCTIONS = 500, 60_000
SHARD_FUNCTIONS, SHARD_INSTRUCTIONS = 250, 30_000
_READER_MEMORY_MIB = 8192


def outline_module(
    content: bytes, sandboxes: Sandboxes
) -> tuple[list[FunctionOutline], list[tuple[int, int]]]:
    """The functions, and the first ordinal and the count of each shard."""
    if not is_bitcode(content):
        return _with_shards(_outline_text(content))
    printed = run_on_module(
        sandboxes,
        Command(["-print-module"], BUNDLED_MODULE),
        content,
        60 + 20 * len(content) / MIB,
        _READER_MEMORY_MIB,
    )
    if printed.stdout:
        functions = _outline_text(printed.stdout)
        return (
            _with_shards(functions) if functions else ([], [])
        )  # sound, so there is nothing to ask an engine
    try:  # invalid, or from a newer LLVM than ours: the names can still be had
        names = Bitcode(content).function_names()
    except DamagedBitcodeError:
        names = []
    return _with_shards([FunctionOutline(decode(name) or "0") for name in names])


def _with_shards(functions: list[FunctionOutline]) -> tuple[list[FunctionOutline], list[tuple[int, int]]]:
    return functions, cut_into_shards([function.ir_instructions or 0 for function in functions])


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


def _outline_text(content: bytes) -> list[FunctionOutline]:
    return [
        FunctionOutline(entity.symbol, entity.instruction_count, entity.text.encode("latin-1"))
        for entity in split_entities(content.decode("latin-1"))
        if entity.is_compiled
    ]
