"""The join of two runs: each function of one beside the same function of the other."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import Field
from sqlalchemy import CTE, ColumnElement, Connection, FromClause, Join, case, func, select, tuple_

from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.checks.check import SIDES
from iselwatch_services.checks.execute.findings import Execution, ExecutionOutcome
from iselwatch_services.comparisons import one_sided, unpaired
from iselwatch_services.comparisons.copies import Copies
from iselwatch_services.comparisons.diffs import code_diff_of, diff_of
from iselwatch_services.comparisons.models import Comparison, Pair
from iselwatch_services.comparisons.verdict import FAILING, Change, Gap, Side, classify
from iselwatch_services.paging import Page, Paging, Phrase, decode_cursor, page_of
from iselwatch_services.queue.jobs import Owner
from iselwatch_services.results.functions import names_in
from iselwatch_services.results.outcomes import OF_EXECUTION, Outcome, stage_of
from iselwatch_services.runs.names import function_filter, module_filter
from iselwatch_services.runs.results import cursor_of, of_function, of_result, search
from iselwatch_services.store.database import AnyRow, AnySelect
from iselwatch_services.store.schema import (
    check_results,
    corpus_modules,
    counterparts,
    failures,
    functions,
    jobs,
    listings,
    results,
    run_jobs,
    runs,
    shards,
    signatures,
)

base = results.alias("base")
head = results.alias("head")
base_failure = failures.alias("base_failure")
head_failure = failures.alias("head_failure")
base_listing = listings.alias("base_listing")
head_listing = listings.alias("head_listing")

# A run of the first pipeline has no details, and then the rest decides.
OTHER_SELECTION = func.coalesce(
    (base.c.code != head.c.code) | func.coalesce(base.c.detail != head.c.detail, False), False
)
OTHER_CODE = func.coalesce(base.c.finished != head.c.finished, False)
_OF_RESULTS = (
    *("shard_id", "outcome", "instructions", "listing", "detail", "suspect", "fell_back"),
    *("code", "finished", "bytes", "frame_bytes", "spills", "needs"),
)
_NOT_EXECUTED = Execution(
    outcome=ExecutionOutcome.NOT_EXECUTED, reason="it was not asked for, or no worker did it"
).model_dump(mode="json")
_Findings = defaultdict[tuple[int, str, int], dict[str, Any]]


class PairQuery(Paging):
    change: Change | None = Field(None, description="By default, everything but `unchanged`.")
    target: Phrase | None = None
    module: Phrase | None = None
    function: Phrase | None = Field(None, description="A symbol, a demangled name, or a glob.")
    signature: Phrase | None = Field(None, description="On either side.")
    diff: bool = Field(
        False, description="Add the diff of the selection, or if that is the same, of the code."
    )
    code_diff: bool = Field(False, description="Add the diff of the finished code.")
    fold: bool = Field(False, description="Leave out the further copies of an inline function.")


class Pairs:
    """In one corpus, results are a pair when path, function and target agree. For two, see `counterparts`."""

    def __init__(self, comparison: Comparison) -> None:
        """The failures that its checks found count too."""
        self.comparison, self.owner = comparison, comparison.owner
        self.base_run, self.head_run = comparison.base, comparison.head
        self.are_finished = self.base_run.options.finish and self.head_run.options.finish
        self.shards = _counterparts(comparison) if comparison.by_name else _paired_shards(comparison)
        """With two corpora, it has a row for each function."""
        paired, of_head = self.shards.c, head.c.shard_id == self.shards.c.id
        self.with_head = self.shards.join(
            head, of_head & (head.c.ordinal == paired.ordinal) if comparison.by_name else of_head
        )
        place = {
            "ordinal": head.c.ordinal,
            **{name: paired[name] for name in ("module_id", "path", "target")},
        }
        self.base_place = {
            name: (paired[f"base_{name}"] if comparison.by_name else column).label(f"base_{name}")
            for name, column in place.items()
        }
        # A module without functions has a result only where it fails.
        self.joined: Join = self.with_head.outerjoin(
            base, (base.c.shard_id == paired.base_id) & (base.c.ordinal == self.base_place["ordinal"].element)
        )
        self.order = (self.shards.c.position, self.shards.c.target, head.c.ordinal)
        self.base_fails, self.head_fails = self._fails(base, head), self._fails(head, base)
        self.unchanged = ~(OTHER_SELECTION | OTHER_CODE | self.base_fails | self.head_fails)
        self._found = _failures_of_checks(self.owner)

    def _fails(self, side: FromClause, other: FromClause) -> ColumnElement[bool]:
        """In its run, at a stage that the other side has too. Execution is the comparison's own."""
        counts: ColumnElement[bool] = side.c.late.is_(None)
        if self.are_finished:
            has_stage = (
                other.c.finished.is_not(None) | other.c.signature.is_not(None) | other.c.ordinal.is_(None)
            )
            counts |= side.c.late.not_in(OF_EXECUTION) & has_stage
        return side.c.signature.is_not(None) & counts

    def select(self) -> AnySelect:
        """Every pair, with what `change_of` needs."""
        found = self._found
        its_own = (found.c.module_id == self.shards.c.module_id) & (found.c.target == self.shards.c.target)
        joined = (
            self.joined.outerjoin(functions, of_function(functions, self.shards, head))
            .outerjoin(base_failure, of_result(base_failure, base))
            .outerjoin(head_failure, of_result(head_failure, head))
            .outerjoin(found, its_own & (found.c.ordinal == head.c.ordinal))
        )
        failing = [
            func.coalesce(found.c[label], case((fails, side.c[name]))).label(label)
            for side, fails in ((base, self.base_fails), (head, self.head_fails))
            for name in ("signature", "late")
            for label in [f"{side.name}_{name}"]
        ]
        is_flaky = (self.head_fails & head_failure.c.flaky) | (self.base_fails & base_failure.c.flaky)
        return select(
            *self.shards.c["position", "path", "target", "module_id"],
            head.c.ordinal,
            *self.base_place.values(),
            *functions.c["name", "demangled", "source", "odr", "ir_instructions"],
            *(side.c[name].label(f"{side.name}_{name}") for side in (base, head) for name in _OF_RESULTS),
            *failing,
            found.c.job_id.label("check_id"),
            OTHER_SELECTION.label("other_selection"),
            OTHER_CODE.label("other_code"),
            func.coalesce(is_flaky, False).label("flaky"),
        ).select_from(joined)

    def page(self, conn: Connection, query: PairQuery) -> Page[Pair]:
        """Functions that only one of the runs has come last."""
        corpus_ids = [self.base_run.corpus.id, self.head_run.corpus.id]
        named = (
            None
            if query.function is None
            else function_filter(conn, corpus_ids, query.function, query.module)
        )

        def narrowed(path: ColumnElement[str], target: ColumnElement[str]) -> Iterator[ColumnElement[bool]]:
            if query.target:
                yield target == self.comparison.target_spec(query.target)
            if query.module is not None:
                yield module_filter(conn, corpus_ids, query.module, path)
            if named is not None:
                yield named

        conditions = [*narrowed(self.shards.c.path, self.shards.c.target), *self._conditions(query, named)]
        found = list(self._search(conn, query, conditions))
        findings = _findings(conn, self.owner, {row.module_id for row, _ in found})
        entries = [
            (cursor_of(self.head_run, row), partial(self._pair, conn, row, modules, query, findings))
            for row, modules in found
        ]
        room, past_the_last = query.limit + 1 - len(entries), self.head_run.corpus.module_count
        if room > 0 and query.change in (None, Change.NOT_COMPARED):
            position, _, number = decode_cursor(query.cursor or "0.0.0", 3)
            lone = one_sided if self.comparison.by_name else unpaired
            find = one_sided.find_one_sided if self.comparison.by_name else unpaired.find_unpaired
            conditions = list(narrowed(lone.PATH, lone.TARGET))
            conditions += [results.c.signature == query.signature] * (query.signature is not None)
            after = number if position == past_the_last else -1
            entries += [
                ((past_the_last, 0, row.number), partial(one_sided.as_pair, self.comparison, row))
                for row in find(conn, self.comparison, conditions, after, room)
            ]
        return page_of(entries, query.limit, lambda entry: entry[1](), lambda entry: entry[0])

    def _search(
        self, conn: Connection, query: PairQuery, conditions: list[ColumnElement[bool]]
    ) -> Iterator[tuple[AnyRow, int]]:
        """Enough pairs for a page, each with the number of its copies."""
        is_dense = query.change in (None, Change.CHANGED, Change.UNCHANGED)
        cursor, missing = query.cursor, query.limit + 1
        while missing > 0:
            rows = search(
                conn,
                self.head_run,
                self.select().where(*conditions),
                self.order,
                query.limit + 1,
                cursor=cursor,
                is_rare=not is_dense or query.function is not None or query.signature is not None,
                keep=lambda row: (
                    query.change in (None, counted_as(change_of(row)))
                    and (
                        query.signature is None or query.signature in (row.base_signature, row.head_signature)
                    )
                ),
            )
            copies = Copies(conn, self.select(), {row.odr for row in rows} - {None})
            kept = [
                row for row in rows if not (query.fold and query.module is None and copies.is_repeat(row))
            ]
            yield from ((row, copies.modules(row)) for row in kept)
            if len(rows) <= query.limit:
                break
            cursor, missing = ".".join(map(str, cursor_of(self.head_run, rows[-1]))), missing - len(kept)

    def _conditions(self, query: PairQuery, named: ColumnElement[bool] | None) -> list[ColumnElement[bool]]:
        conditions = [self.unchanged if query.change == Change.UNCHANGED else ~self.unchanged]
        # These only rule out whole shards early. IS TRUE keeps PostgreSQL from making a slow join of one.
        if named is not None:
            having = select(functions.c.module_id).where(named).correlate(None)
            conditions.append(self.shards.c.module_id.in_(having).is_(True))
        if query.signature is not None or query.change not in (None, Change.CHANGED, Change.UNCHANGED):
            key = results.c.signature
            failing = select(results.c.shard_id).where(
                key == query.signature if query.signature else key.is_not(None)
            )
            checked = self.shards.c.module_id.in_(select(self._found.c.module_id).correlate(None))
            conditions.append(self.shards.c.id.in_(failing) | self.shards.c.base_id.in_(failing) | checked)
            conditions.append(self.base_fails | self.head_fails | self._found.c.job_id.is_not(None))
        return conditions

    def _pair(
        self, conn: Connection, row: AnyRow, modules: int, query: PairQuery, findings: _Findings
    ) -> Pair:
        change = change_of(row)
        sides = {
            f"{side}_{name}": getattr(row, f"{side}_{name}")
            for side in SIDES
            for name in ("signature", "instructions", "bytes")
        }
        late = row.head_late if row.head_signature else row.base_late
        return Pair(
            **names_in(row),
            modules=modules,
            target=self.head_run.target_name(row.target),
            change=counted_as(change),
            gap=change if isinstance(change, Gap) else None,
            stage=stage_of(late) if change in FAILING else None,
            differs=[*["selection"] * row.other_selection, *["code"] * row.other_code],
            base_outcome=row.base_late or row.base_outcome or Outcome.OK,
            head_outcome=row.head_late or row.head_outcome,
            new_symbols=new_symbols(row) if self.are_finished else [],
            diff=diff_of(conn, row) if query.diff and (row.other_selection or row.other_code) else None,
            code_diff=code_diff_of(conn, row) if query.code_diff and row.other_code else None,
            flaky=row.flaky,
            **sides,
            **{"execution": _NOT_EXECUTED if row.other_code else None}
            | findings[row.module_id, row.target, row.ordinal],
        )


