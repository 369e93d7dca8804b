"""Finishing functions to object code, to count their bytes."""

import io
import re
from collections.abc import Mapping

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from iselwatch_workers.ir.slices import Skip
from iselwatch_workers.jobs.source import Source


def measure_sizes(source: Source, names: Mapping[int, str], *, is_whole_module: bool) -> dict[str, int | str]:
    """By ordinal: the function's bytes, or why there are none."""

    def sizes_in(content: bytes) -> dict[str, int] | str:
        # A private function has no symbol to take a size from.
        text = re.sub(r"(?m)^define\s+private\b", "define internal", content.decode("latin-1"))
        code = source.driver.finish(text.encode("latin-1"))
        return code if isinstance(code, str) else _symbol_sizes(code)

    symbols = {ordinal: source.symbol(ordinal, name) for ordinal, name in names.items()}
    module, live = source.module, list(symbols.values())
    together = sizes_in(
        module.whole(live, Skip.DEAD_BODY) if is_whole_module else module.slice(live, Skip.STUB)
    )
    found: dict[str, int | str] = {}
    for ordinal, symbol in symbols.items():
        sizes = sizes_in(module.slice([symbol], Skip.DECLARATION)) if isinstance(together, str) else together
        found[str(ordinal)] = (
            sizes if isinstance(sizes, str) else sizes.get(symbol.removeprefix("\x01"), "it has no symbol")
        )
    return found


def _symbol_sizes(code: bytes) -> dict[str, int] | str:
    try:
        table = ELFFile(io.BytesIO(code)).get_section_by_name(".symtab")
        symbols = table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
        return {symbol.name: symbol["st_size"] for symbol in symbols}
    except ELFError:
        return "only ELF objects give a function's size"
