"""RUN lines that expect llc to fail. What they expect holds for a module, and not for each function."""

import re
from collections import defaultdict

from sqlalchemy import Connection, select

from iselwatch_services.comparisons.models import Comparison, UnmetExpectation
from iselwatch_services.results.outcomes import OF_EXECUTION, Outcome
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.results import of_result, results_of
from iselwatch_services.store.schema import corpus_modules, failures, results, run_jobs, shards
from iselwatch_services.targets import Expectation, Target

_ERROR, _CRASH, _LIMIT = "reports an error", "crashes", "passes a limit"
_FATAL = (Outcome.CRASH, Outcome.CANNOT_SELECT, Outcome.LEGALIZE_ERROR, Outcome.INVALID_MIR)
_ABORTED = re.compile(r"^(Stack dump:|PLEASE submit a bug report)", re.MULTILINE)

_Unit = tuple[str, str]  # a path and a target


class Expectations:
    def __init__(self, conn: Connection, comparison: Comparison) -> None:
        self._expected = {
            each.target: Target.of(each.target).expects for each in comparison.head.targets_to_fail
        }
        self._comparison = comparison
        self._are_finished = comparison.base.options.finish and comparison.head.options.finish
        self._before, self._after = (self._endings(conn, run) for run in (comparison.base, comparison.head))

    def excuses(self, path: str, target: str, outcome: str) -> bool:
        """Whether a new failure is what its line asks for."""
        expected = self._expected.get(target)
        if expected is None or outcome in OF_EXECUTION:
            return False
        return expected == Expectation.EITHER or _meets(expected, self._after[path, target])

    def unmet(self) -> list[UnmetExpectation]:
        """Where base failed as the line asks and head does not, so that lit would now fail the test."""
        return [
            UnmetExpectation(
                module=path,
                target=self._comparison.target_name(target),
                head=next((ending for ending in (_LIMIT, _CRASH, _ERROR) if ending in after), "succeeds"),
            )
            for (path, target), after in sorted(self._after.items())
            for expected in [self._expected[target]]
            if _meets(expected, self._before.get((path, target), set()))
            and not (_meets(expected, after) or Outcome.LOST in after)
        ]

    def _endings(self, conn: Connection, run: Run) -> dict[_Unit, set[str]]:
        """The ways in which plain llc would stop on each unit."""
        found: defaultdict[_Unit, set[str]] = defaultdict(set)
        if not self._expected:
            return found
        place, is_ours = (corpus_modules.c.path, shards.c.target), shards.c.target.in_(self._expected)
        units = (
            select(*place)
            .join_from(shards, run_jobs, run_jobs.c.job_id == shards.c.id)
            .join(corpus_modules, corpus_modules.c.module_id == shards.c.module_id)
            .where(run_jobs.c.run_id == run.id, corpus_modules.c.corpus_id == run.corpus.id, is_ours)
        )
        found.update({(path, target): set() for path, target in conn.execute(units)})
        failing = (
            select(*place, results.c.outcome, results.c.late, failures.c.stderr)
            .select_from(results_of(run).join(failures, of_result(failures, results)))
            .where(is_ours, ~results.c.suspect)
        )
        for path, target, outcome, late, stderr in conn.execute(failing):
            if late is None or (self._are_finished and late not in OF_EXECUTION):
                found[path, target] |= _ways(late or outcome, stderr, self._expected[target])
        return found


def _ways(outcome: str, stderr: str, expected: Expectation | None) -> set[str]:
    if outcome in (Outcome.TIMEOUT, Outcome.OUT_OF_MEMORY):
        return {_LIMIT}
    if outcome not in _FATAL:
        return {outcome if outcome == Outcome.LOST else _ERROR}
    if expected == Expectation.CRASH:
        return {_CRASH}
    if outcome == Outcome.INVALID_MIR:  # the line may well run without the verifier
        return set()
    # After some fatal errors llc exits, and after others it aborts.
    return {_ERROR if "LLVM ERROR: " in stderr and not _ABORTED.search(stderr) else _CRASH}


def _meets(expected: Expectation | None, endings: set[str]) -> bool:
    if expected == Expectation.CRASH:
        return _CRASH in endings
    return expected == Expectation.ERROR and endings == {_ERROR}
