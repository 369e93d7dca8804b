"""Giving globals back the names that `name_all_globals` took from them."""

import re
from collections.abc import Mapping

from iselwatch_workers.ir.lexer import rename
from iselwatch_workers.ir.names import display_name, name_all_globals, restore_numbers
from iselwatch_workers.ir.text import split_entities

_RESPELT = re.compile(r"__iselwatch_named_((?:[0-9a-f]{2})+)")


def restore_names(text: str) -> str:
    def spelt(match: re.Match[str]) -> str:
        content = bytes.fromhex(match[1]).decode("latin-1")
        return '"' + re.sub(r'[^ -~]|["\\]', lambda byte: f"\\{ord(byte[0]):02X}", content) + '"'

    return _RESPELT.sub(spelt, restore_numbers(text))


def as_written(module: str, symbol: str) -> tuple[str, str]:
    """A module that has lost some globals, and its function's name there. Numbers must have no gaps."""
    text = restore_names(module)
    defined = [
        e.name if e.start in ("define", "declare") else e.start[1:]
        for e in split_entities(text)
        if e.start[:1] in ("@", "d")
    ]
    numbers = {old: str(new) for new, old in enumerate(filter(str.isdigit, defined))}
    name = restore_names(symbol)
    if name != symbol:
        name = numbers.get(name) or display_name(name)
    return _renumbered(text, numbers), name


def as_searched(text: str, function: str, symbol: str) -> str:
    """The reverse of `as_written`: the function is called `symbol` again."""
    number = restore_numbers(symbol)
    return name_all_globals(
        _renumbered(text, {function: number, number: function} if number != symbol else {})
    )


def _renumbered(text: str, numbers: Mapping[str, str]) -> str:
    return rename(text, "@", lambda old: f"@{numbers.get(old[1:], old[1:])}")
