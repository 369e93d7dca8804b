"""Waiting for a run or a comparison to end."""

import time
from collections.abc import Callable
from contextlib import suppress

from iselwatch.backend import Backend
from iselwatch_services.comparisons.models import Comparison, ComparisonState, Report
from iselwatch_services.errors import InputError, IselwatchError, UnavailableError
from iselwatch_services.runs.models import Progress, Run, RunState
from iselwatch_services.runs.summary import RunSummary

OnProgress = Callable[[Progress], None]
_ENDED = (RunState.FINISHED, RunState.REJECTED, RunState.CANCELLED)


def wait_for_run(backend: Backend, run: Run, on_progress: OnProgress) -> RunSummary:
    """An interrupt cancels the run. Its finished shards stay, so the next one does only the rest."""
    _wait(
        backend, [run], lambda: backend.run_progress(run.id), lambda: backend.cancel_run(run.id), on_progress
    )
    summary = backend.run_summary(run.id)
    _require_finished(f"run {run.id}", summary.about.state, summary.about.error)
    return summary


def wait_for_comparison(backend: Backend, comparison: Comparison, on_progress: OnProgress) -> Report:
    _wait(
        backend,
        [comparison.base, comparison.head],
        lambda: backend.comparison_progress(comparison.id),
        lambda: backend.cancel_comparison(comparison.id),
        on_progress,
    )
    ended = backend.get_comparison(comparison.id)
    _require_finished(f"comparison {ended.id}", ended.state, ended.error)
    return backend.get_report(ended.id)


def _wait(
    backend: Backend,
    runs: list[Run],
    ask: Callable[[], Progress],
    cancel: Callable[[], object],
    on_progress: OnProgress,
) -> None:
    started = time.monotonic()
    try:
        with backend.working_on(runs) as tick:
            while True:
                tick()
                asked = time.monotonic()
                progress = backend.persist(ask)
                on_progress(progress)
                if progress.stage in _ENDED:
                    return
                time.sleep(_pause(progress, asked - started, time.monotonic() - asked))
    except KeyboardInterrupt:
        with suppress(IselwatchError):
            cancel()
        raise


def _pause(progress: Progress, waited: float, asking: float) -> float:
    """Asking costs more the larger the run, so ask often only while little has passed or little is left."""
    usual = min(max(1, 100 * asking), 10)
    return min(0.02 + waited / 20, usual / 5 if progress.done >= 0.98 * progress.total else usual)


def _require_finished(what: str, state: RunState | ComparisonState, error: str | None) -> None:
    if state == RunState.REJECTED:
        raise InputError(error)
    if state != RunState.FINISHED:
        raise UnavailableError(error or f"{what} was {state}")
