import random

from iselwatch_services.checks.timing.statistics import ROUNDS, TOTAL_ROUNDS, is_slowdown, shift, total_ratio


def samples(source, typical, count=ROUNDS):
    """Skewed noise, and now and then the delay of being descheduled."""
    return [
        round(typical * source.lognormvariate(0, 0.2)) + 4000 * (source.random() < 0.05) for _ in range(count)
    ]


def test_noise_alone_raises_no_alarm_among_many_functions():
    source = random.Random(1)
    assert not any(is_slowdown(shift(samples(source, 500), samples(source, 500), 2000)) for _ in range(2000))


def test_a_doubling_is_found_and_lies_in_its_interval():
    source = random.Random(2)
    ratios = [shift(samples(source, 500), samples(source, 1000), 2000) for _ in range(100)]
    assert sum(map(is_slowdown, ratios)) >= 95
    assert all(ratio.low < 2 < ratio.high for ratio in ratios)


def test_more_functions_need_more_evidence():
    base, head = samples(random.Random(3), 500), samples(random.Random(4), 750)
    assert shift(base, head, 1_000_000).low < shift(base, head, 1).low
    assert not is_slowdown(shift([100] * 3, [1000] * 3, 2000))


def test_the_interval_of_a_total_holds_the_truth_and_narrows_with_more_shards():
    source = random.Random(5)

    def total(shards):
        return total_ratio(
            [[samples(source, time, TOTAL_ROUNDS) for time in (100_000, 110_000)] for _ in range(shards)]
        )

    few, many = [total(1) for _ in range(200)], [total(300) for _ in range(20)]
    assert sum(ratio.low < 1.1 < ratio.high for ratio in few) >= 196
    assert all(1 < ratio.low < 1.1 < ratio.high < 1.2 for ratio in many)
