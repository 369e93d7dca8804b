"""Running failures again."""

from functools import cache

from iselwatch_services.comparisons.confirming import Confirmation, ConfirmJob
from iselwatch_services.results.cases import load_case
from iselwatch_workers.ir.names import is_traceable
from iselwatch_workers.jobs.context import JobContext


def confirm(context: JobContext, job: ConfirmJob) -> Confirmation:
    [driver] = context.drivers(job)

    @cache
    def selected_in(case: str) -> set[str] | None:
        with context.db.read() as conn:
            content = load_case(conn, case)
        attempt = driver.select(content, watched=True)
        return None if attempt.failures else set(attempt.selected)

    def fails(name: str, case: str) -> bool:
        selected = selected_in(case)
        return selected is None or (is_traceable(name) and name not in selected)

    return Confirmation(repeated={ordinal: fails(*failure) for ordinal, failure in job.cases.items()})
