"""The search of a bisection, on builds described by a letter or a count each."""

import pytest

from iselwatch_services.triage.bisect.search import Trial, search
from iselwatch_services.triage.models import BisectRequest

FACTS = {
    "ok": {"outcome": "ok", "instructions": 5, "code": 5},
    "A": {"outcome": "crash", "signature": "a"},
    "B": {"outcome": "crash", "signature": "b"},
    "?": {"outcome": "parse-error", "obstacle": "unreadable"},
}


def bisect(builds, stored=(), **asked):
    facts = [
        FACTS.get(word) or {"outcome": "ok", "instructions": int(word), "code": int(word)}
        for word in builds.split()
    ]
    request = BisectRequest(
        module_digest="0" * 64, function="f", target="x86_64", engines=builds.split(), **asked
    )
    trials = [Trial(runnable=True, **(facts[i] if i in stored else {})) for i in range(len(facts))]
    tried = []
    while (found := search(trials, request)).wanted:
        tried += found.wanted
        for index in found.wanted:
            trials[index] = Trial(runnable=True, **facts[index])
    assert len(set(tried)) == len(tried)
    return (found.finding, found.before, found.after), tried


@pytest.mark.parametrize(
    ("builds", "asked", "expected"),
    [
        ("ok ok ok A", {}, ("regressed", 2, 3)),
        ("ok A A A", {}, ("regressed", 0, 1)),
        ("A B B", {}, ("always_bad", None, 0)),
        ("? A A", {}, ("always_bad", None, 1)),
        ("A A ok ok", {}, ("fixed", 1, 2)),
        ("ok A ok", {}, ("good", 2, None)),
        ("? ok ? ? A ?", {}, ("regressed", 1, 4)),
        ("? ?", {}, (None, None, None)),
        ("A", {}, ("always_bad", None, 0)),
        ("ok", {}, ("good", 0, None)),
        ("ok B B A", {}, ("regressed", 0, 1)),
        ("B ok ok A", {"signature": "a"}, ("regressed", 2, 3)),
        ("23 24 24 59 60", {}, ("regressed", 2, 3)),
        ("23 23 24", {}, ("regressed", 1, 2)),
        ("23 A 59", {}, ("regressed", 0, 2)),
        ("23 40 20", {}, ("good", 2, None)),
        ("23 24 24 59", {"max_instructions": 23}, ("regressed", 0, 1)),
        ("59", {"max_instructions": 23}, ("always_bad", None, 0)),
        ("23 23 20 20", {"symptom": "change"}, ("regressed", 1, 2)),
        ("A 23 59", {"symptom": "growth"}, ("regressed", 1, 2)),
        ("23 59", {"symptom": "failure"}, ("good", 1, None)),
    ],
)
def test_finding(builds, asked, expected):
    assert bisect(builds, **asked)[0] == expected


def test_every_turning_point_takes_logarithmically_many_builds():
    for first_bad in range(1, 64):
        found, tried = bisect("ok " * first_bad + "A " * (64 - first_bad))
        assert found == ("regressed", first_bad - 1, first_bad)
        assert len(tried) <= 2 + 6


def test_stored_results_narrow_the_range():
    assert bisect("ok " * 20 + "A " * 20, stored={19, 20}) == (("regressed", 19, 20), [0, 39])


def test_a_failure_that_came_back_is_blamed_on_its_return():
    assert bisect("ok A ok ok A", stored={1, 2})[0] == ("regressed", 3, 4)


@pytest.mark.parametrize("builds", ["ok ok A A A ok ok", "9 9 20 20 20 9 9"])
def test_a_fault_that_was_seen_in_the_middle_is_followed_to_its_end(builds):
    found, tried = bisect(builds, stored={3})
    assert found == ("fixed", 4, 5) and {1, 2} <= set(tried)
