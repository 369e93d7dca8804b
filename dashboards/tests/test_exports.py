"""A comparison as Markdown, JUnit XML and HTML, read back by real parsers."""

from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from iselwatch_dashboards.listings import side_by_side
from iselwatch_dashboards.render import RENDERERS, render_report
from iselwatch_services.checks.timing.check import TargetTiming
from iselwatch_services.checks.timing.statistics import Ratio
from iselwatch_services.comparisons.models import Breach, Gate, TargetSize
from iselwatch_services.comparisons.policy import KnownFailure
from iselwatch_services.comparisons.verdict import Verdict

NASTY = "``` | <img src=x> @octocat [a](http://b) \x1b\uffff\n# c"


@pytest.fixture
def report(releases):
    assert releases.report.new_failures
    return releases.report.model_copy(deep=True)


def spoil(report):
    report.head.engine.name = report.head.corpus.name = NASTY
    report.warnings = [NASTY]
    for group in (*report.new_failures, *report.changes):
        group.smallest.function = group.smallest.module = NASTY
    for group in report.new_failures:
        group.summary = group.smallest.reproduce = group.functions[0].function = NASTY


def test_markdown_keeps_what_others_wrote_in_code(report):
    spoil(report)
    blocks = MarkdownIt().enable("table").parse(render_report(report, "markdown"))
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    assert {t.type for t in tokens if "octocat" in t.content} == {"inline", "code_inline", "fence"}
    assert "table_open" in {token.type for token in tokens}


def test_markdown_of_a_huge_report_fits_a_comment_and_counts_the_rest(report):
    report.new_failures[0].smallest.reproduce = "x" * 9000
    report.new_failures = report.new_failures[:1] * 5000
    text = render_report(report, "markdown")
    assert len(text.encode()) <= 60_000 and "And 4,995 more signatures" in text


def test_junit_has_a_failure_for_each_new_failure_and_one_for_the_verdict(report):
    spoil(report)
    root = ElementTree.fromstring(render_report(report, "junit"))
    assert int(root.get("failures")) == len(root.findall(".//failure")) == report.counts.new_failure + 1
    assert any("<img src=x>" in case.get("name") for case in root.iter("testcase"))


def test_known_failures_are_skipped_and_no_verdict_is_an_error(report):
    for group in report.new_failures:
        group.known = KnownFailure(signature=group.signature, reason="filed upstream")
    report.verdict = Verdict.UNDETERMINED
    root = ElementTree.fromstring(render_report(report, "junit"))
    assert (root.get("failures"), root.get("errors")) == ("0", "1")
    assert all("filed upstream" in render_report(report, name) for name in RENDERERS)


def test_every_format_shows_a_breach_and_the_measurements(report):
    breach = Breach(limit="size", allowed=1, percent=12.5, target="aarch64", module=None, function=None)
    report.gate = Gate(breaches=[breach])
    report.sizes = [TargetSize(target="aarch64", functions=1, base_bytes=1000, head_bytes=5321)]
    report.timings = [
        TargetTiming(target="aarch64", functions=1, total=Ratio(estimate=1.5, low=1.4, high=1.6))
    ]
    for name in RENDERERS:
        text = render_report(report, name)
        assert "grew by 12.50%" in text and "1 limit exceeded" in text
        assert "5,321" in text and "1.50 (1.40 to 1.60)" in text


def test_the_html_file_has_charts_and_refers_to_nothing(report):
    spoil(report)
    page = render_report(report, "html")
    assert "<svg" in page and "&lt;img src=x&gt;" in page and page.isascii()
    assert not any(part in page for part in ("<img", "<script", "<link", "href=", "url(", "@import"))


def test_a_diff_sets_changed_lines_opposite_each_other():
    rows = list(side_by_side("@@ -5,3 +7,2 @@\n RET\n-%1 = ADD %0\n-NOP\n+%1 = SUB %0"))
    numbers = [(row.kind, row.base and row.base.number, row.head and row.head.number) for row in rows]
    assert numbers == [("gap", None, None), ("same", 5, 7), ("changed", 6, 8), ("changed", 7, None)]
    assert rows[2].head.html.count("<mark>") == 1 and "<mark>SUB</mark>" in rows[2].head.html
