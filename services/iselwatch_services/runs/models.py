"""What a run is asked to do, and what it says of itself."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from iselwatch_services import defaults
from iselwatch_services.corpora.catalog import Corpus
from iselwatch_services.errors import NotFoundError
from iselwatch_services.fleet.engines import EngineIdentity, EngineKind
from iselwatch_services.paging import Line
from iselwatch_services.queue.jobs import Owner
from iselwatch_services.results.totals import Totals
from iselwatch_services.targets import may_fail

Moment = Annotated[
    AwareDatetime, Field(gt=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))
]


class RunState(StrEnum):
    PROBING = "probing"
    LISTING = "listing"
    SELECTING = "selecting"
    FINISHED = "finished"
    REJECTED = "rejected"  # the engine does not work for one of the targets
    CANCELLED = "cancelled"


OPEN_STATES = (RunState.PROBING, RunState.LISTING, RunState.SELECTING)


class RunOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    timeout: float = Field(defaults.TIMEOUT, gt=0, le=86_400, description="Seconds for one function.")
    memory_mib: int = Field(
        defaults.MEMORY_MIB, ge=0, le=1 << 24, description="Address space of one engine process; 0 for any."
    )
    use_cache: bool = True
    allow_unknown_features: bool = False
    finish: bool = Field(True, description="Verify what was selected, and take the IR to object code.")
    execute: bool = Field(False, description="Set each function's code against the reference interpreter.")

    @model_validator(mode="after")
    def _has_code_to_execute(self) -> Self:
        if self.execute and not self.finish:
            raise ValueError("only finished code can be executed")
        return self

    @property
    def limits(self) -> dict[str, Any]:
        """Those that can change a result."""
        return {"timeout": self.timeout, "memory_mib": self.memory_mib}


class Labels(BaseModel):
    model_config = ConfigDict(extra="forbid")

    commit: Line | None = None
    commit_time: Moment | None = None
    release: Line | None = None
    branch: Line | None = None
    pull_request: Line | None = None


class RunEngine(BaseModel):
    name: str
    digest: str
    kind: EngineKind
    version: str
    command: str
    flags: str = ""

    @property
    def release(self) -> str:
        return f"{'version' if self.kind == 'builtin' else 'LLVM'} {self.version}"

    @property
    def identity(self) -> EngineIdentity:
        return EngineIdentity(**dict(self))


class RunTarget(BaseModel):
    name: str = Field(description="As it was asked for.")
    target: str = Field(description="TRIPLE:CPU:FEATURES:ABI:RELOCATION")
    functions: int | None = Field(description="Null until the run is finished, like `outcomes`.")
    outcomes: dict[str, int] | None = Field(description="Of selection.")
    late_failures: dict[str, int] | None = Field(None, description="By their outcome after selection.")
    failed: int | None = Field(None, description="At any stage; lost results are no failures.")
    totals: Totals | None = Field(None, exclude=True)
    modules: list[int] | None = Field(None, exclude=True)


class UnusedLines(BaseModel):
    reason: str
    count: int = 0
    example: str = Field(description="PATH:LINE")


class RunLines(BaseModel):
    """The calls of llc in a corpus's lit tests. They are counted once the modules are listed."""

    default_targets: list[str] = Field([], description="For the lines that name no triple.")
    lines: int = 0
    used: int = 0
    units: int = Field(0, description="Lines of one test that differ only in what they print are one.")
    modules_left_out: int = Field(0, description="They have no line that can be used.")
    unused: list[UnusedLines] = []


class Run(BaseModel):
    id: int
    state: RunState
    error: str | None
    corpus: Corpus
    engine: RunEngine
    targets: list[RunTarget]
    options: RunOptions
    labels: Labels
    created_at: datetime
    finished_at: datetime | None
    pipeline: int = Field(1, description="Rises when a release of iselwatch stores results differently.")
    by_module: bool = Field(False, description="Each module runs on the triple that it names.")
    run_lines: RunLines | None = Field(None, description="Null unless RUN lines make its units.")

    @model_validator(mode="before")
    @classmethod
    def _says_what_was_done(cls, fields: Any) -> Any:
        """A report that was stored before there was a finish stage does not name that option."""
        if isinstance(fields, dict) and isinstance(options := fields.get("options"), dict):
            return fields | {"options": {"finish": False} | options}
        return fields

    @property
    def owner(self) -> Owner:
        return Owner("run", self.id)

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def has_own_units(self) -> bool:
        """Its modules name targets, which are missing until they are listed."""
        return self.by_module or self.run_lines is not None

    @property
    def targets_to_fail(self) -> list[RunTarget]:
        """Those of RUN lines that expect a failure, or allow one."""
        return [target for target in self.targets if may_fail(target.target)]

    def target_spec(self, name: str) -> str:
        for target in self.targets:
            if name in (target.name, target.target):
                return target.target
        known = ", ".join(
            [*(target.name for target in self.targets[:20]), *["..."] * (len(self.targets) > 20)]
        )
        raise NotFoundError(f"run {self.id} has no target {name!r}; it has {known}")

    def target_name(self, spec: str) -> str:
        return next(target.name for target in self.targets if target.target == spec)


class Progress(BaseModel):
    stage: str
    done: int = Field(
        description="Targets while probing, modules while listing, then functions times targets."
    )
    total: int
    reused: int = Field(description="How much of `done` was stored before.")
    waiting_for: list[str] = Field([], description="Engines that the work needs and no worker offers.")

    @property
    def is_open(self) -> bool:
        return self.stage not in (RunState.FINISHED, RunState.REJECTED, RunState.CANCELLED)
