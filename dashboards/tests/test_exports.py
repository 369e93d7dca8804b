"""A comparison as Markdown, JUnit XML and HTML, read back by real parsers."""

import re
import shlex
import subprocess
from xml.etree import ElementTree

import pytest
from cmarkgfm import Options, github_flavored_markdown_to_html
from junitparser import JUnitXml
from rich.cells import cell_len

from iselwatch_dashboards.listings import side_by_side
from iselwatch_dashboards.render import RENDERERS, render_report
from iselwatch_dashboards.render.lines import continued
from iselwatch_services.checks.timing.check import TargetTiming
from iselwatch_services.checks.timing.statistics import Ratio
from iselwatch_services.comparisons.models import Breach, Gate, InstructionChange, TargetSize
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
    html = github_flavored_markdown_to_html(render_report(report, "markdown"), Options.CMARK_OPT_UNSAFE)
    outside = re.sub(r"<code[^>]*>.*?</code>", "", html, flags=re.DOTALL)
    assert "octocat" in html and not re.search("octocat|<img|<a |<h1", outside)
    assert html.count("<details>") == html.count("</details>") > 0
    counts = re.search(r">all</td>(.*?)</tr>", html, re.DOTALL)[1]
    assert re.findall(r">(\d+)<", counts) == [str(count) for _, count in report.counts]


def test_markdown_of_a_huge_report_fits_a_comment_and_counts_the_rest(report):
    report.new_failures[0].smallest.reproduce = "x" * 9000
    report.new_failures = report.new_failures[:1] * 5000
    text = render_report(report, "markdown")
    assert len(text.encode()) <= 60_000 and "And 4,995 more signatures" in text


def test_junit_has_a_failure_for_each_new_failure_and_one_for_the_verdict(report):
    spoil(report)
    read = JUnitXml.fromstring(render_report(report, "junit").encode())
    stated, cases = read.failures, [case for suite in read for case in suite]
    read.update_statistics()
    assert stated == read.failures == sum(case.is_failure for case in cases) == report.counts.new_failure + 1
    assert any("<img src=x>" in case.name for case in cases)


@pytest.mark.parametrize("name", [NASTY, "std::vector<" * 90, "\u95a2\u6570" * 200])
def test_the_text_is_one_page_whatever_the_report_holds(report, name):
    spoil(report)
    report.head.engine.name, report.warnings = name, [name] * 500
    grown = InstructionChange(
        module=name,
        function=name,
        target=name,
        base_instructions=7,
        head_instructions=7777,
        diff=f"@@ -1 +1 @@\n-{name}\n" + f"+\t{name}\n" * 300,
    )
    report.targets[0].most_hurt, report.targets[0].hurt.functions = [grown] * 10, 10
    report.targets[0].target = report.new_failures[0].smallest.reproduce = name
    report.gate.breaches = [Breach(**dict(grown), limit="size", allowed=1, percent=2)] * 900
    report.fixes = report.unreadable = report.still_failing = report.new_failures = report.new_failures * 300
    report.targets *= 40
    lines = re.sub(r"\x1b\[\d+m", "", render_report(report, "text")).splitlines()
    assert len(lines) <= 80 and max(map(cell_len, lines)) <= 120
    assert any("7 to 7,777 instructions" in line for line in lines[:24])
    titles = [
        line for line in lines if re.match("New failures|Past a limit|Grew,|Fixed|Still|Warnings", line)
    ]
    assert len(titles) == 6 and all(title.endswith(")") and "(iselwatch " in title for title in titles)


def test_a_command_that_is_cut_into_lines_means_the_same_to_a_shell():
    command = "printf '<%s>' " + shlex.join(["a b  c", "it's", "--flag=" + "x" * 20] * 6) + " | cat"
    lines = continued(command, 40)
    said = [subprocess.check_output(each, shell=True) for each in (command, "\n".join(lines))]
    assert said[0] == said[1] and max(map(len, lines)) <= 40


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
