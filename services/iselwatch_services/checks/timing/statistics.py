"""Deciding from noisy timings. Samples are skewed and have outliers, so single functions go by ranks."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, median, stdev

from pydantic import BaseModel

FALSE_ALARM_RATE = 0.01
"""For a whole comparison, however many functions it has."""

SMALLEST_SLOWDOWN = 1.3
ROUNDS = 60
"""Samples of each side for a function that keeps looking slower."""

TOTAL_ROUNDS = 4
"""Samples of each side for every function."""


class Ratio(BaseModel):
    """Head's time over base's, with its confidence interval."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.estimate:.2f} ({self.low:.2f} to {self.high:.2f})"


def shift(base: Sequence[int], head: Sequence[int], tests: int) -> Ratio:
    """The Hodges-Lehmann estimate of head over base, with the interval that inverts the Mann-Whitney test.

    The level is divided among all the tests (Bonferroni).
    """
    ratios = sorted(max(after, 1) / max(before, 1) for after in head for before in base)
    deviation = math.sqrt(len(ratios) * (len(base) + len(head) + 1) / 12)
    critical = math.floor(len(ratios) / 2 + NormalDist().inv_cdf(FALSE_ALARM_RATE / tests) * deviation)
    if critical < 1:  # too few samples to exclude anything
        return Ratio(estimate=median(ratios), low=0, high=1e9)
    return Ratio(estimate=median(ratios), low=ratios[critical - 1], high=ratios[-critical])


def is_slowdown(ratio: Ratio) -> bool:
    return ratio.low > 1 and ratio.estimate >= SMALLEST_SLOWDOWN


def total_ratio(shards: Sequence[tuple[Sequence[int], Sequence[int]]]) -> Ratio:
    """From each shard's total time in each round, on base and on head.

    A slow spell of the machine hits all functions of a process alike, so the unit is the process. The
    interval is three standard errors, widened as Student's t would for few shards.
    """
    logs = [
        [math.log(max(after, 1) / max(before, 1)) for before, after in zip(*shard, strict=True)]
        for shard in shards
    ]
    weights = [fmean(base) + 1 for base, _ in shards]
    whole = sum(weights)
    estimate = sum(weight * math.exp(fmean(each)) for weight, each in zip(weights, logs, strict=True)) / whole
    variances = [
        (weight / whole * stdev(each)) ** 2 / len(each) for weight, each in zip(weights, logs, strict=True)
    ]
    freedom = (TOTAL_ROUNDS - 1) * sum(variances) ** 2 / (sum(variance**2 for variance in variances) or 1)
    margin = math.exp(3 * (1 + 6 / max(freedom, 1)) * math.sqrt(sum(variances)))
    return Ratio(estimate=estimate, low=estimate / margin, high=estimate * margin)
