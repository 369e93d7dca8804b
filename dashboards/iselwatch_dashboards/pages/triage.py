"""Reductions, bisections and explanations on a function's page: listing them, starting them, their files."""

import json
import shlex
from dataclasses import dataclass
from typing import Any, Literal

from fastapi import HTTPException, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from iselwatch_dashboards.explain import page as explain
from iselwatch_dashboards.pages.context import HEADERS, TheContext, TheForm, page_router, see_own
from iselwatch_services.corpora.catalog import module_digest
from iselwatch_services.fleet.workers import can_run, digests_by_worker, list_workers
from iselwatch_services.paging import Id
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.models import Run, RunEngine
from iselwatch_services.runs.results import Result
from iselwatch_services.triage.bisect.bisections import page_bisections
from iselwatch_services.triage.explain.explanations import get_explanation, get_trace, page_explanations
from iselwatch_services.triage.models import ExplainRequest, ReduceRequest, ReductionQuery, SubjectQuery
from iselwatch_services.triage.reduce.bug_report import bug_report
from iselwatch_services.triage.reduce.reductions import get_reduction, page_reductions

router = page_router()
SHOWN = 5


@dataclass(frozen=True)
class Step:
    """Something to do next, as a command, and as a request if a worker could do it."""

    verb: str
    command: str
    request: str | None


def triage_about(
    conn: Connection, run: Run, result: Result, module_id: int, better: RunEngine | None
) -> dict[str, Any]:
    """`better` is an engine that selects the function where this run fails, or in less code."""
    # By content: a command names a module by its file, and a corpus by its path.
    digest = module_digest(conn, module_id)
    about: dict[str, Any] = {"module_digest": digest, "function": result.function, "target": result.target}
    found: dict[str, Any] = {
        "reductions": page_reductions(conn, ReductionQuery(**about, limit=SHOWN)).items,
        "bisections": page_bisections(conn, SubjectQuery(**about, limit=SHOWN)).items,
        "explanations": page_explanations(conn, SubjectQuery(**about, limit=SHOWN)).items,
    }
    is_open = any(request.is_open for requests in found.values() for request in requests)
    subject = {**about, "module": result.module, "options": dict(run.options) | {"use_cache": True}}
    steps = [] if result.outcome == Outcome.PARSE_ERROR else [_explaining(conn, subject, run.engine)]
    if better or (result.failure and result.failure.outcome not in (Outcome.PARSE_ERROR, Outcome.LOST)):
        steps.insert(0, _reducing(conn, subject, run.engine, better))
    return {**found, "is_open": is_open, "steps": steps}


@router.post("/inquiries")
def start_triage(context: TheContext, form: TheForm) -> Response:
    if not context.may_submit:
        raise HTTPException(403, "this needs a token that may submit")
    request = form.get("request", "")
    if form.get("verb") == "reduce":
        context.service.submit_reduction(ReduceRequest.model_validate_json(request))
    else:
        context.service.submit_explanation(ExplainRequest.model_validate_json(request))
    return see_own(form.get("then", "/"))


@router.get("/explanations/{explanation_id}")
def explanation_page(context: TheContext, explanation_id: Id) -> Response:
    with context.read() as conn:
        page = explain.render(get_explanation(conn, explanation_id), get_trace(conn, explanation_id))
    return HTMLResponse(page, headers=HEADERS | {"Content-Security-Policy": explain.POLICY})


@router.get("/reductions/{reduction_id}/{name}")
def reduction_file(
    context: TheContext, reduction_id: Id, name: Literal["reduced.ll", "test.ll", "bug.md"]
) -> Response:
    with context.read() as conn:
        reduction = get_reduction(conn, reduction_id)
    report = bug_report(reduction)
    texts = {
        "reduced.ll": reduction.case and reduction.case.ir,
        "test.ll": report.lit_test,
        "bug.md": report.markdown,
    }
    return Response(texts[name], media_type="text/plain", headers=HEADERS)


def _reducing(conn: Connection, subject: dict[str, Any], engine: RunEngine, base: RunEngine | None) -> Step:
    sides = {"engine": engine} | ({"base": base} if base else {})
    flags = [word for side, each in sides.items() for word in (f"--{side}", each.name)]
    named = {side: f"{each.name}@{each.digest}" for side, each in sides.items()}
    has_worker = can_run(digests_by_worker(conn), *(each.digest for each in sides.values()))
    return _step("reduce", subject, [*flags, "-o", "reduced.ll"], named if has_worker else None)


def _explaining(conn: Connection, subject: dict[str, Any], engine: RunEngine) -> Step:
    name = "bundled" if engine.kind == "llc" else engine.name  # a release build prints no DAGs
    has_worker = any(each.name == name for worker in list_workers(conn) for each in worker.engines)
    return _step("explain", subject, ["--engine", name], {"engine": name} if has_worker else None)


def _step(verb: str, subject: dict[str, Any], flags: list[str], engines: dict[str, str] | None) -> Step:
    place = [subject["module"], "--function", subject["function"], "--target", subject["target"]]
    return Step(
        verb,
        shlex.join(["iselwatch", verb, *place, *flags]),
        json.dumps(subject | engines) if engines else None,
    )
