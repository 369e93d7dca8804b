"""The search for the smallest module that still shows a finding."""

import hashlib
import re
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

from iselwatch_services.errors import InputError
from iselwatch_services.text import decode
from iselwatch_services.triage.models import ReducedCase, ReduceRequest
from iselwatch_workers.engines.driver import Driver
from iselwatch_workers.ir.body import find_definition, without_comments
from iselwatch_workers.ir.naming import as_searched, as_written
from iselwatch_workers.ir.text import split_entities
from iselwatch_workers.jobs.reduce import tidying
from iselwatch_workers.jobs.reduce.cutting import cut_down
from iselwatch_workers.jobs.reduce.goals import Evidence, Finder, find_goal
from iselwatch_workers.jobs.reduce.llvm_reduce import Reducer, find_reducers, oldest_major
from iselwatch_workers.jobs.subject import Subject
from iselwatch_workers.sandbox.process import Sandboxes

_HANG_SECONDS = 0.3
"""A candidate that takes this long is presumed to hang. Only the last has to prove it."""
_REPORT_SECONDS = 1
_UNDEFINED = re.compile(r"\b(?:undef|poison|null)\b")

OnProgress = Callable[[ReducedCase], bool]
"""Takes the best case so far, and says whether the search may go on."""


class _Stop(Exception):
    pass


@dataclass(frozen=True)
class _Candidate:
    module: str
    evidence: Evidence

    @property
    def instructions(self) -> int:
        return sum(entity.instruction_count for entity in split_entities(self.module) if entity.is_definition)

    @property
    def size(self) -> tuple[int, int]:
        return self.instructions, len(self.module)


