"""The lines of `changes`: a comparison's pairs, filtered, sorted and in pages."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from typing import Any, Literal

from pydantic import Field, field_validator
from sqlalchemy import ColumnElement, Connection, func, select

from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.checks.check import SIDES
from iselwatch_services.checks.execute.findings import Execution, ExecutionOutcome
from iselwatch_services.comparisons import one_sided, unpaired
from iselwatch_services.comparisons.copies import Copies
from iselwatch_services.comparisons.diffs import code_diff_of, diff_of
from iselwatch_services.comparisons.groups import group_of
from iselwatch_services.comparisons.models import Comparison, Pair
from iselwatch_services.comparisons.pairs import (
    OTHER_CODE,
    OTHER_SELECTION,
    Pairs,
    base,
    change_of,
    counted_as,
    head,
    new_symbols,
    with_opcodes,
)
from iselwatch_services.comparisons.verdict import FAILING, Change, Gap
from iselwatch_services.errors import InputError
from iselwatch_services.paging import Page, Paging, Phrase, decode_cursor, page_of
from iselwatch_services.results.functions import names_in
from iselwatch_services.results.outcomes import Outcome, Stage, stage_of
from iselwatch_services.runs.names import function_filter, module_filter
from iselwatch_services.runs.results import cursor_of, search
from iselwatch_services.signatures.ownership import load_ownership
from iselwatch_services.store.database import AnyRow, AnySelect
from iselwatch_services.store.schema import (
    check_results,
    functions,
    jobs,
    results,
    signatures,
)

SORTS = ["bytes", "instructions", *(check.name for check in CHECKS if check.has_figures)]
_NOT_EXECUTED = Execution(
    outcome=ExecutionOutcome.NOT_EXECUTED, reason="it was not asked for, or no worker did it"
).model_dump(mode="json")
_Cursor = tuple[int, int, int]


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


class Changes:
    def __init__(self, conn: Connection, comparison: Comparison, query: PairQuery) -> None:
        self._conn, self._comparison, self._query = conn, comparison, query
        self._pairs = Pairs(comparison)
        self._corpora = [comparison.base.corpus.id, comparison.head.corpus.id]
        self._owned = load_ownership(conn)
        self._named = None
        if query.function is not None:
            self._named = function_filter(conn, self._corpora, query.function, query.module)

    def page(self) -> Page[Pair]:
        """Functions that only one of the runs has come last."""
        query, past_the_last = self._query, self._comparison.head.corpus.module_count
        position, _, number = decode_cursor(query.cursor or "0.0.-1", 3)
        found = [] if position == past_the_last else list(self._search(number))
        findings = self._findings({row.module_id for _, row, _ in found})
        entries = [
            (cursor, partial(self._pair, row, modules, findings[row.module_id, row.target, row.ordinal]))
            for cursor, row, modules in found
        ]
        is_wanted = query.change in (None, Change.NOT_COMPARED) and not (query.group or query.differs)
        if (room := query.limit + 1 - len(entries)) > 0 and is_wanted:
            after = number if position == past_the_last else -1
            entries += [
                ((past_the_last, 0, row.number), partial(one_sided.as_pair, self._comparison, row))
                for row in self._lone(after, room)
            ]
        return page_of(entries, query.limit, lambda entry: self._owning(entry[1]()), lambda entry: entry[0])

    def _search(self, last: int) -> Iterator[tuple[_Cursor, AnyRow, int]]:
        """Enough pairs for a page, each with the number of its copies."""
        query, pairs, run = self._query, self._pairs, self._comparison.head
        wanted = with_opcodes(pairs.select()).where(*self._conditions())
        is_rare = self._wants_failures() or query.function is not None
        cursor, missing, size = query.cursor, query.limit + 1, query.limit + 1
        with ExitStack() as stack:
            if query.sort:  # a cursor then counts rows, since there is no index to start from
                ordered = self._sorted(wanted, query.sort).execution_options(yield_per=500)
                kept = filter(self._keeps, stack.enter_context(closing(self._conn.execute(ordered))))
                numbered = islice(enumerate(kept), last + 1, None)
            while missing > 0:
                if query.sort:
                    rows = [((0, 0, number), row) for number, row in islice(numbered, size)]
                else:
                    found = search(
                        self._conn,
                        run,
                        wanted,
                        pairs.order,
                        size,
                        cursor=cursor,
                        is_rare=is_rare,
                        keep=self._keeps,
                    )
                    rows = [(cursor_of(run, row), row) for row in found]
                copies = Copies(self._conn, pairs.select(), {row.odr for _, row in rows} - {None})
                for place, row in rows:
                    if not (query.fold and query.module is None and copies.is_repeat(row)):
                        missing -= 1
                        yield place, row, copies.modules(row)
                if len(rows) < size:
                    break
                cursor = ".".join(map(str, rows[-1][0]))

    def _sorted(self, wanted: AnySelect, name: str) -> AnySelect:
        growths: list[ColumnElement[Any]] = [
            head.c[each] - base.c[each] for each in ("bytes", "instructions")
        ]
        for check in (check for check in CHECKS if check.name == name):
            its_jobs = (self._comparison.owner.jobs, jobs.c.kind == check.job.name)
            if (
                not self._conn.scalar(select(select(jobs.c.id).where(*its_jobs).exists()))
                and self._has_changed()
            ):
                raise InputError(f"comparison {self._comparison.id} has no {name}; compare with --{name}")
            before, after = (check_results.c.finding[side].as_float() for side in SIDES)
            place = check_results.c["module_id", "target", "ordinal"]
            figures = select(*place, func.max(after - before).label("growth")).join(jobs).where(*its_jobs)
            of = figures.group_by(*place).subquery().c
            paired = self._pairs.shards.c
            its_own = (of.module_id == paired.module_id) & (of.target == paired.target)
            wanted = wanted.outerjoin(of.growth.table, its_own & (of.ordinal == head.c.ordinal))
            growths.insert(0, of.growth)
        growths = growths[::-1] if name == "instructions" else growths
        return wanted.order_by(*(each.desc().nulls_last() for each in growths), *self._pairs.order)

    def _has_changed(self) -> bool:
        return bool(self._comparison.counts and self._comparison.counts.changed)

    def _wants_failures(self) -> bool:
        query = self._query
        is_dense = query.change in (None, Change.CHANGED, Change.UNCHANGED)
        return not is_dense or query.signature is not None or query.stage is not None

    def _keeps(self, row: AnyRow) -> bool:
        query = self._query
        return (
            query.change in (None, counted_as(change_of(row)))
            and query.signature in (None, row.base_signature, row.head_signature)
            and query.stage in (None, _stage(row))
            and (query.group is None or query.group == self._group(row))
        )

    def _narrowed(
        self, path: ColumnElement[str], target: ColumnElement[str]
    ) -> Iterator[ColumnElement[bool]]:
        if self._query.target:
            yield target == self._comparison.target_spec(self._query.target)
        if self._query.module is not None:
            yield module_filter(self._conn, self._corpora, self._query.module, path)
        if self._named is not None:
            yield self._named

    def _lone(self, after: int, limit: int) -> Sequence[AnyRow]:
        query, by_name = self._query, self._comparison.by_name
        place = (one_sided.PATH, one_sided.TARGET) if by_name else (unpaired.PATH, unpaired.TARGET)
        conditions = list(self._narrowed(*place))
        if query.stage:
            conditions.append(
                results.c.signature.in_(select(signatures.c.signature).filter_by(stage=query.stage))
            )
        conditions += [results.c.signature == query.signature] * (query.signature is not None)
        find = one_sided.find_one_sided if by_name else unpaired.find_unpaired
        return find(self._conn, self._comparison, conditions, after, limit)

    def _conditions(self) -> Iterator[ColumnElement[bool]]:
        query, pairs, paired = self._query, self._pairs, self._pairs.shards.c
        yield from self._narrowed(paired.path, paired.target)
        yield pairs.unchanged if query.change == Change.UNCHANGED else ~pairs.unchanged
        if query.differs:
            yield OTHER_CODE if query.differs == "code" else OTHER_SELECTION
        # These only rule out whole shards early. IS TRUE keeps PostgreSQL from making a slow join of one.
        if self._named is not None:
            having = select(functions.c.module_id).where(self._named).correlate(None)
            yield paired.module_id.in_(having).is_(True)
        if self._wants_failures():
            key = results.c.signature
            failing = select(results.c.shard_id).where(
                key == query.signature if query.signature else key.is_not(None)
            )
            checked = paired.module_id.in_(select(pairs.found.c.module_id).correlate(None))
            yield paired.id.in_(failing) | paired.base_id.in_(failing) | checked
            yield pairs.base_fails | pairs.head_fails | pairs.found.c.job_id.is_not(None)

    def _group(self, row: AnyRow) -> str | None:
        is_changed = change_of(row) == Change.CHANGED
        return group_of(row, self._comparison.renames_on(row.target)).name if is_changed else None

    def _pair(self, row: AnyRow, modules: int, findings: dict[str, Any]) -> Pair:
        conn, query, change = self._conn, self._query, change_of(row)
        sides = {
            f"{side}_{name}": getattr(row, f"{side}_{name}")
            for side in SIDES
            for name in ("signature", "instructions", "bytes")
        }
        return Pair(
            **names_in(row),
            modules=modules,
            target=self._comparison.head.target_name(row.target),
            change=counted_as(change),
            gap=change if isinstance(change, Gap) else None,
            stage=_stage(row),
            differs=[*["selection"] * row.other_selection, *["code"] * row.other_code],
            group=self._group(row),
            base_outcome=row.base_late or row.base_outcome or Outcome.OK,
            head_outcome=row.head_late or row.head_outcome,
            new_symbols=new_symbols(row) if self._pairs.are_finished else [],
            diff=diff_of(conn, row) if query.diff and (row.other_selection or row.other_code) else None,
            code_diff=code_diff_of(conn, row) if query.code_diff and row.other_code else None,
            flaky=row.flaky,
            **sides,
            **{"execution": _NOT_EXECUTED if row.other_code else None} | findings,
        )

    def _owning(self, pair: Pair) -> Pair:
        if about := self._owned.get(pair.head_signature or pair.base_signature or ""):
            pair.owner, pair.link, pair.muted = about.owner, about.link, about.mute_for(pair)
        return pair

    def _findings(self, module_ids: set[int]) -> defaultdict[tuple[int, str, int], dict[str, Any]]:
        """The fields that checks add to a line, by module, target and ordinal."""
        by_job = {check.job.name: check for check in CHECKS}
        query = select(check_results, jobs.c.kind).join(jobs).where(self._comparison.owner.jobs)
        found: defaultdict[tuple[int, str, int], dict[str, Any]] = defaultdict(dict)
        for row in self._conn.execute(
            query.where(check_results.c.module_id.in_(module_ids), jobs.c.kind.in_(by_job))
        ):
            check, fields = by_job[row.kind], found[row.module_id, row.target, row.ordinal]
            if check.has_figures:
                fields |= {f"{side}_{check.name}": row.finding[side] for side in SIDES}
            else:
                fields[check.line_key or check.name] = row.finding
        return found


def _stage(row: AnyRow) -> Stage | None:
    return (
        stage_of(row.head_late if row.head_signature else row.base_late)
        if change_of(row) in FAILING
        else None
    )
