"""Which comparison speaks for a series in the metrics."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from iselwatch_services.comparisons.catalog import load_checks
from iselwatch_services.comparisons.models import ComparisonState
from iselwatch_services.comparisons.policy import Policy
from iselwatch_services.comparisons.verdict import Counts
from iselwatch_services.runs.series import Series, Version
from iselwatch_services.store.schema import comparisons, runs


@dataclass(frozen=True)
class Judged:
    version: Version
    baseline: str
    comparison: int
    counts: Counts
    policy: Policy


def latest_judgement(conn: Connection, series: Series, newest_first: Sequence[Version]) -> Judged | None:
    """Of the newest version that has been compared with an earlier one.

    Its baseline is the one that it was compared with first, so that looking at others changes no alert.
    Against that, the latest comparison counts, since it has the latest policy.
    """
    names = {run: version.name for version in series.versions for run in version.runs}
    not_earlier: list[int] = []
    for version in newest_first:
        not_earlier += version.runs
        rows = conn.execute(
            select(*comparisons.c["id", "counts", "base_run_id"], *runs.c["engine_id", "engine_name"])
            .join(runs, runs.c.id == comparisons.c.base_run_id)
            .where(comparisons.c.head_run_id.in_(version.runs), runs.c.id.not_in(not_earlier))
            .where(comparisons.c.state == ComparisonState.FINISHED)
            .order_by(comparisons.c.id)
        ).all()
        if rows:
            row = [row for row in rows if row.engine_id == rows[0].engine_id][-1]
            policy = load_checks(conn, row.id).policy or Policy()
            baseline = names.get(row.base_run_id, row.engine_name)
            return Judged(version, baseline, row.id, Counts(**row.counts), policy)
    return None
