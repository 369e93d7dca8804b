"""The commands that manage runs, the queue, tokens and the database."""

from typing import Annotated

import typer

from iselwatch.backend import open_backend
from iselwatch.commands.inspection import list_as
from iselwatch.commands.options import Format, OutputFormat, Processes, RunId
from iselwatch.commands.sandbox import with_sandbox_options
from iselwatch.commands.selecting import Paths, finish_run
from iselwatch_services.errors import InputError

app = typer.Typer()
token_app = typer.Typer(no_args_is_help=True, help="Manage API tokens, in ISELWATCH_DB if that is set.")
db_app = typer.Typer(no_args_is_help=True, help="Manage the database.")
app.add_typer(token_app, name="token")
app.add_typer(db_app, name="db")


@app.command()
def upload(
    paths: Paths = None,
    name: Annotated[
        str | None, typer.Option("--corpus", metavar="NAME", help="[default: the folder's or file's name]")
    ] = None,
) -> None:
    """Store a corpus without running it, and print NAME@VERSION."""
    corpus = open_backend().add_corpus(paths or [], name)
    print(f"{corpus.name}@{corpus.version}")


@app.command()
def cancel(run: RunId) -> None:
    """Cancel a run. Its finished shards stay."""
    print(f"run {run} is {open_backend().cancel_run(run).state}")


@app.command()
@with_sandbox_options
def retry(
    run: RunId,
    engine: Annotated[
        str | None,
        typer.Option("--engine", metavar="ENGINE", help="Without a server: the run's engine again."),
    ] = None,
    processes: Processes = None,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Select a run's lost or cancelled shards again, and wait."""
    backend = open_backend(processes)
    backend.require_engine(backend.get_run(run), engine)
    finish_run(backend, backend.retry_run(run), output_format, is_retry=True)


@app.command()
def delete(run: RunId) -> None:
    """Delete a run and its comparisons. `prune` then frees what no other run shares."""
    open_backend().delete_run(run)


@app.command()
def prune(
    older_than: Annotated[float, typer.Option(metavar="DAYS", help="Delete the runs that ended longer ago.")],
) -> None:
    """Delete old runs, and all that no remaining run uses."""
    from iselwatch_services.retention import PruneRequest

    pruned = open_backend().prune(PruneRequest(older_than_days=older_than))
    print("deleted", ", ".join(f"{name}: {count:,}" for name, count in pruned))


@app.command()
def workers(output_format: OutputFormat = Format.TEXT) -> None:
    """List the live workers."""
    list_as(
        open_backend().list_workers(),
        output_format,
        ["worker", "started", "processes", "busy", "engines"],
        lambda w: [w.name, w.started_at, w.slots, w.busy, ", ".join(engine.name for engine in w.engines)],
    )


@app.command()
def queues(output_format: OutputFormat = Format.TEXT) -> None:
    """List the unfinished jobs by engine."""
    list_as(
        open_backend().list_queues(),
        output_format,
        ["engine", "queued", "running", "waiting since"],
        lambda queue: [
            ", ".join(queue.names) or queue.digest or "(any)",
            queue.queued,
            queue.running,
            queue.oldest_queued_at,
        ],
    )


@token_app.command("create")
def create_token(
    name: Annotated[str, typer.Argument(help="Who or what will use it.")],
    scope: Annotated[
        str,
        typer.Option(
            "--scope", metavar="SCOPE", help="read, submit or admin; each includes those before it."
        ),
    ] = "submit",
) -> None:
    """Print a new token. It cannot be shown again."""
    from iselwatch_services.access.tokens import TokenRequest

    request = TokenRequest.model_validate({"name": name, "scope": scope})
    print(open_backend(prefer_database=True).create_token(request).token)


@token_app.command("list")
def list_tokens(output_format: OutputFormat = Format.TEXT) -> None:
    """List the tokens."""
    list_as(
        open_backend(prefer_database=True).list_tokens(),
        output_format,
        ["id", "name", "scope", "created", "revoked"],
        lambda token: [token.id, token.name, token.scope, token.created_at, token.revoked_at],
    )


@token_app.command("revoke")
def revoke_token(
    token: Annotated[str, typer.Argument(metavar="ID_OR_NAME", help="As `token list` shows.")],
) -> None:
    """Revoke a token, at once."""
    backend = open_backend(prefer_database=True)
    known = backend.list_tokens()
    found = [t for t in known if str(t.id) == token] or [
        t for t in known if t.name == token and not t.revoked_at
    ]
    if len(found) != 1:
        raise InputError(
            f"{'several tokens are' if found else 'no token is'} called {token!r}; see `iselwatch token list`"
        )
    backend.revoke_token(found[0].id)


@db_app.command("upgrade")
def upgrade_database() -> None:
    """Set up ISELWATCH_DB, or bring it to this version's schema."""
    from iselwatch_migrations.history import REVISIONS
    from iselwatch_services.settings import load_settings
    from iselwatch_services.store.database import Database
    from iselwatch_services.store.upgrade import upgrade

    db = Database(load_settings().db)
    upgrade(db)
    print(f"{db} is at revision {REVISIONS[-1]}")
