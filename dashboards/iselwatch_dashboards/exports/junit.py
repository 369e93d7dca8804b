"""JUnit XML: one case for the verdict, and a suite for each target."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from iselwatch_dashboards import wording
from iselwatch_services.comparisons.models import PairGroup, Report
from iselwatch_services.comparisons.verdict import Verdict
from iselwatch_services.text import one_line, printable

_OF_VERDICT = {Verdict.PASS: None, Verdict.FAIL: "failure", Verdict.UNDETERMINED: "error"}
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(report: Report) -> str:
    root = Element("testsuites", name="iselwatch")
    gate = SubElement(root, "testsuite", name="iselwatch")
    sides = f"{report.base.engine.name} -> {report.head.engine.name}"
    details = "\n".join([sides, wording.coverage(report), *wording.policy_notes(report), *report.warnings])
    _add_case(gate, "iselwatch", "verdict", _OF_VERDICT[report.verdict], wording.headline(report), details)
    suites = {t.target: SubElement(root, "testsuite", name=t.target) for t in report.targets}
    for target in report.targets:
        counts = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in target.counts)
        mark = None if target.counts.compared else "skipped"
        _add_case(suites[target.target], target.target, "compared", mark, "nothing was compared", counts)
    for breach in report.gate.breaches:
        name = " ".join(filter(None, (breach.limit, breach.module, breach.function)))
        _add_case(
            suites.get(breach.target, gate),
            f"{breach.target}.limits",
            name,
            "failure",
            wording.breach(breach),
            "",
        )
    for groups, mark, word in (
        ([group for group in report.new_failures if not group.known], "failure", "new"),
        ([group for group in report.new_failures if group.known], "skipped", "known"),
        (report.flaky, "skipped", "flaky"),
        (report.unreadable, "skipped", "unreadable"),
        (report.fixes, None, "fixed"),
    ):
        for group in groups:
            message, details = f"{word} {group.outcome}: {group.summary}", _details(group)
            for member in group.functions:
                classname = f"{member.target}.{member.module}"
                _add_case(
                    suites[member.target], classname, member.function or "(module)", mark, message, details
                )
            if rest := group.count - len(group.functions):
                _add_case(
                    gate, f"iselwatch.{word}", f"{group.signature}, the rest", mark, message, f"{rest} more"
                )
    for element in (root, *root):
        element.attrib |= {name: str(len(list(element.iter(tag)))) for name, tag in _COUNTED.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}\n'


def _details(group: PairGroup) -> str:
    example = group.smallest
    lines = [
        f"signature {group.signature}, in {group.count} of the results",
        f"smallest: {wording.place(example)} [{example.target}]",
        example.message,
        *([f"known: {group.known.reason}"] if group.known else []),
    ]
    return "\n".join([*lines, f"reproduce: {example.reproduce}"] if example.reproduce else lines)


def _add_case(
    suite: Element, classname: str, name: str, mark: str | None, message: str, details: str
) -> None:
    case = SubElement(
        suite, "testcase", classname=_xml(one_line(classname)), name=_xml(one_line(name)), time="0"
    )
    note = SubElement(case, mark, message=_xml(one_line(message))) if mark else SubElement(case, "system-out")
    note.text = _xml(printable(details))


def _xml(text: str) -> str:
    """XML cannot hold these two, even as references."""
    return text.replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")
