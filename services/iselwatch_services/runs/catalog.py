"""Reading runs."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, or_, select

from iselwatch_services.corpora.catalog import CORPUS_COLUMNS, Corpus
from iselwatch_services.errors import NotFoundError
from iselwatch_services.paging import Page, Paging, Phrase, decode_cursor, page_of
from iselwatch_services.results.totals import Totals
from iselwatch_services.runs.models import Labels, Run, RunEngine, RunOptions, RunState, RunTarget
from iselwatch_services.store.schema import corpora, engines, run_targets, runs


class RunQuery(Paging):
    state: RunState | None = None
    engine: Phrase | None = None
    corpus: Phrase | None = None
    branch: Phrase | None = None
    commit: Phrase | None = None
    pull_request: Phrase | None = None
    search: Phrase = Field("", description="Words to find in the engine, the corpus or the labels.")


def get_run(conn: Connection, run_id: int) -> Run:
    found = find_runs(conn, [runs.c.id == run_id], 1)
    if not found:
        raise NotFoundError(f"no run {run_id}")
    return found[0]


def page_runs(conn: Connection, query: RunQuery) -> Page[Run]:
    equal = [
        (runs.c.state, query.state),
        (runs.c.engine_name, query.engine),
        (corpora.c.name, query.corpus),
        (runs.c.branch, query.branch),
        (runs.c.commit, query.commit),
        (runs.c.pull_request, query.pull_request),
    ]
    conditions = [column == value for column, value in equal if value is not None]
    searched = (*runs.c["engine_name", "branch", "commit", "release", "pull_request"], corpora.c.name)
    for word in query.search.split()[:10]:
        conditions.append(or_(*(column.icontains(word, autoescape=True) for column in searched)))
    if query.cursor:
        conditions.append(runs.c.id < decode_cursor(query.cursor, 1)[0])
    return page_of(
        find_runs(conn, conditions, query.limit + 1), query.limit, lambda run: run, lambda run: [run.id]
    )


def find_runs(conn: Connection, conditions: Sequence[ColumnElement[bool]], limit: int) -> list[Run]:
    """The newest runs that meet conditions on `runs`, `engines` and `corpora`."""
    query = (
        select(runs, engines, *CORPUS_COLUMNS)
        .select_from(runs.join(engines).join(corpora))
        .where(*conditions)
    )
    rows = conn.execute(query.order_by(runs.c.id.desc()).limit(limit)).mappings().all()
    targets = defaultdict(list)
    theirs = select(run_targets).where(run_targets.c.run_id.in_([row[runs.c.id] for row in rows]))
    for target in conn.execute(theirs.order_by(run_targets.c.position)):
        totals = None if target.totals is None else Totals(**target.totals)
        targets[target.run_id].append(
            RunTarget(
                name=target.name,
                target=target.target,
                functions=totals.functions if totals else None,
                outcomes=totals.outcomes if totals else None,
                late_failures=totals.late_failures if totals else None,
                failed=totals.failed if totals else None,
                totals=totals,
                modules=target.modules,
            )
        )
    return [
        Run(
            **{
                name: row[runs.c[name]]
                for name in ("id", "state", "error", "created_at", "finished_at", "pipeline")
            },
            by_module=row[runs.c.by_module],
            run_lines=row[runs.c.run_lines],
            corpus=Corpus(**{column.name: row[column] for column in CORPUS_COLUMNS}),
            engine=RunEngine(
                name=row[runs.c.engine_name],
                command=row[runs.c.engine_command],
                **{name: row[engines.c[name]] for name in ("digest", "kind", "version", "flags")},
            ),
            targets=targets[row[runs.c.id]],
            options=RunOptions(**{name: row[runs.c[name]] for name in RunOptions.model_fields}),
            labels=Labels(**{name: row[runs.c[name]] for name in Labels.model_fields}),
        )
        for row in rows
    ]


def name_finished_runs(conn: Connection, limit: int, also: Sequence[int]) -> dict[int, str]:
    """A line on each of the newest, and on some others, by id."""
    newest = select(runs.c.id).where(runs.c.state == RunState.FINISHED).order_by(runs.c.id.desc())
    query = (
        select(*runs.c["id", "engine_name", "release", "branch", "commit"], *corpora.c["name", "version"])
        .join_from(runs, corpora)
        .where(runs.c.id.in_(newest.limit(limit)) | runs.c.id.in_(also))
        .order_by(runs.c.id.desc())
    )
    named, rows, targets = {}, conn.execute(query).all(), defaultdict(list)
    theirs = select(*run_targets.c["run_id", "name"]).where(
        run_targets.c.run_id.in_([row.id for row in rows])
    )
    for run_id, name in conn.execute(theirs.order_by(run_targets.c.position)):
        targets[run_id].append(name)
    for row in rows:
        where = (
            ", ".join(targets[row.id]) if len(targets[row.id]) < 3 else f"{len(targets[row.id]):,} targets"
        )
        labels = " ".join(filter(None, (row.engine_name, row.release, row.branch, (row.commit or "")[:12])))
        named[row.id] = f"{labels} on {row.name}@{row.version}, {where} (run {row.id})"
    return named