class Search:
    def __init__(
        self,
        subject: Subject,
        drivers: list[Driver],
        request: ReduceRequest,
        on_progress: OnProgress,
        finders: Sequence[Finder] = (),
    ) -> None:
        """`drivers` is the base, if any, and the head."""
        self._symbol = subject.symbol
        self._drivers = drivers
        self._request = request
        self._on_progress = on_progress
        start = find_goal(subject, drivers[-1], drivers[0] if drivers[1:] else None, request, finders)
        self._goal = start.goal
        self._best = self._lead = _Candidate(start.module, start.evidence)  # the lead may be unproven
        definition = find_definition(start.module, self._symbol)
        self._original = definition.instruction_count if definition else 0
        self._timeout = request.options.timeout
        patience = _HANG_SECONDS if self._goal.is_hang else max(2, 10 * start.seconds)
        self._patience = min(patience, self._timeout)
        self._verdicts: dict[bytes, bool] = {}
        self._candidates = 0
        self._started = self._reported = time.monotonic()
        self.was_asked_to_stop = False

    def run(self, earlier: ReducedCase | None) -> ReducedCase:
        """`earlier` is where another attempt left off."""
        if earlier:
            self._started -= earlier.seconds
            self._candidates = earlier.candidates
            self._adopt(as_searched(earlier.ir, earlier.function, self._symbol), self._timeout)
        minimal = False
        with closing(Sandboxes()) as sandboxes, suppress(_Stop):
            while True:
                self._shrink(sandboxes)
                if minimal := self._prove_lead():
                    break
                # It was only slow. Start again from the last real hang, with more patience.
                self._patience, self._verdicts = min(4 * self._patience, self._timeout), {}
        if not minimal:
            self._tidy()
            self._prove_lead()
        return self._case(minimal=minimal)

    def _shrink(self, sandboxes: Sandboxes) -> None:
        reducer, module = self._choose_reducer(sandboxes)
        while True:
            module = cut_down(module, self._symbol, self._is_interesting)
            before = self._lead.instructions
            reducer.reduce(module, partial(self._is_defined_and_interesting, module), self._tick)
            if self._lead.instructions >= before:
                break
            module = without_comments(reducer.reprint(self._lead.module, self._tick) or self._lead.module)
        self._tidy()

    def _choose_reducer(self, sandboxes: Sandboxes) -> tuple[Reducer, str]:
        """The first that reads the module, and whose print of it still shows the finding."""
        engines = [driver.engine for driver in self._drivers]
        reducers = find_reducers(engines, sandboxes)
        advice = f"install it (`apt install llvm-{oldest_major(engines)}`), or build it beside llc"
        if not reducers:
            raise InputError(f"reducing needs llvm-reduce on PATH: {advice}")
        module = tidying.for_target(self._lead.module, self._drivers[-1].target, self._data_layout())
        for reducer in reducers:
            for form in (module, self._lead.module):
                printed = reducer.reprint(form, self._tick)
                # The print becomes the lead even if it is longer: all later candidates are spelt like it.
                if printed and self._adopt(printed := without_comments(printed), self._patience):
                    return reducer, printed
        tried = ", ".join(str(reducer.major) for reducer in reducers)
        raise InputError(
            f"the finding does not repeat on the module as llvm-reduce prints it (tried LLVM {tried}). "
            f"Unless the failure is erratic, it needs the engine's own llvm-reduce: {advice}"
        )

    def _data_layout(self) -> str:
        """Printing spells out default alignments, and they must be the target's."""
        ended = self._drivers[-1].run(["-stop-after=finalize-isel"])
        return "".join(re.findall(r'target datalayout = "[^"]*"', decode(ended.stdout))[:1])

    def _is_defined_and_interesting(self, start: str, text: str) -> bool:
        """Nobody wants to fix a case that newly stores through null, or computes on poison."""
        return len(_UNDEFINED.findall(text)) <= len(_UNDEFINED.findall(start)) and self._is_interesting(text)

    def _is_interesting(self, text: str) -> bool:
        self._tick()
        module = without_comments(text)
        key = hashlib.sha256(module.encode("latin-1")).digest()
        if key not in self._verdicts:
            evidence = self._check(module, self._patience)
            self._verdicts[key] = evidence is not None
            if evidence is not None and (candidate := _Candidate(module, evidence)).size < self._lead.size:
                self._take(candidate, self._patience)
        return self._verdicts[key]

    def _check(self, module: str, seconds: float) -> Evidence | None:
        if find_definition(module, self._symbol) is None:
            return None
        self._candidates += 1
        return self._goal.check(module, seconds)

    def _take(self, candidate: _Candidate, seconds: float) -> None:
        self._lead = candidate
        if not self._goal.is_hang or seconds >= self._timeout:
            self._best = candidate

    def _adopt(self, module: str, seconds: float) -> bool:
        """Make it the lead, whatever its size, if it shows the finding."""
        if module != self._lead.module and (evidence := self._check(module, seconds)) is not None:
            self._take(_Candidate(module, evidence), seconds)
        return module == self._lead.module

    def _tidy(self) -> None:
        """Each step is checked like any candidate."""
        target = self._drivers[-1].target
        self._adopt(tidying.for_target(self._lead.module, target), self._patience)
        self._adopt(tidying.without_intrinsic_attributes(self._lead.module), self._patience)
        self._adopt(tidying.with_short_names(self._lead.module, self._symbol), self._patience)

    def _prove_lead(self) -> bool:
        lead, self._lead = self._lead, self._best
        return self._adopt(lead.module, self._timeout)

    def _tick(self) -> None:
        now = time.monotonic()
        if now - self._started > self._request.budget:
            raise _Stop
        if now - self._reported > _REPORT_SECONDS:
            self._reported = now
            if not self._on_progress(self._case(minimal=False)):
                self.was_asked_to_stop = True
                raise _Stop

    def _case(self, *, minimal: bool) -> ReducedCase:
        module = self._best.module
        definition = find_definition(module, self._symbol)
        text, function = as_written(without_comments(module), self._symbol)
        return ReducedCase(
            # Bytes beyond ASCII stand only in strings, where LLVM's escapes mean the same.
            ir=decode(re.sub(rb"[\x00\x80-\xff]", _escape, text.encode("latin-1"))),
            function=function,
            ir_instructions=definition.instruction_count if definition else 0,
            original_ir_instructions=self._original,
            cause=tidying.cause_of(module, self._symbol),
            minimal=minimal,
            candidates=self._candidates,
            seconds=round(time.monotonic() - self._started, 1),
            **self._best.evidence,
        )


def _escape(byte: re.Match[bytes]) -> bytes:
    return b"\\%02X" % byte[0][0]
