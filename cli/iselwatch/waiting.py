"""Waiting for a run, a comparison or a triage request to end. An interrupt cancels it."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from iselwatch.backend import Backend
from iselwatch_services.comparisons.models import Comparison, Report
from iselwatch_services.errors import InputError, IselwatchError, UnavailableError
from iselwatch_services.queue.jobs import Owner
from iselwatch_services.reports.summary import RunSummary
from iselwatch_services.runs.models import Progress, Run
from iselwatch_services.triage.models import TriageRequest

T = TypeVar("T", bound=TriageRequest)
S = TypeVar("S", bound=Progress | TriageRequest)
OnProgress = Callable[[Progress], None]


def _ignore(_progress: object) -> None:
    pass


def wait_for_run(backend: Backend, run: Run, on_progress: OnProgress = _ignore) -> RunSummary:
    _wait(backend, [run.owner], backend.run_progress, backend.cancel_run, on_progress)
    summary = backend.run_summary(run.id)
    _require_finished(summary.about)
    return summary


def wait_for_comparison(backend: Backend, comparison: Comparison, on_progress: OnProgress) -> Report:
    owners = [comparison.owner, comparison.base.owner, comparison.head.owner]
    _wait(backend, owners, backend.comparison_progress, backend.cancel_comparison, on_progress)
    _require_finished(backend.get_comparison(comparison.id))
    return backend.get_report(comparison.id)


def wait_for(backend: Backend, request: T, on_progress: Callable[[T], None] = _ignore) -> T:
    if request.is_open:
        get, cancel = (getattr(backend, f"{verb}_{request.owner.kind}") for verb in ("get", "cancel"))
        request = _wait(backend, [request.owner], get, cancel, on_progress)
    _require_finished(request)
    return request


def _wait(
    backend: Backend,
    owners: Sequence[Owner],
    ask: Callable[[int], S],
    cancel: Callable[[int], object],
    on_progress: Callable[[S], None],
) -> S:
    """For the first of the owners."""
    started = time.monotonic()
    try:
        with backend.working_on(owners) as tick:
            while True:
                tick()
                asked = time.monotonic()
                on_progress(state := ask(owners[0].id))
                if not state.is_open:
                    return state
                time.sleep(_pause(state, asked - started, time.monotonic() - asked))
    except KeyboardInterrupt:
        with suppress(IselwatchError):
            cancel(owners[0].id)
        raise


def _pause(state: Progress | TriageRequest, waited: float, asking: float) -> float:
    """Asking costs more the larger the run, so ask often only while little has passed or little is left."""
    usual = min(max(1, 100 * asking), 10)
    is_far = isinstance(state, Progress) and state.done < 0.98 * state.total
    return min(0.02 + waited / 20, usual if is_far else usual / 5)


def _require_finished(ended: Run | Comparison | TriageRequest) -> None:
    if ended.state == "rejected":
        raise InputError(ended.error)
    if ended.state != "finished":
        why = f": {ended.error}" if ended.error else ""
        raise UnavailableError(f"{ended.owner.kind} {ended.id} was {ended.state}{why}")
