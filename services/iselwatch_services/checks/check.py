"""What a check is: something that a comparison finds out about its pairs by queued work."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, Field, InstanceOf
from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, insert

from iselwatch_services.blocks import Block, Section
from iselwatch_services.queue.jobs import reuse_as, stop_reuse
from iselwatch_services.queue.types import EngineJob, JobType, Output
from iselwatch_services.results.functions import DiffedFunction, FunctionRef
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import Failure
from iselwatch_services.results.writer import Rows
from iselwatch_services.store.bulk import insert_or_ignore
from iselwatch_services.store.schema import check_results, wrong_code

F = TypeVar("F")
SIDES = ("base", "head")


class AppliesTo(Enum):
    """Which of the functions that are good in head. Base is good too, unless it says otherwise."""

    ALL = auto()
    CHANGED = auto()  # in their finished code if both sides have that, or else in selection
    NEW_CODE = auto()  # head's finished code, where base has other code or failed


class OtherModule(BaseModel):
    """Where base has the functions, if its corpus is another."""

    module: int
    target: str
    ordinals: dict[int, int]  # by head's


class CheckJob(EngineJob):
    """Some functions of one shard, for a worker that has both engines."""

    module: int
    whole: bool
    ordinals: list[int]
    base: OtherModule | None = None  # None if both sides have the same IR
    unmatched: list[int] = []  # those of them that base has no code for
    comparison: int | None = None  # set if no other may share the job
    codes: dict[int, tuple[str, str]] = {}  # the digests of base's and head's finished code, by ordinal
    code_key: str | None = None  # once it is done, the job serves any engines that give these codes

    def place(self, side: str, ordinal: int) -> dict[str, Any]:
        if side == "base" and (base := self.base):
            return {"module_id": base.module, "target": base.target, "ordinal": base.ordinals[ordinal]}
        return {"module_id": self.module, "target": self.target, "ordinal": ordinal}


class CheckOutput(Output, Generic[F]):
    findings: dict[int, F] = Field({}, exclude=True)
    """By ordinal. They are kept in `check_results`, and stand on the lines of `changes`."""
    unmeasured: dict[int, str] = {}
    """Why nothing could be found out, by ordinal."""
    failures: dict[int, dict[str, InstanceOf[Failure]]] = Field({}, exclude=True)
    """By ordinal, and by "base" or "head". They count like a run's own. Each needs a finding."""

    def store(self, conn: Connection, job_id: int, payload: CheckJob) -> None:
        place = {"module_id": payload.module, "target": payload.target}
        stored, rows, wrong = Rows(job_id), [], []
        for ordinal, finding in self.findings.items():
            row = {"ordinal": ordinal, "outcome": getattr(finding, "outcome", None), **place}
            failed = self.failures.get(ordinal, {})
            for side, code in zip(SIDES, payload.codes.get(ordinal, ("", "")), strict=True):
                failure = failed.get(side)
                key = row[f"{side}_signature"] = failure and stored.add_signature(failure.signature)
                if failure and code and failure.signature.outcome == Outcome.MISCOMPILE:
                    wrong.append(
                        {**payload.place(side, ordinal), "finished": bytes.fromhex(code), "signature": key}
                    )
            if failed:
                stored.add_failure(ordinal, failed.get("head") or failed["base"])
            rows.append(row | {"finding": to_jsonable_python(finding)})
        if rows:
            conn.execute(insert(check_results).values(job_id=job_id), rows)
        if wrong:
            conn.execute(insert_or_ignore(conn, wrong_code), wrong)
        if self.unmeasured:  # the cause may be mended without either engine changing
            stop_reuse(conn, job_id)
        elif payload.code_key:
            reuse_as(conn, job_id, payload.code_key)
        stored.store(conn)


class Figures(BaseModel):
    """A finding that is one number for each side, where less is better."""

    base: float
    head: float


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
    is_default: bool = False
    doubts: Callable[[Sequence[S]], Iterable[Block]] = lambda summaries: ()
    """What it measured and could not decide."""
    has_figures: bool = False
    """Its findings are `Figures`: `changes` has them as base_NAME and head_NAME, and sorts by them."""
    worst: Callable[[S], Sequence[DiffedFunction]] = lambda summary: ()
    """Functions in a summary, the worst first. The first few are given their diffs."""
    line_key: str = ""
    """On a line of `changes`, in place of its name."""
    is_repeatable: bool = True
    """Whether the same shards always give the same findings, so that comparisons can share them."""
