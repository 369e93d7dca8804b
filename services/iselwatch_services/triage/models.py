"""Triage requests, each about one function: what is asked, and what comes back."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from iselwatch_services import defaults
from iselwatch_services.corpora.uploads import Digest
from iselwatch_services.fleet.engines import EngineIdentity
from iselwatch_services.paging import Paging, Phrase
from iselwatch_services.queue.jobs import Owner
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.models import RunOptions

EngineName = Annotated[Phrase, Field(description="NAME or NAME@DIGEST; never a command.")]


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"
    REJECTED = "rejected"  # the question has no answer; `error` says why
    CANCELLED = "cancelled"
    LOST = "lost"


OPEN_STATES = (State.QUEUED, State.RUNNING)


class Subject(BaseModel):
    model_config = ConfigDict(extra="forbid")

    module_digest: Digest = Field(description="The SHA-256 of an uploaded module.")
    module: Phrase = Field("module.ll", description="What to call it. This path is never opened.")
    function: Phrase
    target: Phrase
    options: RunOptions = RunOptions()


class SubjectQuery(Paging):
    module: Phrase | None = Field(None, description="Its path, as the request gave it.")
    module_digest: Digest | None = Field(None, description="Its content, under whatever path.")
    function: Phrase | None = None
    target: Phrase | None = None


class TriageRequest(BaseModel):
    id: int
    state: State
    error: str | None
    module: str
    module_digest: str
    function: str
    target: str
    options: RunOptions
    created_at: datetime
    finished_at: datetime | None

    @property
    def owner(self) -> Owner:
        return Owner(type(self).__name__.lower(), self.id)

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES


class Measure(StrEnum):
    INSTRUCTIONS = "instructions"
    BYTES = "bytes"


class ReduceRequest(Subject):
    engine: EngineName
    base: EngineName | None = Field(None, description="An engine on which the case must keep passing.")
    budget: float = Field(defaults.REDUCE_BUDGET, gt=0, le=3000, description="Seconds for the search.")
    min_growth: int | None = Field(
        None, ge=1, le=1 << 30, description="Instructions or bytes over the base to keep; by default, half."
    )
    measure: Measure | None = Field(
        None, description="Of a growth; by default, whichever grew, instructions first."
    )
    needs: Phrase | None = Field(
        None, description="A glob. Keep the code needing such a symbol, and the base's not."
    )
    options: RunOptions = RunOptions(timeout=defaults.REDUCE_TIMEOUT)


class ReductionQuery(SubjectQuery):
    signature: Phrase | None = None


class Growth(BaseModel):
    base_instructions: int
    instructions: int
    opcodes: dict[str, tuple[int, int]] = Field(description="Counts that differ, in base and head.")
    base_bytes: int | None = Field(None, description="Null unless the growth is in bytes, like the next.")
    bytes: int | None = None
    diff: str = Field(description="Of the finished code if the growth is in bytes, else of the selection.")


class ReducedCase(BaseModel):
    ir: str
    function: str = Field(description="Its name in `ir`.")
    ir_instructions: int
    original_ir_instructions: int
    outcome: Outcome
    signature: str | None = Field(None, description="Null for a growth, like the next three.")
    summary: str | None = None
    message: str | None = None
    stderr: str | None = None
    growth: Growth | None = None
    needs: str | None = Field(None, description="The symbol that the code needs, if that is the finding.")
    script: str | None = Field(None, description="For wrong code: a shell script that shows it.")
    stage: str = Field("selection", description="Where it shows: `selection`, `finish` or `execution`.")
    cause: str = Field(description="The operations that are left.")
    minimal: bool = Field(description="False if the search was cut short.")
    candidates: int = Field(description="How many were tried.")
    seconds: float


class Reduction(TriageRequest):
    engine: EngineIdentity
    base: EngineIdentity | None
    automatic: bool
    case: ReducedCase | None = Field(description="The best so far.")


class Cause(BaseModel):
    cause: str
    count: int = Field(description="How many reduced functions have it.")
    smallest: Reduction


class BugReport(BaseModel):
    title: str
    markdown: str
    lit_test: str


class Symptom(StrEnum):
    FAILURE = "failure"
    GROWTH = "growth"
    CHANGE = "change"
    SYMBOL = "symbol"  # the code needs one that the oldest build's does not


class BisectRequest(Subject):
    engines: list[EngineName] = Field(min_length=1, max_length=1000, description="The oldest first.")
    symptom: Symptom | None = Field(
        None, description="By default, a failure at either end, or else a new symbol or growth."
    )
    signature: Phrase | None = Field(None, description="Skip builds that fail in any other way.")
    max_instructions: int | None = Field(
        None, ge=0, le=1 << 30, description="More is bad; by default, halfway from the oldest to the newest."
    )
    max_bytes: int | None = Field(None, ge=0, le=1 << 40, description="Likewise.")
    measure: Measure | None = Field(
        None, description="Of a growth; by default, whichever grew, instructions first."
    )
    needs: Phrase | None = Field(None, description="A glob. Code that needs such a symbol is bad.")
    execute: bool = Field(True, description="Run the code, so that a miscompile is a failure too.")


class Judgement(StrEnum):
    GOOD = "good"
    BAD = "bad"
    SKIPPED = "skipped"
    UNTESTED = "untested"


class Step(BaseModel):
    engine: str
    judgement: Judgement
    outcome: Outcome | None
    signature: str | None
    instructions: int | None
    bytes: int | None = None
    reason: str | None = Field(description="The failure's message, or why the build was skipped.")
    reused: bool = Field(description="The result was stored before.")


class Finding(StrEnum):
    REGRESSED = "regressed"
    ALWAYS_BAD = "always_bad"
    FIXED = "fixed"
    GOOD = "good"


class Bisection(TriageRequest):
    symptom: Symptom | None
    finding: Finding | None
    last_good: str | None = Field(description="Null when the oldest engine is bad.")
    first_bad: str | None = Field(description="Null when no engine after a good one is bad.")
    first_fixed: str | None
    undecided: list[str] = Field(description="Skipped builds just before the one named, which may be it.")
    summary: str
    steps: list[Step]


class ExplainRequest(Subject):
    engine: EngineName
    flags: list[Phrase] = Field(
        [], max_length=200, description="Of llc; only those that a RUN line may have."
    )


class Explanation(TriageRequest):
    engine: EngineIdentity
    flags: list[str] = []
