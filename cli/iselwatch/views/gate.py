"""The policy's findings, code size and selection time, as text."""

from collections.abc import Iterator, Mapping

from iselwatch.views.layout import heading, table, where
from iselwatch_services.comparisons.models import Report
from iselwatch_services.measurements.models import Ratio
from iselwatch_services.text import one_line, plural

LISTED = 10


def gate_lines(report: Report) -> Iterator[str]:
    gate = report.gate
    for breach in gate.breaches[:LISTED]:
        place = (
            where(breach.module, breach.function, breach.target) if breach.module else one_line(breach.target)
        )
        limit = f"{breach.limit} allows {breach.allowed:g}%"
        yield f"past the limit: {place} grew by {breach.percent:.2f}%; {limit}"
    for limit in gate.unchecked:
        yield f"not checked: {limit}, because not every function could be measured"
    for entry in gate.no_longer_occurring:
        yield one_line(f"notice: known failure {entry.signature} does not occur in head: {entry.reason}")


def size_lines(report: Report) -> Iterator[str]:
    if not report.sizes:
        return
    yield from heading("Object code of the changed functions, in bytes")
    yield from table(
        ["target", "functions", "base", "head", "change", "grew", "shrank"],
        (
            [
                s.target,
                s.functions,
                s.base_bytes,
                s.head_bytes,
                f"{s.head_bytes - s.base_bytes:+,}",
                s.grew,
                s.shrank,
            ]
            for s in report.sizes
        ),
        "  ",
    )
    for size in report.sizes:
        for grown in size.most_grown[:3]:
            place = where(grown.module, grown.function, grown.target)
            yield f"  most grown  {place}: {grown.base_bytes:,} -> {grown.head_bytes:,}"
        yield from _unmeasured(size.target, size.unmeasured)


def timing_lines(report: Report) -> Iterator[str]:
    if report.timings:
        yield from heading("Selection time, head over base, measured in turn")
    for timing in report.timings:
        if timing.total:
            counts = f"{plural(timing.functions, 'function')}; {timing.slower_count:,} surely slower"
            yield one_line(f"  {timing.target}: {_ratio(timing.total)} over {counts}")
        for slow in timing.slower[:LISTED]:
            place = where(slow.module, slow.function, slow.target)
            yield f"      {place}: {_ratio(slow.ratio)}, {slow.base_us:,} -> {slow.head_us:,} us"
        yield from _unmeasured(timing.target, timing.unmeasured)


def _ratio(ratio: Ratio) -> str:
    return f"{ratio.estimate:.2f} ({ratio.low:.2f} to {ratio.high:.2f})"


def _unmeasured(target: str, reasons: Mapping[str, int]) -> Iterator[str]:
    for reason, count in list(reasons.items())[:LISTED]:
        yield one_line(f"  not measured on {target}: {plural(count, 'function')}: {reason}")
