"""The join of two runs: each function of one beside the same function of the other."""

from collections import defaultdict
from typing import Any

from pydantic import Field
from sqlalchemy import CTE, ColumnElement, Connection, Join, func, select, tuple_

from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.comparisons.diffs import diff_of
from iselwatch_services.comparisons.models import Pair
from iselwatch_services.comparisons.verdict import Change, Gap, Side, classify
from iselwatch_services.paging import Page, Paging, Phrase, page_of
from iselwatch_services.queue.jobs import Owner
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.results import cursor_of, of_function, of_result, search
from iselwatch_services.store.database import AnyRow, AnySelect
from iselwatch_services.store.schema import (
    check_results,
    corpus_modules,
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
SAME_CODE = func.coalesce(
    (base.c.code == head.c.code) & func.coalesce(base.c.detail == head.c.detail, True), False
)
BOTH_GOOD = base.c.signature.is_(None) & head.c.signature.is_(None)
UNCHANGED = SAME_CODE & BOTH_GOOD


class PairQuery(Paging):
    change: Change | None = Field(None, description="By default, everything but `unchanged`.")
    target: Phrase | None = None
    module: Phrase | None = None
    function: Phrase | None = None
    signature: Phrase | None = Field(None, description="On either side.")
    diff: bool = Field(False, description="Add the diff of each changed function.")


class Pairs:
    """Results are a pair when path, module content, function and target all agree."""

    def __init__(self, base_run: Run, head_run: Run) -> None:
        self.base_run = base_run
        self.head_run = head_run
        self.shards = _paired_shards(base_run, head_run)
        self.joined: Join = self.shards.join(head, head.c.shard_id == self.shards.c.id).join(
            base, (base.c.shard_id == self.shards.c.base_id) & (base.c.ordinal == head.c.ordinal)
        )
        self.order = (self.shards.c.position, self.shards.c.target, head.c.ordinal)

    def select(self) -> AnySelect:
        """Every pair, with what `change_of` needs."""
        joined = (
            self.joined.outerjoin(functions, of_function(functions, self.shards, head))
            .outerjoin(base_failure, of_result(base_failure, base))
            .outerjoin(head_failure, of_result(head_failure, head))
        )
        of_results = (
            "shard_id",
            "outcome",
            "signature",
            "instructions",
            "listing",
            "detail",
            "suspect",
            "fell_back",
        )
        return select(
            *self.shards.c["position", "path", "target"],
            head.c.ordinal,
            *functions.c["name", "ir_instructions"],
            *(side.c[name].label(f"{side.name}_{name}") for side in (base, head) for name in of_results),
            SAME_CODE.label("same_code"),
            func.coalesce(head_failure.c.flaky, base_failure.c.flaky, False).label("flaky"),
        ).select_from(joined)

    def page(self, conn: Connection, query: PairQuery, comparison: Owner) -> Page[Pair]:
        is_dense = query.change in (None, Change.CHANGED, Change.UNCHANGED)
        rows = search(
            conn,
            self.head_run,
            self.select().where(*self._conditions(query)),
            self.order,
            query.limit + 1,
            cursor=query.cursor,
            is_rare=not is_dense or query.function is not None or query.signature is not None,
            keep=lambda row: query.change in (None, counted_as(change_of(row))),
        )
        findings = _findings(conn, comparison, {row.head_shard_id for row in rows})
        return page_of(
            rows,
            query.limit,
            lambda row: self._pair(conn, row, query.diff, findings[row.head_shard_id, row.ordinal]),
            lambda row: cursor_of(self.head_run, row),
        )

    def _conditions(self, query: PairQuery) -> list[ColumnElement[bool]]:
        equal = [
            (self.shards.c.target, query.target and self.head_run.target_spec(query.target)),
            (self.shards.c.path, query.module),
            (functions.c.name, query.function),
        ]
        conditions = [column == value for column, value in equal if value is not None]
        conditions.append(UNCHANGED if query.change == Change.UNCHANGED else ~UNCHANGED)
        # These only rule out whole shards early. IS TRUE keeps PostgreSQL from making a slow join of one.
        ours, theirs = self.shards.c.id, self.shards.c.base_id
        failing = select(results.c.shard_id).where(results.c.signature.is_not(None))
        if query.function is not None:
            named = select(functions.c.module_id).where(functions.c.name == query.function).correlate(None)
            conditions.append(self.shards.c.module_id.in_(named).is_(True))
        if query.change == Change.NOT_COMPARED:
            gaps = signatures.c.outcome.in_((Outcome.LOST, Outcome.PARSE_ERROR))
            unjudged = failing.where(results.c.signature.in_(select(signatures.c.signature).where(gaps)))
            conditions.append(ours.in_(unjudged) | theirs.in_(unjudged))
        if query.change in (Change.NEW_FAILURE, Change.STILL_FAILING):
            conditions += [ours.in_(failing).is_(True), head.c.signature.is_not(None)]
        if query.change in (Change.FIXED, Change.STILL_FAILING):
            conditions += [theirs.in_(failing).is_(True), base.c.signature.is_not(None)]
        if query.change in (Change.NEW_FAILURE, Change.FIXED):
            conditions.append(base.c.signature.is_(None) | head.c.signature.is_(None))
        if query.signature is not None:
            having = failing.where(results.c.signature == query.signature)
            conditions.append(ours.in_(having) | theirs.in_(having))
            conditions.append((base.c.signature == query.signature) | (head.c.signature == query.signature))
        return conditions

    def _pair(self, conn: Connection, row: AnyRow, with_diff: bool, findings: dict[str, Any]) -> Pair:
        change = change_of(row)
        sides = {
            f"{side}_{name}": getattr(row, f"{side}_{name}")
            for side in ("base", "head")
            for name in ("outcome", "signature", "instructions")
        }
        return Pair(
            module=row.path,
            function=row.name,
            target=self.head_run.target_name(row.target),
            change=counted_as(change),
            gap=change if isinstance(change, Gap) else None,
            diff=diff_of(conn, row) if with_diff and change == Change.CHANGED else None,
            flaky=row.flaky,
            **sides,
            **findings,
        )


def change_of(row: Any) -> Change | Gap:
    before = Side(row.base_outcome, row.base_signature is not None)
    return classify(before, Side(row.head_outcome, row.head_signature is not None), same_code=row.same_code)


def counted_as(change: Change | Gap) -> Change:
    return Change.NOT_COMPARED if isinstance(change, Gap) else change


def _findings(
    conn: Connection, comparison: Owner, shard_ids: set[int]
) -> defaultdict[tuple[int, int], dict[str, Any]]:
    """What each check found, by head's shard and ordinal."""
    names = {check.job.name: check.name for check in CHECKS}
    query = select(check_results, jobs.c.kind).join(jobs).where(comparison.jobs)
    found: defaultdict[tuple[int, int], dict[str, Any]] = defaultdict(dict)
    for row in conn.execute(query.where(check_results.c.shard_id.in_(shard_ids), jobs.c.kind.in_(names))):
        found[row.shard_id, row.ordinal][names[row.kind]] = row.finding
    return found


def _paired_shards(base_run: Run, head_run: Run) -> CTE:
    """Shards are paired first, since there are few of them, and by grouping, which has no quadratic plan."""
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
