"""The templates, and what they may call. Whatever is not `Markup` is escaped."""

import shlex
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from iselwatch_dashboards import charts, listings
from iselwatch_services.results.outcomes import OF_RUNS, Outcome
from iselwatch_services.runs.models import Run
from iselwatch_services.text import plural, printable

FAILURES = [outcome.value for outcome in OF_RUNS if outcome not in (Outcome.OK, Outcome.LOST)]


def render(template: str, /, **values: Any) -> str:
    return _environment.get_template(template).render(values)


def url(path: str, /, **parameters: object) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value is not None})
    return f"{path}?{query}" if query else path


def function_url(run: int, module: str, function: str | None, target: str, base: int | None = None) -> str:
    return url(f"/runs/{run}/function", module=module, name=function, target=target, base=base)


def retry_command(run: Run) -> str:
    """A server has no use for the engine, but a command without one does."""
    return shlex.join(["iselwatch", "retry", str(run.id), "--engine", run.engine.identity.spec])


def duration(microseconds: int | None) -> str:
    if microseconds is None:
        return "-"
    if microseconds < 1000:
        return f"{microseconds}\N{NO-BREAK SPACE}\N{MICRO SIGN}s"
    if microseconds < 999_500:
        return f"{microseconds / 1e3:.3g}\N{NO-BREAK SPACE}ms"
    return f"{microseconds / 1e6:,.1f}\N{NO-BREAK SPACE}s"


def _number(value: int | None) -> str:
    return "-" if value is None else f"{value:,}"


def _rate(value: float | None) -> str:
    """Only a run with no failure at all shows as 100%."""
    return "-" if value is None else "100%" if value == 1 else f"{min(value, 0.9999):.2%}"


def _compact(value: int) -> str:
    return next(
        (f"{value / size:.3g}{unit}" for size, unit in ((1e6, "M"), (1e3, "k")) if value >= size), str(value)
    )


def _time(moment: datetime | None) -> Markup:
    tag = Markup('<time datetime="{}">{}</time>')
    return tag.format(moment.isoformat(), f"{moment:%Y-%m-%d %H:%M} UTC") if moment else Markup("-")


def _finalize(value: object) -> object:
    if isinstance(value, float):
        return round(value, 2)
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_environment = Environment(
    loader=PackageLoader("iselwatch_dashboards"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals.update(
    FAILURES=FAILURES,
    charts=charts,
    listings=listings,
    url=url,
    function_url=function_url,
    retry_command=retry_command,
)
_environment.filters.update(
    n=_number,
    signed="{:+,}".format,
    signed_percent="{:+.2%}".format,
    rate=_rate,
    compact=_compact,
    duration=duration,
    time=_time,
    plural=plural,
    zip=zip,
    highlight=listings.highlight,
)
