"""Requests to start a run or a comparison, and carrying them out at most once."""

import hashlib
import logging
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator
from sqlalchemy import Connection, insert, select

from iselwatch_services.comparisons import planner
from iselwatch_services.comparisons.catalog import get_comparison
from iselwatch_services.comparisons.models import Comparison, ComparisonState
from iselwatch_services.comparisons.policy import Checks
from iselwatch_services.comparisons.policy_file import policy_of
from iselwatch_services.corpora.catalog import Corpus, find_corpus
from iselwatch_services.errors import ConflictError
from iselwatch_services.fleet.context import Context
from iselwatch_services.fleet.engines import EngineIdentity
from iselwatch_services.paging import Id, Line, Phrase
from iselwatch_services.runs.catalog import find_runs, get_run
from iselwatch_services.runs.models import Labels, Run, RunOptions, RunState
from iselwatch_services.runs.planner import start_run
from iselwatch_services.runs.units import Units, units_for, units_of
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import corpora, engines, runs, submissions

log = logging.getLogger(__name__)
Targets = list[Annotated[str, StringConstraints(max_length=2000)]]
_TARGETS = "`module` stands for the triple that each module names."
_RUN_LINES = "Run each llc RUN line of a lit test. `targets` is then for the lines that name no triple."


class RunRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    corpus: Line
    corpus_version: Id | None = Field(None, description="By default, the newest.")
    engine: Phrase = Field(description="NAME or NAME@DIGEST; never a command.")
    targets: Targets = Field([], description=_TARGETS)
    run_lines: bool = Field(False, description=_RUN_LINES)
    options: RunOptions = RunOptions()
    labels: Labels = Labels()


class ComparisonRequest(BaseModel):
    """Each side is an engine, which is run on the corpus unless that was done before, or a stored run."""

    model_config = ConfigDict(extra="forbid")

    corpus: Line | None = Field(None, description="By default, that of the stored side; so are the targets.")
    corpus_version: Id | None = None
    base_corpus: Line | None = Field(None, description="For the base engine, if it is not `corpus`.")
    base_corpus_version: Id | None = None
    base: Phrase | None = None
    head: Phrase | None = None
    base_run: Id | None = None
    head_run: Id | None = None
    targets: Targets = Field([], description=_TARGETS)
    run_lines: bool = Field(False, description=_RUN_LINES)
    options: RunOptions = RunOptions()
    labels: Labels = Field(Labels(), description="Of the head run.")
    base_labels: Labels = Field(Labels(), description="By default, those that the build had before.")
    checks: Checks = Checks()

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        for side, engine, run in (("base", self.base, self.base_run), ("head", self.head, self.head_run)):
            if (engine is None) == (run is None):
                raise ValueError(f"give either an engine or a stored run as the {side}")
        if self.corpus is None and self.base_run is None and self.head_run is None:
            raise ValueError("comparing two engines needs a corpus")
        if self.base_corpus is not None and self.base is None:
            raise ValueError("a stored base run has its own corpus")
        return self


def submit_run(context: Context, request: RunRequest, idempotency_key: str | None = None) -> Run:
    units = units_for(request.targets, request.run_lines, request.options.allow_unknown_features)
    with context.planning() as conn:
        if earlier := _earlier(context, conn, request, idempotency_key):
            if (run := get_run(conn, earlier.run_id)).state == RunState.CANCELLED:
                return planner.retry_run(conn, run.id)
            return run
        corpus = find_corpus(conn, request.corpus, request.corpus_version)
        engine = context.engine(conn, request.engine)
        run = _start(context, conn, corpus, engine, units, request.options, request.labels)
        _remember(context, conn, request, idempotency_key, run_id=run.id)
    log.info("run submitted", extra={"run": run.id})
    return run


def submit_comparison(
    context: Context, request: ComparisonRequest, idempotency_key: str | None = None
) -> Comparison:
    """Start a comparison. Whatever either side lacks is queued, the baseline too."""
    with context.planning() as conn:
        if earlier := _earlier(context, conn, request, idempotency_key):
            comparison = get_comparison(conn, earlier.comparison_id)
            if comparison.state == ComparisonState.CANCELLED:
                comparison = planner.retry_comparison(conn, comparison.id)
        else:
            comparison = get_comparison(conn, _start_comparison(context, conn, request))
            _remember(context, conn, request, idempotency_key, comparison_id=comparison.id)
        planner.hand_over(conn, comparison.id, context.own.name if context.own else None)
    sides = [comparison.base.id, comparison.head.id]
    log.info("comparison submitted", extra={"comparison": comparison.id, "runs": sides})
    return comparison


