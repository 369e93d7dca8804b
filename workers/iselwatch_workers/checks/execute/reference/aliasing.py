"""Promises about which memory is touched: noalias, memory(...), and the metadata of alias analysis.

Code generators reorder accesses on the strength of these, so an input that breaks one proves nothing.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.types import Type
from iselwatch_engine.ir.values import Attributes
from iselwatch_workers.checks.execute.reference.interface import Undefined
from iselwatch_workers.checks.execute.reference.memory import AddressSpace, Bytes, Watcher
from iselwatch_workers.checks.execute.reference.source import Source
from iselwatch_workers.checks.execute.reference.values import Pointer, Value

_EFFECT = re.compile(r"(?:(\w+): )?(\w+)")
_ACCESSES = {"none": "", "read": "r", "write": "w", "readwrite": "rw"}
_PARAMETER_ACCESSES = {"readnone": "", "readonly": "r", "writeonly": "w"}


def effects(attributes: Attributes) -> dict[str, str]:
    """The accesses that `memory(...)` permits, by location; "" stands for those that it does not name."""
    found = _EFFECT.findall(str(attributes.get("memory", "readwrite")))
    return {"": "", **{location: _ACCESSES[access] for location, access in found}}


def exclusive(tag: object) -> Watcher:
    """Bytes that are written must be reached either only through the tagged pointer or never."""
    read: list[dict[Bytes, set[int]]] = [{}, {}]
    written: list[dict[Bytes, set[int]]] = [{}, {}]

    def watch(pointer: Pointer, size: int, writes: bool) -> None:
        allocation, side = pointer.allocation, tag in pointer.tags
        store, at = allocation.store, allocation.start + pointer.offset
        span = range(at, at + size)
        for others in (written, read) if writes else (written,):
            if store in others[not side] and not others[not side][store].isdisjoint(span):
                raise Undefined("an access that breaks noalias")
        (written if writes else read)[side].setdefault(store, set()).update(span)

    return watch


def tagged(space: AddressSpace, value: Value, tag: object) -> Value:
    value = space.resolve(value)
    return Pointer(value.allocation, value.offset, (*value.tags, tag)) if type(value) is Pointer else value


def _limited(tag: object, permitted: str) -> Watcher:
    def watch(pointer: Pointer, size: int, writes: bool) -> None:
        if "rw"[writes] not in permitted and tag in pointer.tags:
            raise Undefined("an access that a parameter's attributes rule out")

    return watch


class Contract:
    """What a function, or one call, promises about the memory that is touched while it runs."""

    def __init__(
        self, attributes: Attributes, parameters: Sequence[Attributes], types: Sequence[Type]
    ) -> None:
        permitted = effects(attributes)
        self._other, self._arguments = permitted[""], permitted.get("argmem", permitted[""])
        self._restricts = (self._other, self._arguments) != ("rw", "rw")
        self._pointers: list[tuple[int, bool, str]] = []
        for index, (each, type_) in enumerate(zip(parameters, types, strict=True)):
            access = next((_PARAMETER_ACCESSES[word] for word in each if word in _PARAMETER_ACCESSES), "rw")
            matters = "noalias" in each or access != "rw" or self._other != self._arguments
            if isinstance(type_, ty.PointerType) and "byval" not in each and matters:
                self._pointers.append((index, "noalias" in each, access))
        self.is_empty = not (self._restricts or self._pointers)

    def begin(self, space: AddressSpace, arguments: list[Value]) -> list[Watcher]:
        """Tag the arguments, and give the watchers that hold the call to its promises."""
        watchers, tags, earlier = [], set(), space.allocas
        for index, noalias, access in self._pointers:
            tag = object()
            tags.add(tag)
            arguments[index] = tagged(space, arguments[index], tag)
            watchers += [exclusive(tag)] * noalias + [_limited(tag, access)] * (access != "rw")

        def watch(pointer: Pointer, size: int, writes: bool) -> None:
            permitted = self._other if tags.isdisjoint(pointer.tags) else self._arguments
            allocation = pointer.allocation
            if "rw"[writes] not in permitted and allocation.born <= earlier and allocation.writable:
                raise Undefined("an access that memory(...) rules out")

        return watchers + [watch] * self._restricts


@dataclass(frozen=True, eq=False)
class Claim:
    """What an access's metadata says about the accesses that it cannot meet."""

    path: Mapping[str, int]  # of !tbaa: the types from the base type inwards, with the offset in each
    scopes: frozenset[str]
    not_in: frozenset[str]
    invariant: bool

    def excludes(self, other: Claim) -> bool:
        if self.invariant or other.invariant or self.scopes & other.not_in or other.scopes & self.not_in:
            return True
        return bool(self.path and other.path) and not (self._reaches(other) or other._reaches(self))

    def _reaches(self, other: Claim) -> bool:
        base, offset = next(iter(other.path.items()))
        return self.path.get(base) == offset


NO_CLAIM = Claim({}, frozenset(), frozenset(), False)


def claim_of(attachments: Mapping[str, str], source: Source) -> Claim | None:
    path: dict[str, int] = {}
    tag = source.node(attachments["tbaa"]) if "tbaa" in attachments else []
    if len(tag) >= 3:
        node, offset = tag[0], int(tag[2])
        while node not in path:
            path[node] = offset
            fields = source.node(node)
            if not fields or not fields[0].startswith('!"'):  # the newer format: only equal tags meet
                break
            members = list(zip(fields[1::2], map(int, [*fields[2::2], "0"]), strict=False))
            node, start = next((each for each in reversed(members) if each[1] <= offset), (node, 0))
            offset -= start
    scopes, not_in = (
        frozenset(source.node(attachments[kind]) if kind in attachments else ())
        for kind in ("alias.scope", "noalias")
    )
    invariant = "invariant.load" in attachments or tag[3:] == ["1"]
    return Claim(path, scopes, not_in, invariant) if path or scopes or not_in or invariant else None


class Claims:
    """The claims under which each byte was touched in one run."""

    def __init__(self) -> None:
        self._bytes: dict[Bytes, dict[int, set[tuple[Claim, bool]]]] = {}

    def note(self, claim: Claim, store: Bytes, at: int, size: int, writes: bool) -> None:
        touched, entry = self._bytes.setdefault(store, {}), (claim, writes)
        for index in range(at, at + size):
            earlier = touched.setdefault(index, set())
            if entry not in earlier:
                if any((writes or wrote) and claim.excludes(other) for other, wrote in earlier):
                    raise Undefined("an access that its aliasing metadata rules out")
                earlier.add(entry)

    def forget(self, store: Bytes) -> None:
        self._bytes.pop(store, None)
