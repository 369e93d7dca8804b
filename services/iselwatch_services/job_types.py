"""Every type of job."""

from typing import Any

from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.comparisons.confirming import CONFIRM
from iselwatch_services.queue.types import JobType
from iselwatch_services.runs.jobs import OUTLINE, PROBE, SELECT, SELECT_AND_EXECUTE
from iselwatch_services.triage.explain.explanations import EXPLAIN
from iselwatch_services.triage.reduce.reductions import REDUCE

_TYPES: list[JobType[Any, Any]] = [
    PROBE,
    OUTLINE,
    SELECT,
    SELECT_AND_EXECUTE,
    CONFIRM,
    REDUCE,
    EXPLAIN,
    *(c.job for c in CHECKS),
]
JOB_TYPES = {job_type.name: job_type for job_type in _TYPES}
