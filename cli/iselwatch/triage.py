"""Triage on this machine or on a server: handing over the module, and waiting for the answer."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from iselwatch.backend import Backend
from iselwatch.remote import Remote
from iselwatch_services.corpora.content import digest_of
from iselwatch_services.corpora.sources import Sources
from iselwatch_services.errors import InputError, IselwatchError, UnavailableError
from iselwatch_services.paging import Page
from iselwatch_services.text import decode
from iselwatch_services.triage.explain.patterns import Coverage, PatternChanges
from iselwatch_services.triage.explain.traces import Trace
from iselwatch_services.triage.models import (
    Bisection,
    BisectRequest,
    BugReport,
    Cause,
    ExplainRequest,
    Explanation,
    ReduceRequest,
    Reduction,
    ReductionQuery,
    State,
    TriageRequest,
)

if TYPE_CHECKING:
    from iselwatch.local import Local
    from iselwatch_services.triage.service import Triage

T = TypeVar("T", bound=TriageRequest)
AnyTriage: TypeAlias = "Triage | RemoteTriage"


class RemoteTriage:
    """`Triage` over HTTP."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    def submit_reduction(self, request: ReduceRequest) -> Reduction:
        return self._remote.post("/reductions", Reduction, request)

    def get_reduction(self, reduction_id: int) -> Reduction:
        return self._remote.get(f"/reductions/{reduction_id}", Reduction)

    def list_reductions(self, query: ReductionQuery) -> Page[Reduction]:
        return self._remote.get("/reductions", Page[Reduction], query)

    def cancel_reduction(self, reduction_id: int) -> Reduction:
        return self._remote.post(f"/reductions/{reduction_id}/cancel", Reduction)

    def get_bug_report(self, reduction_id: int) -> BugReport:
        return self._remote.get(f"/reductions/{reduction_id}/report", BugReport)

    def list_causes(self, signature: str) -> list[Cause]:
        return self._remote.get(f"/signatures/{signature}/causes", list[Cause])

    def submit_bisection(self, request: BisectRequest) -> Bisection:
        return self._remote.post("/bisections", Bisection, request)

    def get_bisection(self, bisection_id: int) -> Bisection:
        return self._remote.get(f"/bisections/{bisection_id}", Bisection)

    def cancel_bisection(self, bisection_id: int) -> Bisection:
        return self._remote.post(f"/bisections/{bisection_id}/cancel", Bisection)

    def submit_explanation(self, request: ExplainRequest) -> Explanation:
        return self._remote.post("/explanations", Explanation, request)

    def get_explanation(self, explanation_id: int) -> Explanation:
        return self._remote.get(f"/explanations/{explanation_id}", Explanation)

    def cancel_explanation(self, explanation_id: int) -> Explanation:
        return self._remote.post(f"/explanations/{explanation_id}/cancel", Explanation)

    def get_trace(self, explanation_id: int) -> Trace:
        return self._remote.get(f"/explanations/{explanation_id}/trace", Trace)

    def pattern_coverage(self, run_id: int) -> list[Coverage]:
        return self._remote.get(f"/runs/{run_id}/patterns", list[Coverage])

    def pattern_changes(self, comparison_id: int) -> list[PatternChanges]:
        return self._remote.get(f"/comparisons/{comparison_id}/patterns", list[PatternChanges])


def triage_of(backend: Backend) -> AnyTriage:
    if isinstance(backend, Remote):
        return RemoteTriage(backend)
    from iselwatch_services.triage.service import Triage

    return Triage(backend.db, backend.own_engines)


def checked_signature(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{16}", text):
        raise InputError(f"{text!r} is not a signature, which has 16 hexadecimal digits")
    return text


def add_subject(backend: Backend, file: str | os.PathLike[str], function: str, target: str) -> dict[str, Any]:
    """Store one file, and return the fields of a request that name the function in it."""
    if not os.fspath(file).lower().endswith((".ll", ".bc")):
        raise InputError(f"{file} is not a .ll or .bc file")
    path, content = next(iter(Sources([file], backend.settings)))
    if isinstance(backend, Remote):
        backend.request("PUT", f"/modules/{digest_of(content)}", content=content)
    else:
        from iselwatch_services.corpora.catalog import store_module

        store_module(backend.db, content)
    name = decode(os.fsencode(function))
    return {"module": path, "module_digest": digest_of(content), "function": name, "target": target}


def wait_for(
    backend: Backend,
    inquiry: T,
    get: Callable[[int], T],
    cancel: Callable[[int], object],
    on_progress: Callable[[T], None] = lambda inquiry: None,
) -> T:
    """Raises unless it finishes. An interrupt cancels it."""
    request_id, started = inquiry.id, time.monotonic()
    if inquiry.is_open:
        working = backend.working_on([]) if isinstance(backend, Remote) else _working(backend, inquiry)
        try:
            with working as tick:
                while inquiry.is_open:
                    on_progress(inquiry)
                    time.sleep(min(0.02 + (time.monotonic() - started) / 20, 0.5))
                    tick()
                    inquiry = backend.persist(lambda: get(request_id))
        except KeyboardInterrupt:
            with suppress(IselwatchError):
                cancel(request_id)
            raise
    if inquiry.state == State.REJECTED:
        raise InputError(inquiry.error)
    if inquiry.state != State.FINISHED:
        raise UnavailableError(f"the work was {inquiry.state}{f': {inquiry.error}' if inquiry.error else ''}")
    return inquiry


@contextmanager
def _working(local: "Local", inquiry: TriageRequest) -> Iterator[Callable[[], None]]:
    from iselwatch_services import coordinator
    from iselwatch_services.triage.reduce.automatic import advance_bisections
    from iselwatch_workers.runtime.pool import LocalPool

    engines = {engine.identity.digest: engine for engine in local.engines.values()}

    def step() -> None:
        coordinator.sweep(local.db, local.settings.max_attempts)
        advance_bisections(local.db)

    def tick() -> None:
        pool.mend()
        local.persist(step)

    size = 2 if isinstance(inquiry, Bisection) else 1  # both ends are tried at once
    with LocalPool(local.db, local.settings, lambda: engines, size) as pool:
        yield tick
