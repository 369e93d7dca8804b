"""Which stored comparison answers for two runs, and starting one where none does."""

from typing import NamedTuple

from sqlalchemy import Connection

from iselwatch_dashboards.pages.context import PageContext
from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.comparisons.catalog import find_comparisons, load_checks, uses_run
from iselwatch_services.comparisons.models import Comparison, ComparisonState
from iselwatch_services.comparisons.policy import Policy
from iselwatch_services.comparisons.policy_file import policy_of
from iselwatch_services.signatures.edits import edited_since
from iselwatch_services.submissions import ComparisonRequest

LOOKED_AT = 50


class Stored(NamedTuple):
    standing: Comparison | None  # what pressing Compare would give
    other: Comparison | None  # the newest under another policy or other mutes, or with a check left out


def stored_comparisons(conn: Connection, base: int, head: int) -> Stored:
    other = None
    for each in find_comparisons(conn, [uses_run(base), uses_run(head)], LOOKED_AT):
        has_verdict = each.is_open or each.state == ComparisonState.FINISHED
        if has_verdict and (each.base.id, each.head.id) == (base, head):
            asked, (policy, _) = load_checks(conn, each.id), policy_of(conn, each.head.corpus)
            is_whole = all(asked.wants(check) for check in CHECKS if check.is_default)
            has_failures = each.counts and each.counts.new_failure
            is_stale = has_failures and each.finished_at and edited_since(conn, each.finished_at)
            if is_whole and not is_stale and (asked.policy or Policy()) == policy:
                return Stored(each, other)
            other = other or each
    return Stored(None, other)


def comparison_of(context: PageContext, base: int, head: int) -> Comparison | None:
    """None if it would have to be started, and the visitor may not."""
    with context.read() as conn:
        standing = stored_comparisons(conn, base, head).standing
    if standing or not context.may_submit:
        return standing
    return context.service.submit_comparison(ComparisonRequest(base_run=base, head_run=head))
