"""The commands that keep running: serve and worker."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from iselwatch.commands.options import Processes
from iselwatch.commands.sandbox import with_sandbox_options
from iselwatch_services.errors import InputError

if TYPE_CHECKING:
    from iselwatch_services.settings import Settings

app = typer.Typer()

Engines = Annotated[
    list[str] | None,
    typer.Option(
        "--engine",
        metavar="ENGINE",
        help="[NAME=]COMMAND: `builtin`, `bundled`, or an llc with optional flags. Repeat for more.",
    ),
]
Watch = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER", help="Also offer each build in this folder: NAME, NAME/llc or NAME/bin/llc."
    ),
]


@app.command()
@with_sandbox_options
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N")] = 8470,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    engines: Engines = None,
    watch: Watch = None,
    processes: Processes = None,
) -> None:
    """Serve the API, the dashboard and /metrics.

    With ISELWATCH_BROKER, workers do the selecting. Without it the server does, with the engines given
    here, or else with `builtin` and `bundled`.
    """
    from iselwatch import server
    from iselwatch_services.store.upgrade import open_database
    from iselwatch_workers.engines.engine import EMBEDDED
    from iselwatch_workers.engines.registry import EngineRegistry
    from iselwatch_workers.sandbox.clock import usable_cores

    settings = _server_settings()
    if settings.broker and (engines or watch):
        raise InputError("with ISELWATCH_BROKER set, give engines to `iselwatch worker` and not to `serve`")
    registry = EngineRegistry(engines or ([] if settings.broker or watch else list(EMBEDDED)), watch)
    server.serve(open_database(settings.db), settings, host, port, registry, processes or usable_cores())


@app.command()
@with_sandbox_options
def worker(
    engines: Engines = None,
    watch: Watch = None,
    processes: Processes = None,
    ephemeral: Annotated[
        bool, typer.Option("--ephemeral", help="Leave when the runs of these engines have ended.")
    ] = False,
    first_run_within: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0, help="With --ephemeral: also leave if no run comes in this time."
        ),
    ] = 600,
    alive_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Touch this after each announcement, for a health probe."),
    ] = None,
) -> None:
    """Select shards for a server, as a Celery worker. SIGTERM finishes the running shards and exits."""
    from iselwatch_services.store.upgrade import open_database
    from iselwatch_workers.engines.registry import EngineRegistry
    from iselwatch_workers.runtime.celery_worker import run_worker
    from iselwatch_workers.sandbox.clock import usable_cores

    settings = _server_settings()
    if not settings.broker:
        raise InputError(
            "a worker needs ISELWATCH_BROKER, the server's Redis URL, and ISELWATCH_DB, its database"
        )
    if not engines and not watch:
        raise InputError("give at least one --engine, or --watch")
    registry = EngineRegistry(engines or [], watch)
    db = open_database(settings.db)
    raise typer.Exit(
        run_worker(
            db,
            settings,
            settings.broker,
            registry,
            processes or usable_cores(),
            first_run_within if ephemeral else None,
            alive_file,
        )
    )


def _server_settings() -> "Settings":
    from iselwatch_services.logs import log_as_server
    from iselwatch_services.settings import load_settings

    settings = load_settings()
    log_as_server(settings)
    return settings
