"""HTML: a part of a page, or one file that needs no script, font or image."""

from collections.abc import Callable
from importlib.resources import files

from markupsafe import Markup

from iselwatch_dashboards.render.document import Document, inlines, numeric_columns
from iselwatch_dashboards.templating import render
from iselwatch_services.results.functions import FunctionRef


def render_html(document: Document) -> str:
    static = files("iselwatch_dashboards") / "static"
    style = "".join((static / name).read_text("utf-8") for name in ("site.css", "figures.css"))
    page = render("export.html", document=document, body=render_part(document), style=Markup(style))
    return page.encode("ascii", "xmlcharrefreplace").decode()  # the same file from a console of any encoding


def render_part(document: Document, function_url: Callable[[FunctionRef], str] | None = None) -> Markup:
    """Given the address of a function's page, it is part of the dashboard, and has links."""
    helpers = {"inlines": inlines, "numeric_columns": numeric_columns, "kind": lambda it: type(it).__name__}
    return Markup(render("parts/report.html", document=document, page_of=function_url, **helpers))
