"""`explain`."""

from pathlib import Path
from typing import Annotated

import typer

from iselwatch.backend import open_backend
from iselwatch.commands.options import (
    Format,
    OutputFormat,
    options_of,
)
from iselwatch.commands.sandbox import with_sandbox_options
from iselwatch.commands.selecting import AllowUnknown, Memory, NoCache, Timeout
from iselwatch.commands.triage.subject import Engine, File, Function, Target
from iselwatch.outputs import check_outputs
from iselwatch_services import defaults

app = typer.Typer()


@app.command()
@with_sandbox_options
def explain(
    file: File,
    *,
    function: Function,
    target: Target,
    engine: Engine = "builtin",
    flags: Annotated[
        list[str] | None, typer.Option("--flag", metavar="FLAG", help="A flag of llc. Repeat for more.")
    ] = None,
    phases: Annotated[
        list[str] | None, typer.Option("--phase", metavar="NAME", help="Only this phase. Repeat for more.")
    ] = None,
    block: Annotated[str | None, typer.Option(metavar="NAME", help="Only this block, such as bb.0.")] = None,
    node: Annotated[
        str | None,
        typer.Option(metavar="tN", help="Show where one node came from, and the matcher's attempts."),
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write one page with drawn graphs.")
    ] = None,
    timeout: Timeout = defaults.TIMEOUT,
    memory: Memory = defaults.MEMORY_MIB,
    no_cache: NoCache = False,
    allow_unknown_features: AllowUnknown = False,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Show a function's DAG after each phase. Each node says where it came from."""
    from iselwatch.arguments import add_subject
    from iselwatch.views.explanations import node_lines, trace_lines
    from iselwatch.views.layout import show, show_json
    from iselwatch.waiting import wait_for
    from iselwatch_services.triage.models import ExplainRequest

    check_outputs([file], html)
    backend = open_backend(1)
    backend.prepare_engines([engine])
    options = options_of(timeout, memory, no_cache, allow_unknown_features)
    subject = add_subject(backend, file, function, target)
    request = ExplainRequest(**subject, options=options, engine=engine, flags=flags or [])
    started = backend.submit_explanation(request)
    explanation = wait_for(backend, started)
    trace = backend.get_trace(explanation.id)
    if html:
        from iselwatch_dashboards.explain.page import render

        html.write_text(render(explanation, trace), "utf-8")
    if output_format == Format.JSON:
        show_json(trace)
    elif node:
        show(node_lines(trace, block, node))
    elif block or phases or not html:
        show(trace_lines(trace, block, phases or []))
