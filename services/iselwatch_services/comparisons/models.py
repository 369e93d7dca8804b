"""A comparison and its report."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from types import GenericAlias
from typing import Any, Literal

from pydantic import BaseModel, Field

from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.checks.check import SIDES, TargetFindings
from iselwatch_services.checks.execute.check import ExecutionCounts
from iselwatch_services.checks.fields import with_fields
from iselwatch_services.comparisons.policy import KnownFailure
from iselwatch_services.comparisons.verdict import Change, Counts, Gap, Verdict
from iselwatch_services.queue.jobs import Owner
from iselwatch_services.results.functions import DiffedFunction, FunctionRef
from iselwatch_services.results.outcomes import Outcome, Stage
from iselwatch_services.runs.models import Run
from iselwatch_services.signatures.catalog import FailureGroup, SignatureInfo
from iselwatch_services.signatures.ownership import Mute
from iselwatch_services.text import plural


class ComparisonState(StrEnum):
    RUNNING = "running"
    CONFIRMING = "confirming"  # new failures are being run again
    MEASURING = "measuring"  # its checks are at work
    FINISHED = "finished"
    REJECTED = "rejected"
    CANCELLED = "cancelled"


OPEN_STATES = (ComparisonState.RUNNING, ComparisonState.CONFIRMING, ComparisonState.MEASURING)
_MOVED = "Of functions that only one corpus has, in modules that both have; like the next."


class Comparison(BaseModel):
    id: int
    state: ComparisonState
    error: str | None
    verdict: Verdict | None
    counts: Counts | None
    base: Run
    head: Run
    created_at: datetime
    finished_at: datetime | None
    by_name: bool = Field(False, description="The corpora differ, so functions are paired by path and name.")
    renames: dict[str, dict[str, str]] | None = Field(None, exclude=True)  # by target's spec
    is_indexed: bool | None = Field(None, exclude=True)

    def renames_on(self, spec: str) -> dict[str, str]:
        return (self.renames or {}).get(spec, {})

    @property
    def owner(self) -> Owner:
        return Owner("comparison", self.id)

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES

    def target_name(self, spec: str) -> str:
        return next(t.name for run in (self.head, self.base) for t in run.targets if t.target == spec)

    def target_spec(self, name: str) -> str:
        is_of_base = any(name in (t.name, t.target) for t in self.base.targets)
        return (self.base if is_of_base else self.head).target_spec(name)


class PairGroup(FailureGroup):
    functions: list[FunctionRef] = Field(description="The first 100 at most.")
    suspect: int = Field(description="How many are calls of an unknown intrinsic, with the outcome `ok`.")
    flaky: int = Field(0, description="How many did not always repeat.")
    known: KnownFailure | None = Field(
        None, description="The policy's entry, if it excuses these new failures."
    )
    muted: Mute | None = Field(None, description="The mute that excuses them.")
    since: str | None = Field(None, description="Of what still fails: the version that first had it.")
    since_start: bool = Field(False, description="No earlier version is stored, so it may be older.")
    diff: str | None = Field(None, description="Of the smallest's code, if it is wrong.")

    @property
    def is_excused(self) -> bool:
        return bool(self.known or self.muted or self.expected)


class UnmetExpectation(BaseModel):
    """A RUN line that expects llc to fail, as base does."""

    module: str
    target: str
    head: str = Field(description="What head does instead.")


class LoneFunction(FunctionRef):
    outcome: Outcome = Field(description="At whichever stage failed.")
    signature: str | None
    bytes: int | None


class OneSided(BaseModel):
    """The functions that only one of two corpora has."""

    count: int = 0
    failing: int = 0
    functions: list[LoneFunction] = Field([], description="At most 100: failures, and then the largest.")


class KindChange(BaseModel):
    base: SignatureInfo
    head: SignatureInfo
    count: int
    unstable: int = Field(description="How many gave yet another result when run again.")
    smallest: FunctionRef


class Shift(BaseModel):
    functions: int = 0
    instructions: int = 0
    bytes: int = 0


class InstructionChange(DiffedFunction):
    base_instructions: int
    head_instructions: int
    base_bytes: int | None = None
    head_bytes: int | None = None

    @property
    def growth(self) -> int:
        """In bytes if both sides have them, or else in instructions."""
        if self.base_bytes is None or self.head_bytes is None:
            return self.head_instructions - self.base_instructions
        return self.head_bytes - self.base_bytes


class TargetComparison(BaseModel):
    target: str
    counts: Counts
    base_instructions: int = Field(description="Over the functions that both sides selected.")
    head_instructions: int
    base_only_instructions: int = Field(0, description=_MOVED)
    head_only_instructions: int = 0
    helped: Shift = Field(description="By bytes where both sides have them, like the next three.")
    hurt: Shift
    most_helped: list[InstructionChange]
    most_hurt: list[InstructionChange]
    steepest_growth: InstructionChange | None = Field(None, description="Relative to its size.")
    new_libcalls: dict[str, int] = Field(description="How many functions make each call only in head.")
    same_code: int = Field(0, description="How many of the changed have the same finished code.")
    renames: dict[str, str] = Field({}, description="Head's names for opcodes. Groups ignore these.")


class SizeChange(FunctionRef):
    base_bytes: int
    head_bytes: int


class TargetSize(TargetFindings):
    """Over the functions that both sides finished."""

    base_bytes: int = 0
    head_bytes: int = 0
    base_only_bytes: int = Field(0, description=_MOVED)
    head_only_bytes: int = 0
    grew: int = 0
    shrank: int = 0
    most_grown: list[SizeChange] = []
    steepest_growth: SizeChange | None = Field(None, description="Relative to its size.")
    base_frame_bytes: int | None = None
    head_frame_bytes: int | None = None
    base_spills: int | None = None
    head_spills: int | None = None


class NewSymbol(BaseModel):
    """An undefined symbol that head's code needs, where base's did not."""

    target: str
    symbol: str
    forbidden: bool
    count: int
    functions: list[FunctionRef] = Field(description="The first 100 at most.")


class ChangeGroup(BaseModel):
    group: str = Field("", description="Its name, for `changes --group`.")
    target: str
    removed: list[str]
    added: list[str]
    count: int
    instructions: int = Field(description="The net change over the group.")
    smallest: InstructionChange
    only_code: bool = Field(False, description="Selection is the same, and the diff is of the finished code.")
    diff: str


class MarkedFunction(FunctionRef):
    in_base: bool
    in_head: bool


class Suspect(MarkedFunction):
    """It calls an intrinsic that the engine did not know."""


class Breach(BaseModel):
    limit: str
    allowed: float
    percent: float
    target: str
    module: str | None
    function: str | None
    demangled: str | None = None
    source: str | None = None
    modules: int = 1


class Acceptance(BaseModel):
    comparison: int = Field(description="The one that was accepted.")
    reason: str
    by: str
    at: datetime


class Gate(BaseModel):
    policy: str | None = Field(None, description="Where it came from, or `none`. Null in a report of 0.1.0.")
    excused: int = Field(0, description="How many new failures are known, muted, or expected by a RUN line.")
    accepted: Acceptance | None = Field(None, description="If so, no finding fails the gate.")
    withdrawn: Acceptance | None = Field(None, description="Who took an acceptance back, and when.")
    no_longer_occurring: list[KnownFailure] = []
    breaches: list[Breach] = Field([], description="Of each limit on functions, the 1,000 worst.")
    unlisted_breaches: int = 0
    unchecked: list[str] = Field([], description="Limits for which some function could not be measured.")
    doubts: list[str] = Field([], description="What keeps the verdict from being `pass`, failures aside.")


@with_fields((check.key, GenericAlias(list, check.summary), []) for check in CHECKS)
class Report(BaseModel):
    comparison: int
    verdict: Verdict
    counts: Counts
    stages: list[Stage] = Field([Stage.SELECTION], description="Those that both sides were judged on.")
    not_compared: dict[Gap, int]
    base: Run
    head: Run
    warnings: list[str]
    new_failures: list[PairGroup]
    flaky: list[PairGroup] = Field(description="The new failures of which some did not always repeat.")
    unreadable: list[PairGroup]
    fixes: list[PairGroup]
    still_failing: list[PairGroup] = Field([], description="By head's signature; the 100 largest groups.")
    kind_changes: list[KindChange]
    targets: list[TargetComparison]
    execution: ExecutionCounts = Field(ExecutionCounts(), description="Of the functions with new code.")
    sizes: list[TargetSize] = []
    new_symbols: list[NewSymbol] = []
    changes: list[ChangeGroup] = Field(description="The 50 largest groups of each target.")
    change_groups: int = Field(description="How many groups there are in all.")
    suspects: list[Suspect] = Field(description="The first 100 at most.")
    suspect_count: int
    fallbacks: list[MarkedFunction] = Field(
        [], description="Left by GlobalISel to SelectionDAG; at most 100."
    )
    fallback_count: int = 0
    unmet_expectations: list[UnmetExpectation] = []
    only_in_base: OneSided = OneSided()
    only_in_head: OneSided = OneSided()
    repeats: int = Field(0, description="Further copies of inline functions: counted, but not weighed.")
    gate: Gate = Gate()

    @property
    def finding(self) -> str:
        """What the verdict rests on, in a few words."""
        gate = self.gate
        if self.verdict == Verdict.UNDETERMINED:
            return "; ".join(gate.doubts) or "not all could be compared"
        muted = sum(group.count for group in self.new_failures if group.muted and not group.known)
        wrong = sum(group.count for group in self.new_failures if group.stage == Stage.EXECUTION)
        kinds = {"with wrong code": wrong, "known": gate.excused - muted, "muted": muted}
        some = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
        others = {
            ("RUN line", " no longer failing as expected"): self.unmet_expectations,
            ("limit", " exceeded"): {breach.limit for breach in gate.breaches},
            ("forbidden call", ""): {each.symbol for each in self.new_symbols if each.forbidden},
        }
        found = [plural(self.counts.new_failure, "new failure") + f" ({some})" * bool(some)]
        found += [plural(len(each), noun) + rest for (noun, rest), each in others.items() if each]
        return ", ".join(found + ["accepted"] * bool(gate.accepted))

    def signatures(self) -> Iterator[SignatureInfo]:
        yield from (*self.new_failures, *self.flaky, *self.unreadable, *self.fixes, *self.still_failing)
        yield from (side for change in self.kind_changes for side in (change.base, change.head))


def _fields_of_checks() -> Iterator[tuple[str, Any, Any]]:
    for check in CHECKS:
        if check.has_figures:
            yield from ((f"{side}_{check.name}", float | None, None) for side in SIDES)
        else:
            yield check.line_key or check.name, Any, Field(None, description="What that check found.")


@with_fields(_fields_of_checks())
class Pair(FunctionRef):
    change: Change
    gap: Gap | None
    only_in: Literal["base", "head"] | None = Field(None, description="The other side's fields are null.")
    flaky: bool = Field(False, description="The failure did not always repeat.")
    stage: Stage | None = Field(None, description="Of head's failure, or else of base's.")
    differs: list[Literal["selection", "code"]] = []
    group: str | None = Field(None, description="Of a changed function: those that changed alike share it.")
    owner: str | None = Field(None, description="Of head's signature, or else of base's; like the next two.")
    link: str | None = None
    muted: Mute | None = Field(None, description="If a mute covers this function now.")
    base_outcome: Outcome | None = Field(description="At whichever stage failed, like the next three.")
    head_outcome: Outcome | None
    base_signature: str | None
    head_signature: str | None
    base_instructions: int | None
    head_instructions: int | None
    base_bytes: int | None = None
    head_bytes: int | None = None
    new_symbols: list[str] = []
    diff: str | None = Field(None, description="Only with `diff`.")
    code_diff: str | None = Field(None, description="Only with `code_diff`.")

    @property
    def growth(self) -> int:
        """In bytes if both sides have them, or else in instructions."""
        if self.base_bytes is None or self.head_bytes is None:
            return (self.head_instructions or 0) - (self.base_instructions or 0)
        return self.head_bytes - self.base_bytes
