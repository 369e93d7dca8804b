"""Requests to start a run or a comparison, and carrying them out at most once."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator
from sqlalchemy import Connection, insert, select

from iselwatch_services.comparisons.planner import start_comparison
from iselwatch_services.comparisons.policy import Checks
from iselwatch_services.corpora.catalog import find_corpus
from iselwatch_services.errors import ConflictError
from iselwatch_services.fleet.engines import EngineIdentity, resolve_engine
from iselwatch_services.fleet.workers import can_run, digests_by_worker
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.runs.catalog import find_runs, get_run
from iselwatch_services.runs.models import Labels, RunOptions, RunState
from iselwatch_services.runs.planner import start_run
from iselwatch_services.store.database import Database, Lock
from iselwatch_services.store.schema import corpora, engines, runs, submissions
from iselwatch_services.targets import parse_target
from iselwatch_services.text import Line

OwnEngines = Callable[[str], EngineIdentity]
"""For a caller that runs engines itself. Without it, a name must be one that workers or stored runs know."""

Targets = Annotated[list[Annotated[str, StringConstraints(max_length=2000)]], Field(max_length=64)]


class RunRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    corpus: Line
    corpus_version: Id | None = Field(None, description="By default, the newest.")
    engine: Phrase = Field(description="NAME or NAME@DIGEST; never a command.")
    targets: Targets
    options: RunOptions = RunOptions()
    labels: Labels = Labels()


class ComparisonRequest(BaseModel):
    """Each side is an engine, which is run on the corpus unless that was done before, or a stored run."""

    model_config = ConfigDict(extra="forbid")

    corpus: Line | None = Field(None, description="By default, that of the stored side; so are the targets.")
    corpus_version: Id | None = None
    base: Phrase | None = None
    head: Phrase | None = None
    base_run: Id | None = None
    head_run: Id | None = None
    targets: Targets = []
    options: RunOptions = RunOptions()
    labels: Labels = Field(Labels(), description="Of the head run.")
    base_labels: Labels = Labels()
    checks: Checks = Checks()

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        for side, engine, run in (("base", self.base, self.base_run), ("head", self.head, self.head_run)):
            if (engine is None) == (run is None):
                raise ValueError(f"give either an engine or a stored run as the {side}")
        if self.corpus is None and self.base_run is None and self.head_run is None:
            raise ValueError("comparing two engines needs a corpus")
        return self


def submit_run(
    db: Database, request: RunRequest, key: str | None = None, own: OwnEngines | None = None
) -> int:
    return _once(db, request, key, "run_id", lambda conn: _start(conn, request, own))


def submit_comparison(
    db: Database, request: ComparisonRequest, key: str | None = None, own: OwnEngines | None = None
) -> int:
    def start(conn: Connection) -> int:
        stored = [get_run(conn, run_id) for run_id in (request.base_run, request.head_run) if run_id]
        for run in stored:
            if run.state != RunState.FINISHED and (own or len(stored) == 1):
                raise ConflictError(f"run {run.id} is {run.state}, not finished")
        # Under other limits than the stored side had, a slow function would look like a new failure.
        inherited = stored[0].options.model_dump(exclude={"use_cache"}) if stored else {}
        options = RunOptions(**{**inherited, **request.options.model_dump(exclude_defaults=True)})

        def request_for(engine: str | None, labels: Labels) -> RunRequest:
            return RunRequest(
                corpus=request.corpus or stored[0].corpus.name,
                corpus_version=request.corpus_version if request.corpus else stored[0].corpus.version,
                engine=engine or "",
                targets=request.targets or [target.name for run in stored for target in run.targets],
                options=options,
                labels=labels,
            )

        base = request.base_run or _baseline(conn, request_for(request.base, request.base_labels), own)
        head = request.head_run or _start(conn, request_for(request.head, request.labels), own)
        return start_comparison(conn, base, head, request.checks, owns_runs=len(stored) < 2)

    return _once(db, request, key, "comparison_id", start)


def _baseline(conn: Connection, request: RunRequest, own: OwnEngines | None) -> int:
    """If the engine's workers are gone, a finished run stands in, even one whose shards are not reused."""
    if not own and not _is_offered(conn, engine := resolve_engine(conn, request.engine)):
        corpus = find_corpus(conn, request.corpus, request.corpus_version)
        same = [
            engines.c.digest == engine.digest,
            corpora.c.digest == corpus.digest,
            runs.c.state == RunState.FINISHED,
        ]
        wanted = {parse_target(name).spec for name in request.targets}
        for run in find_runs(conn, same, 100):
            if {target.target for target in run.targets} == wanted:
                return run.id
    return _start(conn, request, own)


def _start(conn: Connection, request: RunRequest, own: OwnEngines | None) -> int:
    corpus = find_corpus(conn, request.corpus, request.corpus_version)
    engine = own(request.engine) if own else resolve_engine(conn, request.engine)
    run_id = start_run(conn, corpus, engine, request.targets, request.options, request.labels)
    if not own and get_run(conn, run_id).is_open and not _is_offered(conn, engine):
        raise ConflictError(
            f"no worker offers engine {engine.name!r}, and its stored results do not cover this run"
        )
    return run_id


def _is_offered(conn: Connection, engine: EngineIdentity) -> bool:
    return can_run(digests_by_worker(conn), engine.digest)


def _once(
    db: Database, request: BaseModel, key: str | None, column: str, start: Callable[[Connection], int]
) -> int:
    digest = hashlib.sha256(f"{column}{request.model_dump_json()}".encode()).hexdigest()
    with db.write(Lock.PLANNING) as conn:
        if key is None:
            return start(conn)
        earlier = conn.execute(select(submissions).where(submissions.c.idempotency_key == key)).first()
        if earlier is None:
            started = start(conn)
            conn.execute(
                insert(submissions).values(
                    {"idempotency_key": key, "request_digest": digest, column: started}
                )
            )
            return started
        if earlier.request_digest != digest:
            raise ConflictError(f"idempotency key {key!r} was used for a different request")
        return int(getattr(earlier, column))