def has_refused_code(side: FromClause) -> ColumnElement[bool]:
    """The machine verifier refused it, but plain llc would give it to the linker."""
    return side.c.late.is_not_distinct_from(Outcome.INVALID_MIR) & side.c.finished.is_not(None)


def change_of(row: Any) -> Change | Gap:
    before = Side(row.base_late or row.base_outcome, row.base_signature is not None, bool(row.base_finished))
    after = Side(row.head_late or row.head_outcome, row.head_signature is not None, bool(row.head_finished))
    return classify(before, after, same_code=not (row.other_selection or row.other_code))


def counted_as(change: Change | Gap) -> Change:
    return Change.NOT_COMPARED if isinstance(change, Gap) else change


def new_symbols(row: Any) -> list[str]:
    """What head's code needs, and base's did not."""
    if row.head_needs in (None, row.base_needs) or not (row.base_finished or change_of(row) in FAILING):
        return []
    return sorted(set(row.head_needs.split("\n")) - set((row.base_needs or "").split("\n")))


def _findings(conn: Connection, comparison: Owner, module_ids: set[int]) -> _Findings:
    """What each check found, by module, target and ordinal."""
    keys = {check.job.name: check.line_key or check.name for check in CHECKS}
    query = select(check_results, jobs.c.kind).join(jobs).where(comparison.jobs)
    found: _Findings = defaultdict(dict)
    for row in conn.execute(query.where(check_results.c.module_id.in_(module_ids), jobs.c.kind.in_(keys))):
        found[row.module_id, row.target, row.ordinal][keys[row.kind]] = row.finding
    return found


