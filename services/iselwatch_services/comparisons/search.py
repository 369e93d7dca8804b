"""Finding the pairs of a comparison that fit a query, in order and a page at a time."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any, Literal

from pydantic import Field, field_validator
from sqlalchemy import ColumnElement, Connection, func, select

from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.checks.check import SIDES
from iselwatch_services.comparisons.copies import Copies
from iselwatch_services.comparisons.differences import difference_of
from iselwatch_services.comparisons.models import Comparison
from iselwatch_services.comparisons.pairs import OTHER_CODE, OTHER_SELECTION, Pairs, base, head, with_opcodes
from iselwatch_services.comparisons.verdict import Change
from iselwatch_services.errors import InputError
from iselwatch_services.paging import Paging, Phrase, decode_cursor
from iselwatch_services.results.outcomes import Stage
from iselwatch_services.runs.names import function_filter, module_filter
from iselwatch_services.runs.results import after_cursor, cursor_of, of_function, search
from iselwatch_services.store.database import AnyRow, AnySelect
from iselwatch_services.store.schema import check_results, corpus_modules, differences, functions, jobs

SORTS = ["bytes", "instructions", *(check.name for check in CHECKS if check.has_figures)]
_Cursor = tuple[int, int, int]
"""A module's position, a target's number and an ordinal; in a sorted list, 0, 0 and the number of a row."""
_PLACE = tuple(differences.c["position", "target", "ordinal"])


class PairQuery(Paging):
    change: Change | None = Field(None, description="By default, everything but `unchanged`.")
    target: Phrase | None = None
    module: Phrase | None = None
    function: Phrase | None = Field(None, description="A symbol, a demangled name, or a glob.")
    signature: Phrase | None = Field(None, description="On either side.")
    stage: Stage | None = Field(None, description="Only failures, fixes and standing failures of this stage.")
    differs: Literal["selection", "code"] | None = Field(None, description="Only where this differs.")
    group: Phrase | None = Field(None, description="Only changed functions of this group.")
    sort: str | None = Field(
        None, description="What grew most comes first.", json_schema_extra={"enum": [*SORTS]}
    )
    diff: bool = Field(
        False, description="Add the diff of the selection, or if that is the same, of the code."
    )
    code_diff: bool = Field(False, description="Add the diff of the finished code.")
    fold: bool = Field(False, description="Leave out the further copies of an inline function.")

    @field_validator("signature", "group", "sort")
    @classmethod
    def _in_either_case(cls, word: str | None) -> str | None:
        return word and word.strip().lower()

    @field_validator("sort")
    @classmethod
    def _has_figures(cls, name: str | None) -> str | None:
        if name not in (None, *SORTS):
            raise ValueError(f"must be one of {', '.join(SORTS)}")
        return name


class Search:
    """The index picks a page's pairs. It lacks the unchanged ones, and a comparison of 0.1.0 has none."""

    def __init__(self, conn: Connection, comparison: Comparison, query: PairQuery) -> None:
        self._conn, self._comparison, self._query = conn, comparison, query
        self.pairs = Pairs(comparison)
        self._corpora = [comparison.base.corpus.id, comparison.head.corpus.id]
        self._is_indexed = comparison.is_indexed and query.change != Change.UNCHANGED
        self._folds = query.fold and query.module is None
        self._named = None
        if query.function is not None:
            self._named = function_filter(conn, self._corpora, query.function, query.module)

    def find(self) -> Iterator[tuple[_Cursor, AnyRow, int]]:
        """Enough pairs for a page, each with the number of its copies."""
        query = self._query
        cursor, missing, size = query.cursor, query.limit + 1, query.limit + 1
        fetch = self._by_growth if query.sort else self._in_order
        if self._is_indexed:
            yield from ((place, row, row.modules) for place, row in fetch(cursor, size))
            return
        while missing > 0:
            rows = fetch(cursor, size)
            copies = Copies(self._conn, self.pairs.select(), {row.odr for _, row in rows} - {None})
            for place, row in rows:
                if not (self._folds and copies.is_repeat(row)):
                    missing -= 1
                    yield place, row, copies.modules(row)
            if len(rows) < size:
                break
            cursor, size = ".".join(map(str, rows[-1][0])), min(4 * size, 2000)

    def narrowed(self, path: ColumnElement[str], target: ColumnElement[str]) -> Iterator[ColumnElement[bool]]:
        if self._query.target:
            yield target == self._comparison.target_spec(self._query.target)
        if self._query.module is not None:
            yield module_filter(self._conn, self._corpora, self._query.module, path)
        if self._named is not None:
            yield self._named

    def _in_order(self, cursor: str | None, size: int) -> list[tuple[_Cursor, AnyRow]]:
        query, run, order = self._query, self._comparison.head, self.pairs.order
        if self._is_indexed:
            places = self._indexed().where(after_cursor(run, _PLACE, cursor)).order_by(*_PLACE)
            pairs = Pairs(self._comparison, places.limit(size))
            rows = list(self._conn.execute(_with_copies(pairs).order_by(*pairs.order)))
        else:
            is_dense = query.change in (None, Change.CHANGED, Change.UNCHANGED)
            is_rare = not is_dense or bool(query.signature or query.stage or query.function)
            rows = search(
                self._conn,
                run,
                self._scanned(),
                order,
                size,
                cursor=cursor,
                is_rare=is_rare,
                keep=self._keeps,
            )
        return [(cursor_of(run, row), row) for row in rows]

    def _by_growth(self, cursor: str | None, size: int) -> list[tuple[_Cursor, AnyRow]]:
        """A cursor counts rows here."""
        first = decode_cursor(cursor, 3)[2] + 1 if cursor else 0
        if self._is_indexed:
            growths: list[ColumnElement[Any]] = list(differences.c["bytes", "instructions"])
            places = self._sorted(self._indexed(), growths, corpus_modules.c.module_id, *_PLACE)
            pairs = Pairs(self._comparison, places.offset(first).limit(size))
            wanted, skipped = _with_copies(pairs), 0
        else:
            pairs, wanted, skipped = self.pairs, self._scanned(), first
        growths = [head.c[each] - base.c[each] for each in ("bytes", "instructions")]
        ordered = self._sorted(wanted, growths, pairs.shards.c.module_id, *pairs.order)
        with closing(self._conn.execute(ordered.execution_options(yield_per=500))) as found:
            rows = islice(filter(self._keeps, found), skipped, skipped + size)
            return [((0, 0, number), row) for number, row in enumerate(rows, first)]

    def _sorted(
        self,
        wanted: AnySelect,
        growths: list[ColumnElement[Any]],
        module_id: ColumnElement[int],
        *order: ColumnElement[Any],
    ) -> AnySelect:
        """`growths` are of bytes and of instructions; `order` is by position, target and ordinal."""
        name, counts = self._query.sort, self._comparison.counts
        for check in (check for check in CHECKS if check.name == name):
            its_jobs = (self._comparison.owner.jobs, jobs.c.kind == check.job.name)
            if (
                counts
                and counts.changed
                and not self._conn.scalar(select(select(jobs.c.id).where(*its_jobs).exists()))
            ):
                raise InputError(f"comparison {self._comparison.id} has no {name}; compare with --{name}")
            before, after = (check_results.c.finding[side].as_float() for side in SIDES)
            place = check_results.c["module_id", "target", "ordinal"]
            figures = select(*place, func.max(after - before).label("growth")).join(jobs).where(*its_jobs)
            of = figures.group_by(*place).subquery().c
            its_own = (of.module_id == module_id) & (of.target == order[1]) & (of.ordinal == order[2])
            wanted, growths = wanted.outerjoin(of.growth.table, its_own), [of.growth, *growths]
        growths = growths[::-1] if name == "instructions" else growths
        return wanted.order_by(*(each.desc().nulls_last() for each in growths), *order)

    def _indexed(self) -> AnySelect:
        """The places of the pairs that fit."""
        query, its, module = self._query, differences.c, corpus_modules.c
        is_its_module = (module.corpus_id == self._comparison.head.corpus.id) & (
            module.position == its.position
        )
        asked = {name: getattr(query, name) for name in ("change", "stage", "group")}
        conditions = [its[name] == value for name, value in asked.items() if value is not None]
        if query.signature is not None:
            conditions.append(
                (its.base_signature == query.signature) | (its.head_signature == query.signature)
            )
        if self._folds:
            conditions.append(~its.is_repeat)
        if query.differs:
            conditions.append(its[f"other_{query.differs}"])
        joined = differences.outerjoin(corpus_modules, is_its_module)
        return (
            select(*_PLACE, its.modules)
            .select_from(joined.outerjoin(functions, of_function(functions, corpus_modules, differences)))
            .where(
                its.comparison_id == self._comparison.id, *conditions, *self.narrowed(module.path, its.target)
            )
        )

    def _scanned(self) -> AnySelect:
        """The pairs that may fit; `_keeps` has the last word."""
        query, pairs, paired = self._query, self.pairs, self.pairs.shards.c
        conditions = [*self.narrowed(paired.path, paired.target)]
        conditions.append(pairs.unchanged if query.change == Change.UNCHANGED else ~pairs.unchanged)
        if query.differs:
            conditions.append(OTHER_CODE if query.differs == "code" else OTHER_SELECTION)
        # This only rules out whole shards early. IS TRUE keeps PostgreSQL from making a slow join of it.
        if self._named is not None:
            having = select(functions.c.module_id).where(self._named).correlate(None)
            conditions.append(paired.module_id.in_(having).is_(True))
        return with_opcodes(pairs.select()).where(*conditions)

    def _keeps(self, row: AnyRow) -> bool:
        query, its = self._query, difference_of(row, self._comparison)
        return (
            query.change in (None, its.change)
            and query.signature in (None, its.base_signature, its.head_signature)
            and query.stage in (None, its.stage)
            and query.group in (None, its.group)
        )


def _with_copies(picked: Pairs) -> AnySelect:
    return with_opcodes(picked.select()).add_columns(picked.shards.c.modules)
