"""One HTML file that needs nothing else: no script, font or image."""

from importlib.resources import files

from markupsafe import Markup

from iselwatch_dashboards.templating import render
from iselwatch_services.comparisons.models import Report


def render_html(report: Report) -> str:
    static = files("iselwatch_dashboards") / "static"
    style = "".join((static / name).read_text("utf-8") for name in ("site.css", "figures.css"))
    page = render("export.html", report=report, style=Markup(style))
    return page.encode("ascii", "xmlcharrefreplace").decode()  # the same file from a console of any encoding