def _start_comparison(context: Context, conn: Connection, request: ComparisonRequest) -> int:
    base, head = (
        get_run(conn, run_id) if run_id else None for run_id in (request.base_run, request.head_run)
    )
    stored = [run for run in (base, head) if run]
    for run in stored:
        if run.state != RunState.FINISHED and (context.own or len(stored) == 1):
            raise ConflictError(f"run {run.id} is {run.state}, not finished")
    # Under other limits than the stored side had, a slow function would look like a new failure.
    inherited = stored[0].options.model_dump(exclude={"use_cache", "finish", "execute"}) if stored else {}
    options = RunOptions(**inherited | request.options.model_dump(exclude_unset=True, exclude={"execute"}))
    corpus = (
        find_corpus(conn, request.corpus, request.corpus_version) if request.corpus else stored[-1].corpus
    )
    checks = request.checks.model_copy()
    if checks.policy is None:
        checks.policy, checks.policy_name = policy_of(conn, corpus)
    checks.policy_name = checks.policy_name or "that of the request"
    units = units_for(request.targets, request.run_lines, options.allow_unknown_features)
    if units.is_empty and stored:
        units = units_of(stored[0])
    if base is None:
        engine = context.engine(conn, request.base or "")
        labels, its_corpus = request.base_labels, corpus
        if request.base_corpus:
            its_corpus = find_corpus(conn, request.base_corpus, request.base_corpus_version)
        if labels == Labels():
            labels = _labels_of_base(conn, its_corpus, engine, head.labels if head else request.labels)
        base = _stand_in(context, conn, its_corpus, engine, units) or _start(
            context, conn, its_corpus, engine, units, options, labels
        )
    if head is None:
        engine = context.engine(conn, request.head or "")
        head = _start(context, conn, corpus, engine, units, options, request.labels)
    return planner.start_comparison(conn, base, head, checks, owns_runs=len(stored) < 2)


def _labels_of_base(conn: Connection, corpus: Corpus, engine: EngineIdentity, of_head: Labels) -> Labels:
    """Those that the build was stored under before, or else head's branch: a base starts no series."""
    same = [engines.c.digest == engine.digest, corpora.c.name == corpus.name, runs.c.pull_request.is_(None)]
    for conditions in ([*same, runs.c.branch == of_head.branch], same):
        for run in find_runs(conn, conditions, 1):
            return run.labels
    return Labels(branch=of_head.branch, pull_request=of_head.pull_request)


def _stand_in(
    context: Context, conn: Connection, corpus: Corpus, engine: EngineIdentity, units: Units
) -> Run | None:
    """If the engine's workers are gone, a finished run does, even one whose shards are not reused."""
    if context.can_run(conn, engine):
        return None
    same = [
        engines.c.digest == engine.digest,
        corpora.c.digest == corpus.digest,
        runs.c.state == RunState.FINISHED,
    ]
    return next((run for run in find_runs(conn, same, 100) if units.equals(units_of(run))), None)


def _start(
    context: Context,
    conn: Connection,
    corpus: Corpus,
    engine: EngineIdentity,
    units: Units,
    options: RunOptions,
    labels: Labels,
) -> Run:
    run = start_run(conn, corpus, engine, units, options, labels)
    if run.is_open and not context.can_run(conn, engine):
        raise ConflictError(
            f"no worker offers engine {engine.name!r}, and its stored results do not cover this run"
        )
    return run


def _earlier(context: Context, conn: Connection, request: BaseModel, key: str | None) -> AnyRow | None:
    earlier = conn.execute(select(submissions).where(submissions.c.idempotency_key == key)).first()
    if earlier and earlier.request_digest != _digest(context, request):
        raise ConflictError(f"idempotency key {key!r} was used for a different request, or another build")
    return earlier


def _remember(
    context: Context, conn: Connection, request: BaseModel, key: str | None, **started: int
) -> None:
    if key is not None:
        row = {"idempotency_key": key, "request_digest": _digest(context, request), **started}
        conn.execute(insert(submissions).values(row))


def _digest(context: Context, request: BaseModel) -> str:
    builds = [engine.digest for engine in context.own.engines.values()] if context.own else []
    return hashlib.sha256(
        "".join([request.model_dump_json(exclude_defaults=True), *builds]).encode()
    ).hexdigest()
