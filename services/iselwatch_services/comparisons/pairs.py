"""The join of two runs: each function of one beside the same function of the other."""

from typing import Any

from sqlalchemy import CTE, ColumnElement, FromClause, Join, and_, case, func, select, tuple_

from iselwatch_services.checks.check import SIDES
from iselwatch_services.comparisons.models import Comparison
from iselwatch_services.comparisons.verdict import FAILING, Change, Gap, Side, classify
from iselwatch_services.queue.jobs import Owner
from iselwatch_services.results.outcomes import OF_EXECUTION, Outcome
from iselwatch_services.runs.results import of_function, of_result
from iselwatch_services.store.database import AnySelect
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


class Pairs:
    """In one corpus, results are a pair when path, function and target agree. For two, see `counterparts`."""

    def __init__(self, comparison: Comparison, only: AnySelect | None = None) -> None:
        """The failures that its checks found count too. `only` gives positions, targets and ordinals."""
        self.comparison, self.owner = comparison, comparison.owner
        self.base_run, self.head_run = comparison.base, comparison.head
        self.are_finished = self.base_run.options.finish and self.head_run.options.finish
        self.shards = _counterparts(comparison) if comparison.by_name else _paired_shards(comparison)
        """With two corpora or with `only`, it has a row for each function."""
        if only is not None:
            self.shards = _narrowed(self.shards, only)
        paired, of_head = self.shards.c, head.c.shard_id == self.shards.c.id
        self.with_head = self.shards.join(
            head, of_head & (head.c.ordinal == paired.ordinal) if "ordinal" in paired else of_head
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
        self.found = _failures_of_checks(self.owner)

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
        found = self.found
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


def with_opcodes(query: AnySelect) -> AnySelect:
    return (
        query.outerjoin(base_listing, base_listing.c.digest == base.c.listing)
        .outerjoin(head_listing, head_listing.c.digest == head.c.listing)
        .add_columns(
            base_listing.c.opcode_counts.label("base_counts"),
            head_listing.c.opcode_counts.label("head_counts"),
        )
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


def _narrowed(paired: FromClause, places: AnySelect) -> FromClause:
    """On its own, or PostgreSQL would join both runs whole and narrow them last."""
    chosen = places.subquery("chosen")
    fits = [column == paired.c[column.key] for column in chosen.c if column.key in paired.c]
    rest = [column for column in chosen.c if column.key not in paired.c]
    return select(paired, *rest).join(chosen, and_(*fits)).cte("narrowed").prefix_with("MATERIALIZED")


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
