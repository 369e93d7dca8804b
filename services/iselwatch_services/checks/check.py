"""What a check is: something that a comparison finds out about its pairs by queued work."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, insert

from iselwatch_services.blocks import Section
from iselwatch_services.queue.jobs import stop_reuse
from iselwatch_services.queue.types import EngineJob, JobType, Output
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.store.schema import check_results

F = TypeVar("F")


class AppliesTo(Enum):
    """Which of the functions that are good on both sides."""

    ALL = auto()
    CHANGED = auto()


class CheckJob(EngineJob):
    """Some functions of one shard, for a worker that has both engines."""

    module: int
    whole: bool
    ordinals: list[int]
    base_shard: int
    head_shard: int
    comparison: int | None  # set if no other may share the job


class CheckOutput(Output, Generic[F]):
    findings: dict[int, F] = Field({}, exclude=True)
    """By ordinal. They are kept in `check_results`, and stand on the lines of `changes`."""
    unmeasured: dict[int, str] = {}
    """Why nothing could be found out, by ordinal."""

    def store(self, conn: Connection, job_id: int, payload: CheckJob) -> None:
        rows = [
            {"ordinal": ordinal, "finding": to_jsonable_python(finding)}
            for ordinal, finding in self.findings.items()
        ]
        if rows:
            conn.execute(insert(check_results).values(job_id=job_id, shard_id=payload.head_shard), rows)
        if self.unmeasured:  # the cause may be mended without either engine changing
            stop_reuse(conn, job_id)


class TargetFindings(BaseModel):
    """What a report holds of a check, for each target."""

    target: str
    functions: int = Field(0, description="How many were measured.")
    unmeasured: dict[str, int] = Field({}, description="How many were not, by reason.")


O = TypeVar("O", bound=CheckOutput[Any])  # noqa: E741
S = TypeVar("S", bound=TargetFindings)


class Batch(NamedTuple, Generic[O]):
    output: O
    functions: Mapping[int, FunctionRef]  # of its findings, by ordinal


class Growth(NamedTuple):
    ratio: float  # head over base
    function: FunctionRef | None = None


class Limit(NamedTuple, Generic[S]):
    description: str
    growths: Callable[[S], Iterable[Growth]]


@dataclass(frozen=True)
class Check(Generic[O, S]):
    name: str
    """Its flag on the command line, its key in a request's `checks`, and its key on a line of `changes`."""
    help: str
    applies_to: AppliesTo
    job: JobType[CheckJob, O]
    key: str
    """Of its findings in a report."""
    summary: type[S]
    summarize: Callable[[S, Sequence[Batch[O]], int], None]
    """Fills in one target's summary, given its batches and the number of functions on all targets."""
    limits: Mapping[str, Limit[S]]
    """By their keys in the policy. Setting one turns the check on."""
    section: Callable[[Sequence[S]], Section]
    is_repeatable: bool = True
    """Whether the same shards always give the same findings, so that comparisons can share them."""
