"""Matching the results of two different corpora: modules by their path, and functions by their name."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, zip_longest
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, delete, select

from iselwatch_services.comparisons.models import Comparison
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import UNLISTED
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.results import results_of
from iselwatch_services.store.bulk import copy_rows
from iselwatch_services.store.schema import corpus_modules, counterparts, functions, results, shards
from iselwatch_services.targets import Target, telling_words

T = TypeVar("T")


class _Result(NamedTuple):
    # As in `counterparts`.
    id: int
    ordinal: int
    module_id: int
    path: str
    target: str

    position: int
    name: str | None
    demangled: str | None
    outcome: str
    size: int | None
    fails: bool


_Units = dict[str, list[_Result]]  # of one module, by target
_STORED = 5


def match_counterparts(conn: Connection, comparison: Comparison) -> None:
    """Once both runs are finished; and again after a retry, which gives them other shards."""
    before, after = _results(conn, comparison.base), _results(conn, comparison.head)
    is_by_module = comparison.base.by_module and comparison.head.by_module
    rows: list[tuple[Any, ...]] = []
    past_the_last = comparison.head.corpus.module_count
    for old_path, new_path in _modules(_paths(conn, comparison.base), _paths(conn, comparison.head)):
        units = before.get(old_path or "", {}), after.get(new_path or "", {})
        for old, new in _functions_of(*units, is_by_module=is_by_module):
            sides = [each[:_STORED] if each else (None,) * _STORED for each in (new, old)]
            position = new.position if old and new else past_the_last
            rows.append((comparison.id, position, len(rows), *sides[0], *sides[1]))
    conn.execute(delete(counterparts).where(counterparts.c.comparison_id == comparison.id))
    copy_rows(conn, counterparts, rows)


def _paths(conn: Connection, run: Run) -> Sequence[str]:
    ours = select(corpus_modules.c.path).where(corpus_modules.c.corpus_id == run.corpus.id)
    return conn.scalars(ours.order_by(corpus_modules.c.position)).all()


def _results(conn: Connection, run: Run) -> dict[str, _Units]:
    query = (
        select(shards.c.id, results.c.ordinal, shards.c.module_id, corpus_modules.c.path, shards.c.target)
        .add_columns(corpus_modules.c.position, *functions.c["name", "demangled"], results.c.outcome)
        .add_columns(functions.c.ir_instructions, results.c.signature.is_not(None))
        .select_from(results_of(run))
        .order_by(corpus_modules.c.position, shards.c.target, results.c.ordinal)
    )
    found: defaultdict[str, _Units] = defaultdict(dict)
    for (path, target), unit in groupby(
        map(_Result._make, conn.execute(query)), lambda r: (r.path, r.target)
    ):
        found[path][target] = list(unit)
    return found


def _modules(before: Sequence[str], after: Sequence[str]) -> Iterator[tuple[str | None, str | None]]:
    """By path; but for .ll or .bc; but for the folder that holds all; by its end; as the only ones."""
    shared = {
        path: posixpath.commonprefix(list(paths)).rfind("/") + 1
        for paths in (before, after)
        for path in paths
    }

    def stem(path: str) -> str:
        return posixpath.splitext(path)[0]

    def shortest_end(path: str) -> str:
        parts = path.split("/")
        return next(end for count in range(len(parts)) if (end := "/".join(parts[-1 - count :])) in shared)

    keys: list[Callable[[str], Hashable]] = [str, stem]
    if not set(map(stem, before)) & set(map(stem, after)):
        keys.append(lambda path: stem(path[shared[path] :]))
    keys.append(shortest_end)
    if len(before) == len(after) == 1:
        keys.append(bool)
    return _matched(before, after, keys)


def _functions_of(
    before: _Units, after: _Units, *, is_by_module: bool
) -> Iterator[tuple[_Result | None, _Result | None]]:
    keys: list[Callable[[str], Hashable]] = [str, _however_spelt, *[bool] * is_by_module]
    for old_target, new_target in _matched(list(before), list(after), keys):
        old, new = before.get(old_target or "", []), after.get(new_target or "", [])
        if (
            old
            and new
            and old[0].ordinal == UNLISTED
            and old[0].outcome in (Outcome.PARSE_ERROR, Outcome.LOST)
        ):
            yield from ((old[0], each) for each in new)
        elif old and new and new[0].ordinal == UNLISTED and old[0].ordinal != UNLISTED:
            yield old[0], new[0]  # the module fails as a whole
            yield from ((each, None) for each in old[1:])
        else:
            yield from _by_name(old, new)


def _however_spelt(spec: str) -> Hashable:
    target = Target.of(spec)
    return replace(target, triple="-".join(telling_words(target.triple)))


def _by_name(before: list[_Result], after: list[_Result]) -> Iterator[tuple[_Result | None, _Result | None]]:
    """Each rustc gives symbols other hashes, and only those tell a generic's instances apart."""
    keys: list[Callable[[_Result], Hashable]] = [
        lambda each: each.name or "",
        lambda each: each.demangled,
        lambda each: each.demangled and (each.demangled, each.size, each.fails),
        lambda each: each.demangled and (each.demangled, each.size),
    ]
    alike: defaultdict[Hashable, tuple[list[_Result], list[_Result]]] = defaultdict(lambda: ([], []))
    for old, new in _matched(before, after, keys):
        if (lone := None if old and new else old or new) and lone.demangled:
            alike[lone.demangled][lone is new].append(lone)
        else:
            yield old, new
    for sides in alike.values():  # failures first, so that each one more in head is a new failure
        yield from zip_longest(*(sorted(side, key=lambda r: (not r.fails, -(r.size or 0))) for side in sides))


def _matched(
    before: Sequence[T], after: Sequence[T], keys: Sequence[Callable[[T], Any]]
) -> Iterator[tuple[T | None, T | None]]:
    """By the first key that only one of each side has. What is left stands beside None."""
    for key in keys:
        groups: defaultdict[Any, tuple[list[T], list[T]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate((before, after)):
            for item in items:
                groups[key(item)][side].append(item)
        unique = {name for name, (old, new) in groups.items() if len(old) == len(new) == 1} - {None}
        yield from ((old[0], new[0]) for name, (old, new) in groups.items() if name in unique)
        before, after = ([item for item in items if key(item) not in unique] for items in (before, after))
    yield from ((None, item) for item in after)
    yield from ((item, None) for item in before)
