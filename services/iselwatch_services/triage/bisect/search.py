"""The search of a bisection: from what is known of each build, which to try next, or what was found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.triage.models import BisectRequest, Finding, Judgement, Symptom


class Trial(BaseModel):
    """What is known of one build, and the jobs that will tell more."""

    runnable: bool
    probe_job: int | None = None
    shard_job: int | None = None
    obstacle: str | None = None  # why the build can say nothing about the function
    outcome: Outcome | None = None
    signature: str | None = None
    message: str | None = None
    instructions: int | None = None
    code: int | None = None

    @property
    def is_known(self) -> bool:
        return self.obstacle is not None or self.outcome is not None

    @property
    def has_failed(self) -> bool:
        return self.signature is not None


@dataclass(frozen=True)
class Search:
    """Without `wanted` builds or a `finding`, every build was skipped."""

    judgements: list[Judgement]
    symptom: Symptom | None = None
    wanted: list[int] = field(default_factory=list)
    finding: Finding | None = None
    before: int | None = None  # the last build that is unlike the newest
    after: int | None = None  # the first that is like the newest; the oldest itself if all are bad
    broke: tuple[int, int] | None = None  # the same two for the start of a fault that came and went


def search(trials: Sequence[Trial], request: BisectRequest, *, is_over: bool = False) -> Search:
    symptom = _symptom_asked(request)
    skipped = _skipped(trials, symptom, request.signature)
    if symptom is None and (ends := _ends(skipped)) and all(trials[end].is_known for end in ends):
        first, last = trials[ends[0]], trials[ends[-1]]
        has_grown = (last.instructions or 0) > (first.instructions or 0)
        telling = (first, last) if has_grown else trials
        is_failure = first is last or any(trial.has_failed and not trial.obstacle for trial in telling)
        symptom = Symptom.FAILURE if is_failure else Symptom.GROWTH
        skipped = _skipped(trials, symptom, request.signature)
    judgements = [Judgement.SKIPPED if skip else Judgement.UNTESTED for skip in skipped]
    ends = _ends(skipped)
    wanted = [end for end in ends if not trials[end].is_known]
    if wanted or not ends or symptom is None:
        return Search(judgements, symptom, wanted)

    oldest, newest = ends[0], ends[-1]
    for index, trial in enumerate(trials):
        if trial.is_known and not skipped[index]:
            is_bad = _is_bad(trial, symptom, trials[oldest], trials[newest], request.max_instructions)
            judgements[index] = Judgement.BAD if is_bad else Judgement.GOOD
    if judgements[oldest] == judgements[newest] == Judgement.BAD:
        return Search(judgements, symptom, finding=Finding.ALWAYS_BAD, after=oldest)
    if Judgement.BAD not in judgements:
        return Search(judgements, symptom, finding=Finding.GOOD, before=newest)

    # If the symptom came and went, the latest turn is the one that the newest build still shows.
    before, after = _turn(judgements, newest)
    broke = _turn(judgements, before) if judgements[oldest] == judgements[newest] else None
    for start, end in ((before, after), broke or (0, 0)):
        untested = [index for index in range(start, end) if judgements[index] == Judgement.UNTESTED]
        if untested and not is_over:
            return Search(judgements, symptom, [untested[len(untested) // 2]])
    finding = Finding.REGRESSED if judgements[newest] == Judgement.BAD else Finding.FIXED
    return Search(judgements, symptom, [], finding, before, after, broke)


def _turn(judgements: list[Judgement], until: int) -> tuple[int, int]:
    """The last earlier build that is judged otherwise than this one, and the first after it that is not."""
    other = Judgement.GOOD if judgements[until] == Judgement.BAD else Judgement.BAD
    before = max(index for index in range(until) if judgements[index] == other)
    return before, judgements.index(judgements[until], before)


def _symptom_asked(request: BisectRequest) -> Symptom | None:
    if request.signature is not None:
        return Symptom.FAILURE
    return Symptom.GROWTH if request.max_instructions is not None else request.symptom


def _skipped(trials: Sequence[Trial], symptom: Symptom | None, signature: str | None) -> list[bool]:
    """A failure other than the one sought may hide it, and hides the code for certain."""
    about_code = symptom in (Symptom.GROWTH, Symptom.CHANGE)
    return [
        trial.obstacle is not None
        or (trial.has_failed and (about_code or signature not in (None, trial.signature)))
        for trial in trials
    ]


def _ends(skipped: Sequence[bool]) -> list[int]:
    usable = [index for index, skip in enumerate(skipped) if not skip]
    return sorted({*usable[:1], *usable[-1:]})


def _is_bad(trial: Trial, symptom: Symptom, oldest: Trial, newest: Trial, limit: int | None) -> bool:
    if symptom == Symptom.FAILURE:
        return trial.has_failed
    if symptom == Symptom.CHANGE:
        return trial.code != oldest.code
    if limit is None:  # halfway, so that a small drift on the way is not taken for the jump
        first, last = oldest.instructions or 0, newest.instructions or 0
        limit = max(first, (first + last) // 2)
    return (trial.instructions or 0) > limit
