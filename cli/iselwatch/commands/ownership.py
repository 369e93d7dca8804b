"""The commands that say whose a failure is, and that let one pass."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from iselwatch.backend import open_backend
from iselwatch.commands.inspection import list_as
from iselwatch.commands.options import ComparisonId, Format, OutputFormat
from iselwatch_services.errors import InputError

if TYPE_CHECKING:
    from iselwatch_services.signatures.edits import SignatureRecord

app = typer.Typer()
signature_app = typer.Typer(no_args_is_help=True, help="Give a signature an owner, a link or a mute.")
app.add_typer(signature_app, name="signature")

Key = Annotated[str, typer.Argument(metavar="KEY", help="A signature's 16 digits.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why. Reports show it.")]
Glob = Annotated[str | None, typer.Option(metavar="GLOB", help="Narrows the mute.")]


@signature_app.command("set")
def set_signature(
    key: Key,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="'' for nobody.")] = None,
    link: Annotated[
        str | None, typer.Option(metavar="URL", help="Where it is tracked; '' for nowhere.")
    ] = None,
    mute_until: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", formats=["%Y-%m-%d"], help="It fails no gate through this day, in UTC."),
    ] = None,
    reason: Reason = None,
    function: Glob = None,
    module: Glob = None,
    target: Glob = None,
    unmute: Annotated[
        bool, typer.Option("--unmute", help="End the mute that is narrowed so, or all.")
    ] = False,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Change what is given, and leave the rest."""
    from iselwatch.arguments import checked_signature
    from iselwatch_services.signatures.edits import SignatureChange

    change = SignatureChange(
        owner=owner,
        link=link,
        mute_until=mute_until and mute_until.date(),
        reason=reason,
        function=function,
        module=module,
        target=target,
        unmute=unmute,
    )
    _show(open_backend().change_signature(checked_signature(key), change), output_format)


@signature_app.command("show")
def show_signature(key: Key, output_format: OutputFormat = Format.TEXT) -> None:
    """Print its owner and mutes, and who changed them when."""
    from iselwatch.arguments import checked_signature

    _show(open_backend().get_signature(checked_signature(key)), output_format)


@signature_app.command("list")
def list_signatures(output_format: OutputFormat = Format.TEXT) -> None:
    """List those that have an owner, a link or a mute."""
    list_as(
        open_backend().list_signatures(),
        output_format,
        ["signature", "owner", "muted until", "link", "summary"],
        lambda s: [s.signature, s.owner, s.muted_until, s.link, s.summary],
    )


@app.command()
def accept(
    comparison: ComparisonId,
    reason: Reason = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take an acceptance back.")] = False,
) -> None:
    """Take what fails a comparison as intended, so that it and its reruns pass."""
    from iselwatch_services.comparisons.acceptance import AcceptRequest

    if withdraw == (reason is not None):
        raise InputError("give either --reason TEXT or --withdraw")
    backend = open_backend()
    if reason is None:
        report = backend.withdraw_acceptance(comparison)
    else:
        report = backend.accept_comparison(comparison, AcceptRequest(reason=reason))
    print(f"comparison {comparison} is now {report.verdict.upper()}: {report.finding}")


def _show(record: "SignatureRecord", output_format: Format) -> None:
    from iselwatch.views.layout import show, show_json, table
    from iselwatch_dashboards.render.failures import ownership_facts
    from iselwatch_dashboards.render.text import block_lines
    from iselwatch_services.blocks import Entry

    if output_format == Format.JSON:
        show_json(record)
        return
    title = f"{record.signature}: {record.outcome} on {record.architecture}: {record.summary}"
    edits = table(["when", "who", "what"], ([each.at, each.by, each.action] for each in record.edits))
    facts = list(ownership_facts(record)) or [("owner", "nobody")]
    show(
        [*block_lines([Entry(title + " (vague)" * record.vague, facts)]), *["", *edits] * bool(record.edits)]
    )
