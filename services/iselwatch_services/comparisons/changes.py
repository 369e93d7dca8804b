"""The lines of `changes`: a comparison's pairs, filtered, sorted and in pages."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, select

from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.checks.check import SIDES
from iselwatch_services.checks.execute.findings import Execution, ExecutionOutcome
from iselwatch_services.comparisons import one_sided, unpaired
from iselwatch_services.comparisons.differences import difference_of
from iselwatch_services.comparisons.diffs import code_diff_of, diff_of
from iselwatch_services.comparisons.models import Comparison, Pair
from iselwatch_services.comparisons.pairs import (
    change_of,
    new_symbols,
)
from iselwatch_services.comparisons.search import PairQuery, Search
from iselwatch_services.comparisons.verdict import Change, Gap
from iselwatch_services.paging import Page, decode_cursor, page_of
from iselwatch_services.results.functions import names_in
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.signatures.ownership import load_ownership
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import (
    check_results,
    jobs,
    results,
    signatures,
)

_NOT_EXECUTED = Execution(
    outcome=ExecutionOutcome.NOT_EXECUTED, reason="it was not asked for, or no worker did it"
).model_dump(mode="json")


class Changes:
    def __init__(self, conn: Connection, comparison: Comparison, query: PairQuery) -> None:
        self._conn, self._comparison, self._query = conn, comparison, query
        self._search = Search(conn, comparison, query)
        self._owned = load_ownership(conn)

    def page(self) -> Page[Pair]:
        """Functions that only one of the runs has come last. Their cursors start past the last module."""
        query, past_the_last = self._query, self._comparison.head.corpus.module_count
        position, _, number = decode_cursor(query.cursor or "0.0.-1", 3)
        found = [] if position == past_the_last else list(self._search.find())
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

    def _lone(self, after: int, limit: int) -> Sequence[AnyRow]:
        query, by_name = self._query, self._comparison.by_name
        place = (one_sided.PATH, one_sided.TARGET) if by_name else (unpaired.PATH, unpaired.TARGET)
        conditions = list(self._search.narrowed(*place))
        if query.stage:
            conditions.append(
                results.c.signature.in_(select(signatures.c.signature).filter_by(stage=query.stage))
            )
        conditions += [results.c.signature == query.signature] * (query.signature is not None)
        find = one_sided.find_one_sided if by_name else unpaired.find_unpaired
        return find(self._conn, self._comparison, conditions, after, limit)

    def _pair(self, row: AnyRow, modules: int, findings: dict[str, Any]) -> Pair:
        conn, query, change = self._conn, self._query, change_of(row)
        about = difference_of(row, self._comparison)
        sides = {
            f"{side}_{name}": getattr(row, f"{side}_{name}")
            for side in SIDES
            for name in ("signature", "instructions", "bytes")
        }
        return Pair(
            **names_in(row),
            modules=modules,
            target=self._comparison.head.target_name(row.target),
            change=about.change,
            gap=change if isinstance(change, Gap) else None,
            stage=about.stage,
            differs=[*["selection"] * row.other_selection, *["code"] * row.other_code],
            group=about.group,
            base_outcome=row.base_late or row.base_outcome or Outcome.OK,
            head_outcome=row.head_late or row.head_outcome,
            new_symbols=new_symbols(row) if self._search.pairs.are_finished else [],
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
