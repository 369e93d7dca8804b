"""A comparison's report as a file."""

from collections.abc import Callable

from iselwatch_dashboards.exports.html import render_html
from iselwatch_dashboards.exports.junit import render_junit
from iselwatch_dashboards.exports.markdown import render_markdown
from iselwatch_services.comparisons.models import Report

RENDERERS: dict[str, Callable[[Report], str]] = {
    "markdown": render_markdown,
    "junit": render_junit,
    "html": render_html,
}
