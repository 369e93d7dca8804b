"""Splitting IR text into its top-level entities. It accepts any LLVM version's syntax, and any layout."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from iselwatch_workers.ir.header import Header, parse_header
from iselwatch_workers.ir.lexer import (
    COMMENT,
    NAME,
    STRING,
    after_braces,
    first_identifier,
    skip,
    strip_comments,
)
from iselwatch_workers.ir.names import display_name

_START = (
    r'[@%$!^](?:[-\w.$\\]++|"[^"]*+")(?=\s*+=)'
    r"|(?:define|declare|attributes|source_filename|uselistorder(?:_bb)?)\b(?![-.$:])"
    r"|module(?=\s+asm\b)|target(?=\s+(?:triple|datalayout)\b)"
)
_ENTITY_START = re.compile(_START, re.ASCII)
# Atomic, or Python before 3.11.5 goes on from where the failed lookahead stopped.
_TO_START_OR_BRACE = re.compile(
    rf"(?>\s++|(?!{_START})(?:[@%$!#^]?[-\w.$]++|{STRING}|{COMMENT}|[^{{]))*+", re.ASCII
)
_INSTRUCTION = re.compile(
    rf"[\n{{][ \t]*+(?:%{NAME}[ \t]*+=|(?:store|br|ret|call|tail|switch|unreachable|invoke|musttail|notail"
    r"|resume|fence|indirectbr|callbr|cleanupret|catchret)(?![-\w.$:]))"
)


@dataclass(frozen=True)
class Entity:
    """A function, global, type, comdat, attribute group, metadata node or directive."""

    start: str  # its keyword, or its sigil and name
    text: str
    body_at: int  # where its last {...} opens; for a definition, that is the body

    @property
    def is_definition(self) -> bool:
        return self.start == "define"

    @cached_property
    def header(self) -> Header:
        return parse_header(self._before_body)

    @property
    def body(self) -> str:
        return self.text[self.body_at :]

    @property
    def name(self) -> str:
        """A function's name as the text spells it."""
        found = first_identifier(self._before_body, "@")
        return found[0][1:] if found else '""'

    @cached_property
    def _before_body(self) -> str:
        return strip_comments(self.text[: self.body_at] if self.is_definition else self.text)

    @cached_property
    def symbol(self) -> str:
        return display_name(self.name)

    @property
    def is_compiled(self) -> bool:
        """LLVM generates no code for an available_externally body."""
        return self.is_definition and self._before_body.split(maxsplit=2)[1:2] != ["available_externally"]

    @property
    def instruction_count(self) -> int:
        return len(_INSTRUCTION.findall(self.text, self.body_at)) - self.text.count("call void @llvm.dbg.")


def split_entities(text: str) -> Iterator[Entity]:
    start, keyword, opened, closed = 0, "", 0, 0
    position = 0
    while True:
        position = skip(_TO_START_OR_BRACE, text, position)
        if text.startswith("{", position):
            opened = position
            position = closed = after_braces(text, position)
            continue
        if keyword:
            has_body = keyword == "define" and opened > start
            end = closed if has_body else position
            yield Entity(keyword, text[start:end].rstrip(), (opened if has_body else end) - start)
        found = _ENTITY_START.match(text, position)
        if found is None:
            return
        start, keyword, position = position, found[0], found.end()
