"""JUnit XML: a case for the verdict, one for each section, and a suite for each target."""

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from iselwatch_dashboards.render.document import Document, plain
from iselwatch_dashboards.render.text import block_lines
from iselwatch_services.blocks import Block, Case, Section
from iselwatch_services.comparisons.verdict import Verdict
from iselwatch_services.text import one_line, printable

OWN_SUITE = "iselwatch"
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(document: Document) -> str:
    opening = [block for block in document.blocks if not isinstance(block, Section)]
    details = f"{plain(document.subject)}\n{_text(opening)}"
    verdict = Case(OWN_SUITE, OWN_SUITE, "verdict", None, document.headline, details)
    if document.verdict != Verdict.PASS:
        verdict = verdict._replace(mark="failure" if document.verdict == Verdict.FAIL else "error")
    root = Element("testsuites", name=OWN_SUITE)
    suites: dict[str, Element] = {}
    for case in (verdict, *_cases(document.blocks)):
        if case.suite not in suites:
            suites[case.suite] = SubElement(root, "testsuite", name=_line(case.suite))
        test = SubElement(
            suites[case.suite], "testcase", classname=_line(case.classname), name=_line(case.name), time="0"
        )
        note = (
            SubElement(test, case.mark, message=_line(case.message))
            if case.mark
            else SubElement(test, "system-out")
        )
        note.text = _xml(printable(case.details))
    for element in (root, *root):
        element.attrib |= {name: str(len(list(element.iter(tag)))) for name, tag in _COUNTED.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}\n'


def _cases(blocks: Iterable[Block]) -> Iterator[Case]:
    for block in blocks:
        if isinstance(block, Case):
            yield block
        elif isinstance(block, Section):
            name = block.title.partition(": ")[0]  # without its counts, so that it is one test in every build
            own = Case(OWN_SUITE, f"{OWN_SUITE}.report", name, None, "", _text([block]))
            yield from list(_cases(block.blocks)) or [own]


def _text(blocks: Iterable[Block]) -> str:
    return re.sub(r"\x1b\[\d+m", "", "\n".join(block_lines(blocks))).strip()


def _line(text: str) -> str:
    return _xml(one_line(text))


def _xml(text: str) -> str:
    """XML cannot hold these two, even as references."""
    return text.replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")
