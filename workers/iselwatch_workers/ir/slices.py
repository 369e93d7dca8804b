"""Modules in which only some functions are selected."""

import re
from collections.abc import Collection
from dataclasses import replace
from enum import Enum, auto

from iselwatch_workers.ir.lexer import NAME, identifiers
from iselwatch_workers.ir.names import display_name
from iselwatch_workers.ir.text import Entity, split_entities

_BLOCK_ADDRESS = re.compile(rf"blockaddress\s*\(\s*@({NAME})\s*,\s*%{NAME}\s*\)", re.ASCII)
_INDIRECT = re.compile(r'[^"]*?\b(?:alias|ifunc)\s')
_COMDAT = re.compile(r"^comdat\b(?:\s*\([^)]*\))?")


class Skip(Enum):
    """How a function is kept from being selected, from the least intrusive way to the safest."""

    DEAD_BODY = auto()  # passes over the whole module, such as GlobalMerge, still see what it uses
    STUB = auto()  # its callers still see its linkage
    DECLARATION = auto()
    UNCOMPILED = auto()  # available_externally, for a body that the verifier needs (llvm.localrecover)


class TextModule:
    def __init__(self, text: str) -> None:
        self._entities = [e for e in split_entities(text) if not e.start.startswith(("^", "uselistorder"))]
        self.functions = [entity.symbol for entity in self._entities if entity.is_compiled]
        self._index = {_key(entity): index for index, entity in enumerate(self._entities)}
        self._always = [index for index, entity in enumerate(self._entities) if _is_root(entity)]
        self._references: dict[tuple[int, Skip | None], list[int]] = {}
        self._aliased = {
            reference
            for entity in self._entities
            if entity.start.startswith("@") and _INDIRECT.match(entity.text, len(entity.start))
            for reference in self._scan(entity.text)
        }

    def has_inline_asm(self, function: str) -> bool:
        index = self._index.get(f"@{function}")
        return index is not None and " asm " in self._entities[index].text

    def whole(self, live: Collection[str], skip: Skip) -> bytes:
        """Everything stays, but only the live functions are selected."""
        return self._render(range(len(self._entities)), set(live), skip)

    def slice(self, live: Collection[str], skip: Skip) -> bytes:
        """Only the live functions and what they refer to."""
        chosen = set(live)
        pending = [
            *self._always,
            *(self._index[name] for symbol in chosen if (name := f"@{symbol}") in self._index),
        ]
        needed = set(pending)
        while pending:
            index = pending.pop()
            key = (index, self._skip_of(index, chosen, skip))
            if key not in self._references:
                self._references[key] = self._scan(
                    _text_of(self._entities[index], key[1]), self._entities[index]
                )
            fresh = set(self._references[key]) - needed
            needed |= fresh
            pending += fresh
        return self._render(sorted(needed), chosen, skip)

    def _skip_of(self, index: int, live: set[str], skip: Skip) -> Skip | None:
        entity = self._entities[index]
        if not entity.is_definition or entity.symbol in live:
            return None
        if (
            skip in (Skip.DECLARATION, Skip.UNCOMPILED) and index in self._aliased
        ):  # an alias or ifunc needs a definition
            return Skip.STUB
        return skip

    def _render(self, indexes: Collection[int], live: set[str], skip: Skip) -> bytes:
        text = "\n".join(
            [_text_of(self._entities[index], self._skip_of(index, live, skip)) for index in indexes]
        )
        if skip in (Skip.STUB, Skip.DECLARATION):
            text = _BLOCK_ADDRESS.sub(
                lambda match: match[0] if display_name(match[1]) in live else "null", text
            )
        return f"{text}\n".encode("latin-1")

    def _scan(self, text: str, owner: Entity | None = None) -> list[int]:
        keys = {token[0] + display_name(token[1:]) for token in set(identifiers(text, "@%$!#"))}
        if owner and "comdat" in text:  # without a name, it means the owner's
            keys.add("$" + _key(owner)[1:])
        return [self._index[key] for key in keys if key in self._index]


def _key(entity: Entity) -> str:
    if entity.start in ("define", "declare"):
        return f"@{entity.symbol}"
    if entity.start == "attributes":
        return "".join(identifiers(entity.text, "#")[:1])
    return entity.start[0] + display_name(entity.start[1:])


def _is_root(entity: Entity) -> bool:
    is_named_metadata = entity.start.startswith("!") and not entity.start[1:].isdigit()
    is_numbered_type = entity.start.startswith("%") and entity.start[1:].isdigit()
    return is_named_metadata or is_numbered_type or entity.start in ("target", "module")


def _text_of(entity: Entity, skip: Skip | None) -> str:
    if skip is None:
        return entity.text
    if skip == Skip.DEAD_BODY:
        # The old entry block keeps its implicit number, because the new one has a name.
        return f"{entity.text[: entity.body_at]}{{\niselwatch.skip:\n  unreachable\n{entity.body[1:]}"
    header = entity.header
    if skip == Skip.STUB:
        # Naked, so that its arguments are not lowered; bare, so that its CPU and features cannot fail.
        return replace(header, attributes="naked", rest="").spelt("define") + " {\n  unreachable\n}"
    if skip == Skip.UNCOMPILED:
        elsewhere = replace(header, linkage="available_externally", rest=_COMDAT.sub("", header.rest))
        return f"{elsewhere.spelt('define')} {entity.body}"
    stays_local = header.linkage in ("private", "internal") and not header.qualifiers.startswith("dso_local")
    return replace(header, linkage="dso_local" if stays_local else "", rest="").spelt("declare")
