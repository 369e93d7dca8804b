"""Running failures again."""

from functools import cache
from typing import Any

from iselwatch_services.comparisons.confirming import Confirmation, ConfirmJob
from iselwatch_services.results.cases import load_case
from iselwatch_workers.engines.driver import Attempt
from iselwatch_workers.engines.finishing import Finisher
from iselwatch_workers.ir.names import is_traceable
from iselwatch_workers.jobs.context import JobContext


def confirm(context: JobContext, job: ConfirmJob) -> Confirmation:
    [driver] = context.drivers(job)

    @cache
    def passed_in(case: str, is_late: bool) -> set[str] | None:
        with context.db.read() as conn:
            content = load_case(conn, case)
        finisher = Finisher(driver)
        attempt: Attempt[Any] = (finisher.selection if is_late else driver.selection).attempt(content, True)
        if is_late and not attempt.failures:
            attempt = finisher.emission.attempt(content, True)
        return None if attempt.failures or finisher.refused else set(attempt.selected)

    def fails(name: str, case: str, is_late: bool) -> bool:
        passed = passed_in(case, is_late)
        return passed is None or (is_traceable(name) and name not in passed)

    return Confirmation(repeated={ordinal: fails(*failure) for ordinal, failure in job.cases.items()})
