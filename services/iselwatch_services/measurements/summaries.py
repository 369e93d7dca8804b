"""From the answers of measuring jobs to a report's figures."""

import heapq
from collections import defaultdict
from statistics import median

from iselwatch_services.checks.timing.statistics import is_slowdown, shift, total_ratio
from iselwatch_services.measurements.models import SizeChange, Slowdown, TargetSize, TargetTiming
from iselwatch_services.measurements.plan import Plan, ShardPair

MOST_GROWN = 10
LISTED_SLOWDOWNS = 100


def summarize_sizes(plan: Plan) -> list[TargetSize]:
    sizes = {target.target: TargetSize(target=target.name) for target in plan.head_run.targets}
    grown: defaultdict[str, list[tuple[int, int, ShardPair, int]]] = defaultdict(list)
    for pair, *specs in plan.size_jobs():
        size, answers = sizes[pair.target], [plan.answer(spec) for spec in specs]
        for ordinal in pair.ordinals:
            before, after = (answer.get("error") or answer[str(ordinal)] for answer in answers)
            if isinstance(before, str) or isinstance(after, str):
                _count(size.unmeasured, before if isinstance(before, str) else after, 1)
                continue
            size.functions += 1
            size.base_bytes += before
            size.head_bytes += after
            size.grew += after > before
            size.shrank += after < before
            if after > before:
                grown[pair.target].append((before, after, pair, ordinal))
    for target, entries in grown.items():
        sizes[target].most_grown = [
            SizeChange(**dict(plan.function(pair, ordinal)), base_bytes=before, head_bytes=after)
            for before, after, pair, ordinal in heapq.nlargest(
                MOST_GROWN, entries, key=lambda entry: entry[1] - entry[0]
            )
        ]
    return list(sizes.values())


def summarize_timings(plan: Plan) -> list[TargetTiming]:
    timings = {target.target: TargetTiming(target=target.name) for target in plan.head_run.targets}
    totals = defaultdict(list)
    planned = list(plan.timing_jobs())
    tests = sum(len(pair.ordinals) for pair, _ in planned)
    for pair, spec in planned:
        timing, answer = timings[pair.target], plan.answer(spec)
        if "error" in answer:
            _count(timing.unmeasured, answer["error"], len(pair.ordinals))
            continue
        timing.functions += len(pair.ordinals)
        totals[pair.target].append(answer["totals"])
        for ordinal, (before, after) in answer["suspects"].items():
            if is_slowdown(ratio := shift(before, after, tests)):
                function = plan.function(pair, int(ordinal))
                timing.slower.append(
                    Slowdown(
                        **dict(function),
                        base_us=round(median(before)),
                        head_us=round(median(after)),
                        ratio=ratio,
                    )
                )
    for target, timing in timings.items():
        timing.total = total_ratio(totals[target]) if totals[target] else None
        timing.slower_count = len(timing.slower)
        timing.slower = heapq.nlargest(
            LISTED_SLOWDOWNS, timing.slower, key=lambda slowdown: slowdown.ratio.low
        )
    return list(timings.values())


def _count(counts: dict[str, int], reason: str, count: int) -> None:
    counts[reason] = counts.get(reason, 0) + count
