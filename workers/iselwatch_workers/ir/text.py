"""Splitting IR text into its top-level entities. It accepts any LLVM version's syntax, and any layout."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from iselwatch_workers.ir.names import NAME, STRING_OR_COMMENT, display_name

_START = (
    r'[@%$!^](?:[-\w.$\\]++|"[^"]*+")(?=\s*+=)'
    r"|(?:define|declare|attributes|source_filename|uselistorder(?:_bb)?)\b(?![-.$:])"
    r"|module(?=\s+asm\b)|target(?=\s+(?:triple|datalayout)\b)"
)
_ENTITY_START = re.compile(_START, re.ASCII)
_TO_START_OR_BRACE = re.compile(
    rf"(?:\s++|(?!{_START})(?:[@%$!#^]?[-\w.$]++|{STRING_OR_COMMENT}|[^{{]))*+", re.ASCII
)
_TO_BRACE = re.compile(rf'(?:[^{{}}";/]++|{STRING_OR_COMMENT}|["/])*+')
_GLOBAL = re.compile(rf"@({NAME})|{STRING_OR_COMMENT}", re.ASCII)
_COMMENT = re.compile(rf'("[^"]*")|{STRING_OR_COMMENT}')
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
    def header(self) -> str:
        """A function without its body and comments."""
        return _COMMENT.sub(r"\1", self.text[: self.body_at] if self.is_definition else self.text)

    @property
    def name(self) -> str:
        """A function's name as the text spells it."""
        return next((match[1] for match in _GLOBAL.finditer(self.header) if match[1]), '""')

    @cached_property
    def symbol(self) -> str:
        return display_name(self.name)

    @property
    def is_compiled(self) -> bool:
        """LLVM generates no code for an available_externally body."""
        return self.is_definition and not re.match(r"define\s+available_externally\b", self.header)

    @property
    def instruction_count(self) -> int:
        return len(_INSTRUCTION.findall(self.text, self.body_at)) - self.text.count("call void @llvm.dbg.")


def split_entities(text: str) -> Iterator[Entity]:
    start, keyword, opened, closed = 0, "", 0, 0
    position = 0
    while True:
        position = _skip(_TO_START_OR_BRACE, text, position)
        if text.startswith("{", position):
            opened = position
            position = closed = _after_braces(text, position)
            continue
        if keyword:
            has_body = keyword == "define" and opened > start
            end = closed if has_body else position
            yield Entity(keyword, text[start:end].rstrip(), (opened if has_body else end) - start)
        found = _ENTITY_START.match(text, position)
        if found is None:
            return
        start, keyword, position = position, found[0], found.end()


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _after_braces(text: str, position: int) -> int:
    depth = 0
    while position < len(text):
        depth += 1 if text[position] == "{" else -1
        if not depth:
            return position + 1
        position = _skip(_TO_BRACE, text, position + 1)
    return position