def _failures_of_checks(comparison: Owner) -> CTE:
    place, columns = check_results.c["module_id", "target", "ordinal"], []
    for side in SIDES:
        key = check_results.c[f"{side}_signature"]
        outcome = select(signatures.c.outcome).where(signatures.c.signature == key).scalar_subquery()
        columns += [func.max(key).label(key.name), func.max(outcome).label(f"{side}_late")]
    return (
        select(*place, *columns, func.max(jobs.c.id).label("job_id"))
        .join_from(check_results, jobs)
        .where(
            comparison.jobs, func.coalesce(*check_results.c["base_signature", "head_signature"]).is_not(None)
        )
        .group_by(*place)
        .cte("found")
        .prefix_with("MATERIALIZED")
    )


def _counterparts(comparison: Comparison) -> FromClause:
    have_both = counterparts.c.position < comparison.head.corpus.module_count
    return (
        select(counterparts)
        .where(counterparts.c.comparison_id == comparison.id, have_both)
        .subquery("paired")
    )


def _paired_shards(comparison: Comparison) -> FromClause:
    """Shards are paired first, since there are few of them, and by grouping, which has no quadratic plan."""
    base_run, head_run = comparison.base, comparison.head
    sides = {base_run.id, head_run.id}
    in_base, in_head = runs.c.id == base_run.id, runs.c.id == head_run.id
    key = (*shards.c["module_id", "target", "first"], corpus_modules.c.path)
    return (
        select(
            *key,
            func.max(shards.c.id).filter(in_head).label("id"),
            func.max(shards.c.id).filter(in_base).label("base_id"),
            func.max(corpus_modules.c.position).filter(in_head).label("position"),
        )
        .select_from(runs.join(run_jobs, run_jobs.c.run_id == runs.c.id))
        .join(shards, shards.c.id == run_jobs.c.job_id)
        .join(
            corpus_modules,
            tuple_(*corpus_modules.c["module_id", "corpus_id"])
            == tuple_(shards.c.module_id, runs.c.corpus_id),
        )
        .where(run_jobs.c.run_id.in_(sides))
        .group_by(*key)
        .having(func.count() == len(sides))
        .cte("paired")
        .prefix_with("MATERIALIZED")
    )
