"""Reductions, bisections and explanations on a function's page: listing them, starting them, their files."""

import json
import re
import shlex
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import HTTPException, Query, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from iselwatch_dashboards.explain import page as explain
from iselwatch_dashboards.pages.context import HEADERS, Filters, TheContext, TheForm, page_router, see_own
from iselwatch_dashboards.templating import function_url
from iselwatch_services import defaults
from iselwatch_services.corpora.catalog import module_digest
from iselwatch_services.fleet.workers import can_run, digests_by_worker, list_workers
from iselwatch_services.llc_flags import FlagError
from iselwatch_services.paging import Id
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.lookups import function_results, newest_run_with, path_in
from iselwatch_services.runs.models import Run, RunEngine
from iselwatch_services.runs.results import Result, full_result
from iselwatch_services.runs.series import NO_CHOICE
from iselwatch_services.targets import Target, parse_target
from iselwatch_services.triage.bisect.bisections import page_bisections
from iselwatch_services.triage.explain.explanations import get_explanation, get_trace, page_explanations
from iselwatch_services.triage.models import (
    ExplainRequest,
    Explanation,
    ReduceRequest,
    ReductionQuery,
    SubjectQuery,
)
from iselwatch_services.triage.reduce.bug_report import bug_report
from iselwatch_services.triage.reduce.reductions import get_reduction, page_reductions
from iselwatch_services.triage.requests import with_flags

router = page_router()
SHOWN = 5
_NO_SUBJECT: dict[str, str] = {
    Outcome.PARSE_ERROR: "the engine cannot read the module",
    Outcome.LOST: "its result was lost; retry the run first",
}


@dataclass(frozen=True)
class Step:
    """Something to do next: as a command, and as a request unless `obstacle` says why not."""

    verb: str
    obstacle: str | None
    command: str | None = None
    request: str | None = None


class ExplanationFilters(Filters):
    run: Id | None = None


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
    steps = [_reducing(conn, subject, run, result, better), _explaining(conn, subject, run, result)]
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
def explanation_page(
    context: TheContext, explanation_id: Id, filters: Annotated[ExplanationFilters, Query()]
) -> Response:
    with context.read() as conn:
        explanation = get_explanation(conn, explanation_id)
        stored = _stored_result(conn, explanation, filters.run)
        page = explain.render(explanation, get_trace(conn, explanation_id), stored)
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


def _stored_result(conn: Connection, about: Explanation, run_id: int | None) -> explain.Stored | None:
    """In the run that the visitor came from, or else in the newest that has the function."""
    spec = parse_target(about.target).spec
    if not (run_id := run_id or newest_run_with(conn, about.module_digest, about.function, spec)):
        return None
    run = get_run(conn, run_id)
    path = path_in(conn, run, about.module_digest)
    if path is None or spec not in {r.target for r in function_results(conn, [run_id], about.function, path)}:
        return None
    result = full_result(conn, run, path, about.function, spec)
    return explain.Stored(run, result.failure, function_url(run_id, path, about.function, result.target))


def _reducing(
    conn: Connection, subject: dict[str, Any], run: Run, result: Result, base: RunEngine | None
) -> Step:
    if obstacle := _NO_SUBJECT.get(result.failure.outcome if result.failure else ""):
        return Step("reduce", obstacle)
    if not (result.failure or base):
        return Step("reduce", "it neither fails nor has grown since the base")
    sides = {"engine": run.engine} | ({"base": base} if base else {})
    flags = [word for side, each in sides.items() for word in (f"--{side}", each.identity.spec)]
    named = {side: f"{each.name}@{each.digest}" for side, each in sides.items()}
    if not can_run(digests_by_worker(conn), *(each.digest for each in sides.values())):
        names = " and ".join(each.name for each in sides.values())
        obstacle = f"no worker offers {'both these builds' if base else 'this build'} of {names}"
    return _step("reduce", obstacle, subject | named, run, [*flags, "-o", "reduced.ll"])


def _explaining(conn: Connection, subject: dict[str, Any], run: Run, result: Result) -> Step:
    engine = run.engine
    if obstacle := _NO_SUBJECT.get(result.outcome):
        return Step("explain", obstacle)
    words = [*Target.of(run.target_spec(result.target)).options, *shlex.split(engine.flags)]
    if not result.fallback and any(re.fullmatch(r"--?global-isel(=1|=true)?", word) for word in words):
        return Step("explain", "GlobalISel has no DAG to show")
    if engine.kind != "llc":
        name, spec, flags = f"{engine.name}@{engine.digest}", engine.identity.spec, []
        has_worker = can_run(digests_by_worker(conn), engine.digest)
    else:  # a release build prints no DAGs
        name = spec = "bundled"
        flags = [flag for flag in shlex.split(engine.flags) if flag.lstrip("-") not in NO_CHOICE]
        has_worker = any(each.name == name for worker in list_workers(conn) for each in worker.engines)
        try:
            with_flags(run.target_spec(result.target), flags)
        except FlagError as error:
            return Step("explain", f"`bundled` cannot take the flags of {engine.name}: {error}")
    if not has_worker:
        obstacle = f"no worker offers {'bundled, which prints DAGs' if engine.kind == 'llc' else engine.name}"
    arguments = ["--engine", spec, *(f"--flag={flag}" for flag in flags)]
    return _step("explain", obstacle, subject | {"engine": name, "flags": flags}, run, arguments)


def _step(verb: str, obstacle: str | None, request: dict[str, Any], run: Run, flags: list[str]) -> Step:
    options, module = run.options, request["module"]
    words = [
        *("iselwatch", verb, f"./{module}" if module.startswith("-") else module),
        *("--function", request["function"], "--target", request["target"], *flags),
        *("--timeout", f"{options.timeout:g}"),
        *("--memory", str(options.memory_mib)) * (options.memory_mib != defaults.MEMORY_MIB),
        *["--allow-unknown-features"] * options.allow_unknown_features,
    ]
    return Step(verb, obstacle, shlex.join(words), json.dumps(request))
