"""Modules in which only some functions are selected."""

import re
from collections.abc import Collection, Set
from dataclasses import replace
from enum import Enum, auto

from iselwatch_workers.ir.lexer import NAME, identifiers
from iselwatch_workers.ir.names import display_name
from iselwatch_workers.ir.text import Entity, split_entities

_BLOCK_ADDRESS = re.compile(rf"blockaddress\s*\(\s*@({NAME})\s*,\s*%{NAME}\s*\)", re.ASCII)
_INDIRECT = re.compile(r'[^"]*?\b(?:alias|ifunc)\s')
_VARIABLE = re.compile(r"\s*=(?!\s*extern)[\w\s()]*?\b(global|constant)\b")
# It has some code, so that no two functions share an address.
_IDLE = "{\niselwatch.skip:\n  br label %iselwatch.idle\niselwatch.idle:\n  br label %iselwatch.idle\n"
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
        self._references: dict[tuple[int, Skip | None], set[int]] = {}
        self._aliased = {
            reference
            for entity in self._entities
            if entity.start.startswith("@") and _INDIRECT.match(entity.text, len(entity.start))
            for reference in self._scan(entity.text)
        }

    @property
    def sizes(self) -> list[int]:
        """Each function's instructions."""
        return [entity.instruction_count for entity in self._entities if entity.is_compiled]

    def has_inline_asm(self, function: str) -> bool:
        index = self._index.get(f"@{function}")
        return index is not None and " asm " in self._entities[index].text

    def reachable(self, functions: Collection[str], left_out: Collection[str] = ()) -> list[str]:
        """These, and the functions of the module that they may come to call."""
        compiled = self._indexes(self.functions) - self._indexes(left_out)
        reached = self._closure(self._indexes(functions), compiled, Skip.DECLARATION)
        return [self._entities[index].symbol for index in reached if index in compiled]

    def whole(self, live: Collection[str], skip: Skip) -> bytes:
        """Everything stays, but only the live functions are selected."""
        return self._render(range(len(self._entities)), self._indexes(live), skip)

    def slice(self, live: Collection[str], skip: Skip) -> bytes:
        """Only the live functions and what they refer to."""
        chosen = self._indexes(live)
        return self._render(self._closure(chosen, chosen, skip), chosen, skip)

    def slice_for_merging(self, live: Collection[str], *, constants: bool) -> bytes:
        """GlobalMerge joins the variables that any function uses together, so those keep dead bodies."""
        chosen, variables = self._indexes(live), self._variables(constants)
        if not any(variables.intersection(self._refers(index, None)) for index in chosen):
            return self.slice(live, Skip.STUB)
        users = {
            index
            for index, entity in enumerate(self._entities)
            if entity.is_definition and len(variables.intersection(self._refers(index, None))) > 1
        }
        roots = chosen | users | self._indexes(("llvm.used", "llvm.compiler.used"))
        return self._render(self._closure(roots, chosen, Skip.STUB, users), chosen, Skip.STUB, users)

    def _variables(self, constants: bool) -> set[int]:
        kinds = ("global", "constant") if constants else ("global",)
        return {
            index
            for index, entity in enumerate(self._entities)
            if entity.start[0] == "@"
            and (kind := _VARIABLE.match(entity.text, len(entity.start)))
            and kind[1] in kinds
        }

    def _indexes(self, names: Collection[str]) -> set[int]:
        return {self._index[key] for name in names if (key := f"@{name}") in self._index}

    def _closure(
        self, roots: Set[int], live: Set[int], skip: Skip, dead: Set[int] = frozenset()
    ) -> list[int]:
        needed = {*self._always, *roots}
        pending = list(needed)
        while pending:
            index = pending.pop()
            fresh = self._refers(index, None if index in dead else self._skip_of(index, live, skip)) - needed
            needed |= fresh
            pending += fresh
        return sorted(needed)

    def _refers(self, index: int, skip: Skip | None) -> set[int]:
        if (index, skip) not in self._references:
            entity = self._entities[index]
            self._references[index, skip] = set(self._scan(_text_of(entity, skip), entity))
        return self._references[index, skip]

    def _skip_of(self, index: int, live: Set[int], skip: Skip) -> Skip | None:
        if not self._entities[index].is_definition or index in live:
            return None
        needs_definition = index in self._aliased  # by an alias or an ifunc
        return Skip.STUB if needs_definition and skip in (Skip.DECLARATION, Skip.UNCOMPILED) else skip

    def _render(
        self, indexes: Collection[int], live: Set[int], skip: Skip, dead: Set[int] = frozenset()
    ) -> bytes:
        ways = (self._skip_of(index, live, Skip.DEAD_BODY if index in dead else skip) for index in indexes)
        text = "\n".join(map(_text_of, map(self._entities.__getitem__, indexes), ways))
        if skip in (Skip.STUB, Skip.DECLARATION):
            text = _BLOCK_ADDRESS.sub(
                lambda match: match[0] if self._index.get(f"@{display_name(match[1])}") in live else "null",
                text,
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
        return f"{entity.text[: entity.body_at]}{_IDLE}{entity.body[1:]}"
    header = entity.header
    if skip == Skip.STUB:
        # Naked, so that its arguments are not lowered; bare, so that its CPU and features cannot fail.
        return replace(header, attributes="naked", rest="").spelt("define") + f" {_IDLE}}}"
    if skip == Skip.UNCOMPILED:
        elsewhere = replace(header, linkage="available_externally", rest=_COMDAT.sub("", header.rest))
        return f"{elsewhere.spelt('define')} {entity.body}"
    stays_local = header.linkage in ("private", "internal") and not header.qualifiers.startswith("dso_local")
    return replace(header, linkage="dso_local" if stays_local else "", rest="").spelt("declare")
