"""Metrics on the newest versions of the most active series, from stored totals."""

from collections import Counter
from collections.abc import Iterator, Sequence

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from sqlalchemy import Connection

from iselwatch_services.api.metrics.baselines import Judged, latest_judgement
from iselwatch_services.api.metrics.excuses import Excuses
from iselwatch_services.results.outcomes import OF_RUNS
from iselwatch_services.results.totals import TIME_BUCKETS_US, Totals
from iselwatch_services.runs.series import Point, Series, SeriesIndex, load_totals
from iselwatch_services.signatures.regressions import Regression, open_regressions

MAX_SERIES = 6
MAX_VERSIONS = 5
MAX_TARGETS = 8
MAX_WATCHED_SERIES, MAX_REGRESSIONS = 30, 20
# A subset of the stored buckets, so that each count is exact.
BOUNDS_US = tuple(bound for bound in TIME_BUCKETS_US if bound >= 100 and str(bound)[0] in "13")

_SERIES = ["corpus", "branch", "selector"]
_VERSION = [*_SERIES, "version", "engine"]
_POINT = [*_VERSION, "target"]
_GAUGES = {
    "version_age": (_VERSION, "How many versions of the series are newer."),
    "functions": ([*_POINT, "outcome"], "Functions by outcome, at whichever stage failed."),
    "code_bytes": (_POINT, "Object code of the finished functions."),
    "instructions": (_POINT, "Selected instructions, without copies, PHIs and other pseudos."),
    "ir_instructions": (_POINT, "IR instructions of the selected functions."),
    "new_signatures": (_POINT, "Signatures that the version before lacked, and that nothing excuses."),
    "open_regressions": (
        [*_VERSION, "baseline"],
        "Functions that have failed unexcused since this version, and did not in the baseline.",
    ),
    "new_failures": (
        [*_VERSION, "baseline"],
        "Functions that the baseline selected, and that fail unexcused.",
    ),
    "excused_failures": ([*_VERSION, "baseline"], "New failures that are known, muted or accepted."),
    "fixed_failures": ([*_VERSION, "baseline"], "Functions that are selected, and failed in the baseline."),
}


def version_metrics(conn: Connection) -> Iterator[Metric]:
    families = _Families()
    index = SeriesIndex(conn)
    keys = index.keys()
    for key in keys[:MAX_SERIES]:
        families.add_series(conn, index.load(key))
    for key in [key for key in keys[MAX_SERIES:] if index.size(key) > 1][: MAX_WATCHED_SERIES - MAX_SERIES]:
        if found := open_regressions(conn, series := index.load(key)):
            judged = latest_judgement(conn, series, series.versions[::-1][:MAX_VERSIONS])
            families.add_regressions(series, found, Excuses(conn, series, judged))
    yield from families.gauges.values()
    yield families.times


def _is_like_for_like(earlier: Point, point: Point) -> bool:
    is_whole = not (point.totals.lost or earlier.totals.lost)
    return is_whole and not point.corpus_changed and earlier.last_stage.reaches(point.last_stage)


class _Families:
    def __init__(self) -> None:
        self.gauges = {
            name: GaugeMetricFamily(f"iselwatch_{name}", text, labels=labels)
            for name, (labels, text) in _GAUGES.items()
        }
        self.times = HistogramMetricFamily(
            "iselwatch_selection_seconds",
            "Selection time of a function, in the newest version.",
            labels=_POINT,
        )

    def add_series(self, conn: Connection, series: Series) -> None:
        versions = series.versions[::-1][:MAX_VERSIONS]
        load_totals(conn, versions)
        judged = latest_judgement(conn, series, versions)
        excuses = Excuses(conn, series, judged)
        settled = self.add_regressions(series, open_regressions(conn, series), excuses)
        for age, version in enumerate(versions):
            labels = [*series.key, version.name, version.engine]
            self.gauges["version_age"].add_metric(labels, age)
            for spec, point in list(version.points.items())[:MAX_TARGETS]:
                at = [*labels, series.targets[spec]]
                self._add_totals(at, point.totals)
                if age == 0:
                    self._add_times(at, point.totals)
                    earlier = next((v.points[spec] for v in versions[1:] if spec in v.points), None)
                    if earlier and _is_like_for_like(earlier, point):
                        fresh = point.totals.signatures.keys() - earlier.totals.signatures.keys() - settled
                        self.gauges["new_signatures"].add_metric(
                            at, sum(not excuses.covers_all(key) for key in fresh)
                        )
            if judged and judged.version is version:
                self._add_comparison(labels, judged, excuses.count_in(judged))

    def add_regressions(self, series: Series, found: Sequence[Regression], excuses: Excuses) -> set[str]:
        """Returns the signatures of which all are excused."""
        standing = [each for each in found if not excuses.covers(each.signature, each.function, each.version)]
        counts = Counter((each.version, each.baseline) for each in standing)
        for since, good in sorted(counts, reverse=True)[:MAX_REGRESSIONS]:
            version = series.versions[since]
            labels = [*series.key, version.name, version.engine, series.versions[good].name]
            self.gauges["open_regressions"].add_metric(labels, counts[since, good])
        return {each.signature for each in found} - {each.signature for each in standing}

    def _add_totals(self, labels: list[str], totals: Totals) -> None:
        for outcome in OF_RUNS:
            self.gauges["functions"].add_metric([*labels, outcome.value], totals.ends[outcome])
        self.gauges["code_bytes"].add_metric(labels, totals.bytes)
        self.gauges["instructions"].add_metric(labels, totals.instructions)
        self.gauges["ir_instructions"].add_metric(labels, totals.ir_instructions)

    def _add_times(self, labels: list[str], totals: Totals) -> None:
        def up_to(bound: int) -> int:
            last = TIME_BUCKETS_US.index(bound)
            return sum(count for bucket, count in totals.time_buckets.items() if bucket <= last)

        buckets = [(str(bound / 1e6), up_to(bound)) for bound in BOUNDS_US]
        self.times.add_metric(
            labels, [*buckets, ("+Inf", sum(totals.time_buckets.values()))], totals.select_us / 1e6
        )

    def _add_comparison(self, labels: list[str], judged: Judged, excused: int) -> None:
        for name, value in (
            ("new_failures", judged.counts.new_failure - excused),
            ("excused_failures", excused),
            ("fixed_failures", judged.counts.fixed),
        ):
            self.gauges[name].add_metric([*labels, judged.baseline], value)
