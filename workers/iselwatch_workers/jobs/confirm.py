"""Running failures again."""

from typing import Any

from iselwatch_services.comparisons.confirming import Confirmation, ConfirmJob
from iselwatch_services.results.cases import load_case
from iselwatch_workers.engines.driver import Attempt, Driver
from iselwatch_workers.engines.finishing import Finisher
from iselwatch_workers.ir.names import is_traceable
from iselwatch_workers.jobs.context import JobContext


def confirm(context: JobContext, job: ConfirmJob) -> Confirmation:
    [driver] = context.drivers(job)

    def passed_in(driver: Driver, case: str, is_late: bool) -> set[str] | None:
        with context.db.read() as conn:
            content = load_case(conn, case)
        finisher = Finisher(driver)
        attempt: Attempt[Any] = (finisher.selection if is_late else driver.selection).attempt(content, True)
        if is_late and not attempt.failures:
            attempt = finisher.emission.attempt(content, True)
        return None if attempt.failures or finisher.refused else set(attempt.selected)

    cases = {(case, is_late): ordinal in job.hangs for ordinal, (_, case, is_late) in job.cases.items()}
    hangs = [each for each, is_hang in cases.items() if is_hang]
    passed = {each: passed_in(driver, *each) for each, is_hang in cases.items() if not is_hang}
    passed.update(
        zip(hangs, driver.side_by_side(lambda own, each: passed_in(own, *each), hangs), strict=True)
    )

    def fails(name: str, case: str, is_late: bool) -> bool:
        names = passed[case, is_late]
        return names is None or (is_traceable(name) and name not in names)

    return Confirmation(repeated={ordinal: fails(*failure) for ordinal, failure in job.cases.items()})
