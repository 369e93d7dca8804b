"""Sums over results. They are kept per shard and per run and target, so that no report reads every row."""

import re
from bisect import bisect_left
from collections import Counter

from pydantic import BaseModel

from iselwatch_services.results.outcomes import Outcome, Stage
from iselwatch_services.results.records import Failure, Selected

TIME_BUCKETS_US = tuple(step * 10**power for power in range(1, 8) for step in (1, 2, 3, 5, 7))
"""Upper bounds of the selection-time histogram. One more bucket takes what is above the last."""

_UNKNOWN_FEATURE = re.compile(r"function attributes name the unknown feature '(.*)', which is ignored")


class Totals(BaseModel):
    functions: int = 0
    outcomes: dict[str, int] = {}
    late_failures: dict[str, int] = {}  # of the selected functions, by their outcome at a later stage
    executions: dict[str, int] = {}
    signatures: dict[str, int] = {}
    suspects: int = 0
    fallbacks: int = 0  # functions that GlobalISel left to SelectionDAG
    instructions: int = 0
    ir_instructions: int = 0  # of the selected functions
    bytes: int = 0
    select_us: int = 0
    time_buckets: dict[int, int] = {}  # by index into TIME_BUCKETS_US
    opcodes: dict[str, int] = {}
    libcalls: dict[str, int] = {}  # functions that make each call
    needs: dict[str, int] = {}  # functions whose code needs each symbol
    warnings: dict[str, int] = {}  # shards that gave each

    @property
    def ends(self) -> Counter[str]:
        """Functions by their outcome at the stage that failed, or else the last. A suspect has failed."""
        late = Counter(self.late_failures) + Counter({Outcome.CANNOT_SELECT.value: self.suspects})
        return Counter(self.outcomes) + late - Counter({Outcome.OK.value: late.total()})

    @property
    def lost(self) -> int:
        return self.ends[Outcome.LOST]

    @property
    def failed(self) -> int:
        """At any stage. A lost result says nothing about the engine."""
        return self.functions - self.lost - self.ends[Outcome.OK]

    @property
    def selected(self) -> int:
        return self.outcomes.get(Outcome.OK, 0)

    def warning_lines(self) -> list[str]:
        """One foreign CPU brings a dozen unknown features, which make one line."""
        features = sorted(
            found[1] for warning in self.warnings if (found := _UNKNOWN_FEATURE.fullmatch(warning))
        )
        others = sorted(warning for warning in self.warnings if not _UNKNOWN_FEATURE.fullmatch(warning))
        return others + [
            f"function attributes name unknown features, which are ignored: {' '.join(features)}"
        ] * bool(features)

    def add(self, other: "Totals") -> None:
        for name, theirs in other:
            ours = getattr(self, name)
            if isinstance(ours, dict):
                for key, count in theirs.items():
                    ours[key] = ours.get(key, 0) + count
            else:
                setattr(self, name, ours + theirs)


def time_bucket(select_us: int) -> int:
    return bisect_left(TIME_BUCKETS_US, select_us)


def outcome_of(result: Selected | Failure) -> Outcome:
    """Of selection."""
    return Outcome.OK if isinstance(result, Selected) or late_failure_of(result) else result.signature.outcome


def failure_of(result: Selected | Failure) -> Failure | None:
    """At whichever stage comes first."""
    return result.suspect or late_failure_of(result) if isinstance(result, Selected) else result


def late_failure_of(result: Selected | Failure) -> Failure | None:
    if isinstance(result, Failure):  # of a module without functions, it may be late
        return result if result.signature.stage == Stage.FINISH else None
    if result.suspect:
        return None
    if isinstance(result.finish, Failure):
        return result.finish
    return (result.finish and result.finish.refusal) or result.miscompile
