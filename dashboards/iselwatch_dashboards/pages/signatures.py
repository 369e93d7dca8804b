"""The list of signatures, and one signature with its history and reproducer."""

from typing import Annotated, Any

from fastapi import Path, Query, Response
from sqlalchemy import Connection

from iselwatch_dashboards.charts import Column, column_chart
from iselwatch_dashboards.pages.choice import Choice, SeriesFilters, choose
from iselwatch_dashboards.pages.context import PageContext, Paged, TheContext, TheForm, page_router, see_own
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.reports.queries import SignaturesQuery
from iselwatch_services.results.outcomes import Outcome, Stage
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.results import ResultFilter, find_results, full_result
from iselwatch_services.runs.series import SeriesIndex
from iselwatch_services.signatures.catalog import failure_groups
from iselwatch_services.signatures.edits import SignatureChange, get_signature
from iselwatch_services.signatures.history import History, Status, load_histories
from iselwatch_services.signatures.witnesses import newest_witness
from iselwatch_services.store.database import now
from iselwatch_services.triage.reduce.bug_report import bug_report
from iselwatch_services.triage.reduce.reductions import signature_causes

router = page_router()
CHARTED_VERSIONS = 40
LISTED_FUNCTIONS = 10
Key = Annotated[str, Path(pattern=r"^[0-9a-f]{1,64}$")]


class SignaturesFilters(SeriesFilters, Paged):
    q: Phrase = ""
    status: Status | None = None
    outcome: Outcome | None = None
    changed_in: Phrase | None = None

    def query(self) -> SignaturesQuery:
        return SignaturesQuery(search=self.q, **self.model_dump(exclude={"q", "page"}))


class SignatureFilters(SeriesFilters):
    run: Id | None = None


@router.get("/signatures")
def signatures_page(context: TheContext, filters: Annotated[SignaturesFilters, Query()]) -> Response:
    with context.read() as conn:
        choice = choose(conn, filters)
        if choice is None:
            return context.page("welcome.html", has_runs=False)
        histories = list(filter(filters.query().admits, load_histories(conn, choice.series)))
    return context.page(
        "signatures.html",
        choice=choice,
        filters=filters,
        **filters.cut("histories", histories),
        total=len(histories),
        statuses=list(Status),
    )


@router.get("/signatures/{signature}")
def signature_page(
    context: TheContext,
    signature: Key,
    filters: Annotated[SignatureFilters, Query()],
) -> Response:
    with context.read() as conn:
        about = get_signature(conn, signature)
        witness = newest_witness(conn, signature) if about.stage == Stage.EXECUTION else None
        choice, history = _find_history(conn, signature, filters)
        run_id, chart = filters.run, None
        if choice and history:
            last = next(version for version in choice.series.versions if version.name == history.last_seen)
            run_id = run_id or max(last.points[spec].run for spec in history.counts[last.name])
            chart = column_chart(_columns(choice, history))
        causes = signature_causes(conn, signature)
        return context.page(
            "signature.html",
            about=about,
            witness=witness and witness._replace(command=context.runnable(conn, witness.command)),
            today=now().date(),
            choice=choice,
            history=history,
            chart=chart,
            causes=[(cause, bug_report(cause.smallest)) for cause in causes[:LISTED_FUNCTIONS]],
            **(_occurrences(context, conn, run_id, signature) if run_id else {"group": None}),
        )


@router.post("/signatures/{signature}")
def edit_signature(context: TheContext, signature: Key, form: TheForm) -> Response:
    """A form leaves out its empty fields, so `owning` says that both of its own are meant."""
    if not context.may_submit:
        return context.problem(403, "this needs a token with the scope `submit`")
    then, blank = form.pop("then", ""), {"owner": "", "link": ""} if form.pop("owning", None) else {}
    given = {name: value for name, value in form.items() if value.strip() or name == "reason"}
    context.acting().change_signature(signature, SignatureChange.model_validate(blank | given))
    return see_own(then or f"/signatures/{signature}")


def _find_history(
    conn: Connection, signature: str, filters: SignatureFilters
) -> tuple[Choice, History] | tuple[None, None]:
    """In the series of the run that the visitor came from, or else in the longest that has the signature."""
    index = SeriesIndex(conn)
    home = index.around(filters.run) if filters.run else None
    for key in [home.key] if home else index.matching(filters.of_series()):
        series = index.load(key, filters.target)
        for history in load_histories(conn, series, signature):
            return Choice.of(index, series), history
    return None, None


def _columns(choice: Choice, history: History) -> list[Column]:
    columns = []
    for version in choice.series.versions[-CHARTED_VERSIONS:]:
        counts = history.counts.get(version.name, {})
        was_run = any(spec in version.points for spec in history.targets)
        href = choice.affected(history, version) if counts else None
        parts = {history.about.outcome.value: sum(counts.values())} if was_run else None
        columns.append(Column(version.name, parts, href, version.corpus_changed))
    return columns


def _occurrences(context: PageContext, conn: Connection, run_id: int, signature: str) -> dict[str, Any]:
    run = get_run(conn, run_id)
    for group in failure_groups(conn, run, signature=signature):
        smallest = group.smallest
        example = full_result(conn, run, smallest.module, smallest.function, smallest.target)
        example.reproduce = context.runnable(conn, example.reproduce)
        return {
            "run": run,
            "group": group,
            "example": example,
            "functions": find_results(conn, run, ResultFilter(signature=signature), 0, LISTED_FUNCTIONS),
        }
    return {"group": None}
