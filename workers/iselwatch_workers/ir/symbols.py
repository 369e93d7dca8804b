"""The names that a module gives its globals, against which to read what an engine made of it."""

import re
from contextlib import suppress
from functools import cached_property, lru_cache

from iselwatch_services.corpora.content import is_bitcode
from iselwatch_services.text import decode
from iselwatch_workers.ir.bitcode import Bitcode, DamagedBitcodeError
from iselwatch_workers.ir.lexer import identifiers
from iselwatch_workers.ir.names import display_name

_DECORATION = re.compile(r"^#|\$\$h|_\$_")


class Symbols:
    def __init__(self, content: bytes = b"", names: set[str] | None = None) -> None:
        """Those of a module, read when first needed, or the names given."""
        self._content = content
        if names is not None:
            self.names = names

    @cached_property
    def names(self) -> set[str]:
        return _names_in(self._content)

    @property
    def bitcode(self) -> Bitcode:
        return _bitcode(self._content)

    def original(self, name: str) -> str:
        """ARM64EC marks the names of its functions, and NVPTX respells local ones."""
        if name.startswith("__unnamed_") and "" in self.names:
            return ""
        if not _DECORATION.search(name) or name in self.names:
            return name
        return self._by_plain_name.get(_plain(name), name)

    @cached_property
    def _by_plain_name(self) -> dict[str, str]:
        return {_plain(name): name for name in sorted(self.names, reverse=True)}


_bitcode = lru_cache(maxsize=4)(Bitcode)  # each target asks again


@lru_cache(maxsize=4)
def _names_in(content: bytes) -> set[str]:
    """Each stage asks again."""
    if not is_bitcode(content):
        return {display_name(each[1:]) for each in set(identifiers(content.decode("latin-1"), "@"))}
    with suppress(DamagedBitcodeError):
        return set(map(decode, _bitcode(content).global_names()))
    return set()


def _plain(name: str) -> str:
    return re.sub(rb"[^\w$]", b"_$_", name.removeprefix("#").replace("$$h", "", 1).encode()).decode()
