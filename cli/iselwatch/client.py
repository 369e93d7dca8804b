"""The Python client."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Self

import pandas as pd

from iselwatch.arguments import add_subject, checked, checked_signature, policy_fields
from iselwatch.backend import connect
from iselwatch.frames import frame_of
from iselwatch.reports import Reports
from iselwatch.waiting import wait_for, wait_for_comparison, wait_for_run
from iselwatch_services.comparisons.acceptance import AcceptRequest
from iselwatch_services.comparisons.models import Pair, Report
from iselwatch_services.comparisons.search import PairQuery
from iselwatch_services.corpora.catalog import Corpus
from iselwatch_services.corpora.names import split_version
from iselwatch_services.defaults import REDUCE_BUDGET, REDUCE_TIMEOUT
from iselwatch_services.errors import InputError
from iselwatch_services.paging import every_item
from iselwatch_services.reports.summary import RunSummary
from iselwatch_services.runs.catalog import RunQuery
from iselwatch_services.runs.models import Progress, Run
from iselwatch_services.runs.results import Result, ResultQuery
from iselwatch_services.settings import load_settings, sqlite_url
from iselwatch_services.signatures.catalog import FailureGroup, FailureQuery
from iselwatch_services.signatures.edits import SignatureChange, SignatureRecord
from iselwatch_services.submissions import ComparisonRequest, RunRequest
from iselwatch_services.triage.explain.patterns import Coverage, PatternChanges
from iselwatch_services.triage.explain.traces import Trace
from iselwatch_services.triage.models import (
    Bisection,
    BisectRequest,
    BugReport,
    Cause,
    ExplainRequest,
    ReduceRequest,
    Reduction,
    ReductionQuery,
)

_PAGE: dict[str, Any] = {"limit": 2000}


class Client:
    """Works where the commands do: on the server in ISELWATCH_SERVER, or else here, on ISELWATCH_DB.

    Give `url` or `db` to choose. On a store, engines are commands, and run in `jobs` processes.
    Wrong input raises `InputError`. A server that stays away raises `UnavailableError`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        db: str | os.PathLike[str] | None = None,
        jobs: int | None = None,
    ) -> None:
        settings = load_settings()
        if url and db:
            raise InputError("give either a server's URL or a store")
        if db:
            store = os.fspath(db)
            settings.server, settings.db = None, store if "://" in store else sqlite_url(store)
        settings.server, settings.token = url or settings.server, token or settings.token
        self._backend = connect(settings, jobs)
        self.reports = Reports(self._backend)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._backend.close()

    def upload(self, *paths: str | os.PathLike[str], name: str | None = None) -> Corpus:
        """Store files, folders and archives as a corpus. Only modules that the server lacks are sent."""
        return self._backend.add_corpus(paths, name)

    def run(
        self,
        corpus: Corpus | str,
        *,
        engine: str,
        targets: Sequence[str] = (),
        run_lines: bool = False,
        options: dict[str, Any] | None = None,
        labels: dict[str, Any] | None = None,
        idempotency_key: str | None = None,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> RunSummary:
        """Select a corpus, given as `upload` returns it or as NAME[@VERSION], and wait for the end."""
        request = checked(
            RunRequest, **_submission(corpus, targets, run_lines, options, labels), engine=engine
        )
        self._prepare(engine)
        return wait_for_run(self._backend, self._backend.submit_run(request, idempotency_key), on_progress)

    def compare(
        self,
        corpus: Corpus | str | None = None,
        *,
        base: str | int,
        head: str | int,
        base_corpus: Corpus | str | None = None,
        targets: Sequence[str] = (),
        run_lines: bool = False,
        options: dict[str, Any] | None = None,
        labels: dict[str, Any] | None = None,
        policy: str | os.PathLike[str] | None = None,
        idempotency_key: str | None = None,
        on_progress: Callable[[Progress], None] = lambda progress: None,
        **wanted: bool,
    ) -> Report:
        """Compare, and wait for the verdict. Each side is an engine's name or a stored run's id.

        `base_corpus` is for the base engine, if the IR changed too.
        `policy` is the path of a file that replaces the corpus's own. `timing` and `execute` switch checks.
        """
        checks = {**policy_fields(policy), **wanted}
        sides = {
            name if isinstance(side, str) else f"{name}_run": side
            for name, side in (("base", base), ("head", head))
        }
        request = checked(
            ComparisonRequest,
            **_submission(corpus, targets, run_lines, options, labels),
            **sides,
            **_corpus_fields(base_corpus, "base_"),
            checks=checks,
        )
        self._prepare(base, head)
        return wait_for_comparison(
            self._backend, self._backend.submit_comparison(request, idempotency_key), on_progress
        )

    def summary(self, run: int) -> RunSummary:
        return self._backend.run_summary(run)

    def report(self, comparison: int) -> Report:
        return self._backend.get_report(comparison)

    def cancel(self, run: int) -> Run:
        return self._backend.cancel_run(run)

    def retry(self, run: int, engine: str | None = None) -> RunSummary:
        """Select the run's lost shards again, and wait for the end. On a store, give its engine again."""
        if not self._backend.settings.server:
            self._backend.require_engine(self._backend.get_run(run), engine)
        summary = wait_for_run(self._backend, self._backend.retry_run(run))
        self._backend.decide_again(summary.about)
        return summary

    def accept(self, comparison: int, reason: str) -> Report:
        """Take what fails a comparison as intended, so that it and its reruns pass."""
        return self._backend.accept_comparison(comparison, checked(AcceptRequest, reason=reason))

    def signature(self, signature: str) -> SignatureRecord:
        return self._backend.get_signature(checked_signature(signature))

    def set_signature(self, signature: str, **changes: Any) -> SignatureRecord:
        """Changes: owner, link, mute_until, reason, function, module, target, unmute."""
        return self._backend.change_signature(
            checked_signature(signature), checked(SignatureChange, **changes)
        )

    def case(self, digest: str) -> bytes:
        """The input that reproduces a failure."""
        return self._backend.get_case(digest)

    def runs(self, **filters: str) -> pd.DataFrame:
        """A row per run. Filters: state, engine, corpus, branch, commit, pull_request."""
        return frame_of(Run, every_item(self._backend.list_runs, checked(RunQuery, **filters)))

    def results(self, run: int, **filters: str | bool) -> pd.DataFrame:
        """A row per result. Filters: target, module, function, outcome, signature, failed, fallback, full."""
        query = checked(ResultQuery, **(_PAGE | filters))
        return frame_of(Result, every_item(lambda page: self._backend.list_results(run, page), query))

    def failures(self, run: int, **filters: str) -> pd.DataFrame:
        """A row per signature. Filters: target, outcome."""
        query = checked(FailureQuery, **(_PAGE | filters))
        return frame_of(FailureGroup, every_item(lambda page: self._backend.list_failures(run, page), query))

    def changes(self, comparison: int, **filters: str | bool) -> pd.DataFrame:
        """A row per function that differs.

        Filters: change, target, module, function, signature, stage, differs, group, sort, diff, code_diff.
        """
        query = checked(PairQuery, **(_PAGE | filters))
        return frame_of(Pair, every_item(lambda page: self._backend.list_changes(comparison, page), query))

    def reduce(
        self,
        file: str | os.PathLike[str],
        *,
        function: str,
        engine: str,
        target: str,
        base: str | None = None,
        budget: float = REDUCE_BUDGET,
        min_growth: int | None = None,
        measure: str | None = None,
        needs: str | None = None,
        options: dict[str, Any] | None = None,
    ) -> Reduction:
        """Shrink a function that fails, or that grew since `base`, and wait for the end."""
        request = checked(
            ReduceRequest,
            **add_subject(self._backend, file, function, target),
            engine=engine,
            base=base,
            budget=budget,
            min_growth=min_growth,
            measure=measure,
            needs=needs,
            options={"timeout": REDUCE_TIMEOUT, **(options or {})},
        )
        self._prepare(base, engine)
        return wait_for(self._backend, self._backend.submit_reduction(request))

    def reductions(self, **filters: str) -> pd.DataFrame:
        """A row per reduction. Filters: signature, module, module_digest, function, target."""
        query = checked(ReductionQuery, **filters)
        return frame_of(Reduction, every_item(self._backend.list_reductions, query))

    def bug_report(self, reduction: int) -> BugReport:
        return self._backend.get_bug_report(reduction)

    def causes(self, signature: str) -> list[Cause]:
        """A signature's reduced cases, grouped by the operations that are left in them."""
        return self._backend.list_causes(checked_signature(signature))

    def bisect(
        self,
        file: str | os.PathLike[str],
        *,
        function: str,
        engines: Sequence[str],
        target: str,
        symptom: str | None = None,
        signature: str | None = None,
        max_instructions: int | None = None,
        max_bytes: int | None = None,
        measure: str | None = None,
        needs: str | None = None,
        execute: bool = True,
        options: dict[str, Any] | None = None,
    ) -> Bisection:
        """Find the first of some engines, given the oldest first, on which a function fails or grows."""
        request = checked(
            BisectRequest,
            **add_subject(self._backend, file, function, target),
            engines=engines,
            symptom=symptom,
            signature=signature,
            max_instructions=max_instructions,
            max_bytes=max_bytes,
            measure=measure,
            needs=needs,
            execute=execute,
            options=options or {},
        )
        self._prepare(*engines)
        return wait_for(self._backend, self._backend.submit_bisection(request))

    def explain(
        self,
        file: str | os.PathLike[str],
        *,
        function: str,
        target: str,
        engine: str = "builtin",
        options: dict[str, Any] | None = None,
    ) -> Trace:
        """A function's DAG after each phase."""
        subject = add_subject(self._backend, file, function, target)
        self._prepare(engine)
        started = self._backend.submit_explanation(
            checked(ExplainRequest, **subject, engine=engine, options=options or {})
        )
        wait_for(self._backend, started)
        return self._backend.get_trace(started.id)

    def pattern_coverage(self, run: int) -> list[Coverage]:
        """For each target, how often a run of the built-in engine used each pattern."""
        return self._backend.pattern_coverage(run)

    def pattern_changes(self, comparison: int) -> list[PatternChanges]:
        """For each target, the built-in engine's patterns that account for a comparison's changes."""
        return self._backend.pattern_changes(comparison)

    def _prepare(self, *engines: str | int | None) -> None:
        """Anew for each request, since a compiler may have been rebuilt."""
        self._backend.prepare_engines([engine for engine in engines if isinstance(engine, str)])


def _corpus_fields(corpus: Corpus | str | None, side: str = "") -> dict[str, Any]:
    if isinstance(corpus, Corpus):
        corpus = f"{corpus.name}@{corpus.version}"
    name, version = split_version(corpus) if corpus else (None, None)
    return {f"{side}corpus": name, f"{side}corpus_version": version}


def _submission(
    corpus: Corpus | str | None,
    targets: Sequence[str],
    run_lines: bool,
    options: dict[str, Any] | None,
    labels: dict[str, Any] | None,
) -> dict[str, Any]:
    return {
        **_corpus_fields(corpus),
        "targets": targets,
        "run_lines": run_lines,
        "options": options or {},
        "labels": labels or {},
    }
