"""The search of a bisection: from what is known of each build, which to try next, or what was found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from pydantic import BaseModel

from iselwatch_services.results.outcomes import OF_EXECUTION, Outcome
from iselwatch_services.triage.models import BisectRequest, Finding, Judgement, Measure, Symptom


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
    finished: str | None = None
    bytes: int | None = None
    needs: list[str] = []
    execution_job: int | None = None
    is_executed: bool = False
    can_pair: bool = False  # one worker has it and every earlier build
    pair_job: int | None = None
    is_paired: bool = False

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
    measure: Measure = Measure.INSTRUCTIONS


def search(trials: Sequence[Trial], request: BisectRequest, *, is_over: bool = False) -> Search:
    symptom = symptom_asked(request)
    skipped = _skipped(trials, symptom, request.signature)
    if symptom is None and (ends := _ends(skipped)) and all(trials[end].is_known for end in ends):
        first, last = trials[ends[0]], trials[ends[-1]]
        has_grown = any(size(last, each) > size(first, each) for each in Measure)
        telling = (first, last) if has_grown else trials
        is_failure = first is last or any(trial.has_failed and not trial.obstacle for trial in telling)
        in_code = Symptom.SYMBOL if new_needs(last, first, None) else Symptom.GROWTH
        symptom = Symptom.FAILURE if is_failure else in_code
        skipped = _skipped(trials, symptom, request.signature)
    judgements = [Judgement.SKIPPED if skip else Judgement.UNTESTED for skip in skipped]
    ends = _ends(skipped)
    wanted = [end for end in ends if not trials[end].is_known]
    if wanted or not ends or symptom is None:
        return Search(judgements, symptom, wanted)

    oldest, newest = ends[0], ends[-1]
    measure = _measure(request, trials[oldest], trials[newest])
    for index, trial in enumerate(trials):
        if trial.is_known and not skipped[index]:
            is_bad = _is_bad(trial, symptom, trials[oldest], trials[newest], request, measure)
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
    return Search(judgements, symptom, [], finding, before, after, broke, measure)


def _turn(judgements: list[Judgement], until: int) -> tuple[int, int]:
    """The last earlier build that is judged otherwise than this one, and the first after it that is not."""
    other = Judgement.GOOD if judgements[until] == Judgement.BAD else Judgement.BAD
    before = max(index for index in range(until) if judgements[index] == other)
    return before, judgements.index(judgements[until], before)


def symptom_asked(request: BisectRequest) -> Symptom | None:
    if request.signature is not None:
        return Symptom.FAILURE
    if request.needs is not None:
        return Symptom.SYMBOL
    of_growth = (request.max_instructions, request.max_bytes, request.measure)
    return request.symptom if of_growth == (None, None, None) else Symptom.GROWTH


def _measure(request: BisectRequest, oldest: Trial, newest: Trial) -> Measure:
    if request.measure or request.max_bytes is not None:
        return request.measure or Measure.BYTES
    grown = [each for each in Measure if size(newest, each) > size(oldest, each)]
    return grown[0] if grown and request.max_instructions is None else Measure.INSTRUCTIONS


def size(trial: Trial, measure: Measure) -> int:
    return (trial.bytes if measure == Measure.BYTES else trial.instructions) or 0


def new_needs(trial: Trial, oldest: Trial, glob: str | None) -> list[str]:
    if glob is not None:
        return [symbol for symbol in trial.needs if fnmatchcase(symbol, glob)]
    return [symbol for symbol in trial.needs if symbol not in oldest.needs] if oldest.finished else []


def to_execute(trials: Sequence[Trial], request: BisectRequest) -> list[int]:
    """The builds whose code is still to be run: the ends, and if one is wrong, all that have been tried."""
    ends = _ends([trial.obstacle is not None for trial in trials])
    if not _runs_code(request):
        return []
    is_wrong = any(trial.outcome == Outcome.MISCOMPILE for trial in trials)
    if not is_wrong and ends and trials[ends[-1]].has_failed:
        return []
    owing = [
        i for i, t in enumerate(trials) if t.finished and not (t.has_failed or t.is_executed or t.obstacle)
    ]
    return (
        owing
        if is_wrong
        else [index for index in owing if index in ends and all(trials[e].is_known for e in ends)]
    )


def to_pair(trials: Sequence[Trial], request: BisectRequest) -> list[tuple[int, int]]:
    """The builds that are right alone, each with the oldest to be run beside: that shows a change of ABI."""
    ends = _ends([trial.obstacle is not None for trial in trials])
    if not (_runs_code(request) and ends and (oldest := trials[ends[0]]).finished) or oldest.has_failed:
        return []
    is_wrong = any(trial.is_paired and trial.outcome in OF_EXECUTION for trial in trials)
    return [
        (ends[0], index)
        for index, trial in enumerate(trials)
        if (is_wrong or index == ends[-1])
        and trial.can_pair
        and trial.finished not in (None, oldest.finished)
        if not (trial.has_failed or trial.is_paired or trial.obstacle)
    ]


def _runs_code(request: BisectRequest) -> bool:
    return request.execute and request.options.finish and symptom_asked(request) in (None, Symptom.FAILURE)


def _skipped(trials: Sequence[Trial], symptom: Symptom | None, signature: str | None) -> list[bool]:
    """A failure other than the one sought may hide it, and hides the code for certain."""
    about_code = symptom not in (None, Symptom.FAILURE)
    return [
        trial.obstacle is not None
        or (trial.has_failed and (about_code or signature not in (None, trial.signature)))
        for trial in trials
    ]


def _ends(skipped: Sequence[bool]) -> list[int]:
    usable = [index for index, skip in enumerate(skipped) if not skip]
    return sorted({*usable[:1], *usable[-1:]})


def _is_bad(
    trial: Trial, symptom: Symptom, oldest: Trial, newest: Trial, request: BisectRequest, measure: Measure
) -> bool:
    if symptom == Symptom.FAILURE:
        return trial.has_failed
    if symptom == Symptom.CHANGE:
        is_finished = trial.finished and oldest.finished
        return trial.code != oldest.code or bool(is_finished and trial.finished != oldest.finished)
    if symptom == Symptom.SYMBOL:
        return bool(new_needs(trial, oldest, request.needs))
    limit = request.max_bytes if measure == Measure.BYTES else request.max_instructions
    if limit is None:  # halfway, so that a small drift on the way is not taken for the jump
        first, last = size(oldest, measure), size(newest, measure)
        limit = max(first, (first + last) // 2)
    return size(trial, measure) > limit
