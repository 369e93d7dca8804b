"""A comparison's report in each format: first as blocks, and then by one small renderer."""

from collections.abc import Callable

from iselwatch_dashboards.render.document import Document
from iselwatch_dashboards.render.html import render_html
from iselwatch_dashboards.render.junit import render_junit
from iselwatch_dashboards.render.markdown import LIMIT_BYTES, render_markdown
from iselwatch_dashboards.render.page import render_page
from iselwatch_dashboards.render.report import report_document
from iselwatch_dashboards.render.text import render_text
from iselwatch_services.comparisons.models import Report

RENDERERS: dict[str, Callable[[Document], str]] = {
    "text": render_page,
    "markdown": render_markdown,
    "junit": render_junit,
    "html": render_html,
}


def render_report(report: Report, name: str, *, in_full: bool = False) -> str:
    if name == "text" and in_full:
        return render_text(report_document(report, 200))
    if name != "markdown":
        return RENDERERS[name](report_document(report, 200 if name == "html" else 40))
    texts = (render_markdown(report_document(report, listed)) for listed in (10, 5, 2, 1))
    return next((text for text in texts if len(text.encode()) <= LIMIT_BYTES), None) or render_markdown(
        report_document(report, 0)
    )
