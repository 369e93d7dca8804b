import pytest

from iselwatch_services.comparisons.verdict import Counts, classify, decide


@pytest.mark.parametrize(
    ("base", "head", "counted"),
    [
        ("ok", "ok", "changed"),
        ("ok", "crash", "new_failure"),
        ("ok", "parse-error", "new_failure"),
        ("timeout", "ok", "fixed"),
        ("crash", "diagnostic", "still_failing"),
        ("parse-error", "crash", "still_failing"),
        ("parse-error", "parse-error", "unreadable"),
        ("lost", "crash", "lost"),
        ("ok", "lost", "lost"),
    ],
)
def test_how_a_pair_is_counted(base, head, counted):
    assert classify(base, head, same_code=False, flaky=False) == counted


def test_only_a_new_failure_can_be_flaky():
    assert classify("ok", "crash", same_code=False, flaky=True) == "flaky"
    assert classify("crash", "crash", same_code=False, flaky=True) == "still_failing"


@pytest.mark.parametrize(
    ("counts", "lost", "verdict"),
    [
        (Counts(new_failure=1), True, "fail"),
        (Counts(unchanged=9, not_compared=1), True, "undetermined"),
        (Counts(not_compared=3), False, "undetermined"),
        (Counts(), False, "undetermined"),
        (Counts(changed=1, still_failing=1, not_compared=1), False, "pass"),
    ],
)
def test_verdict(counts, lost, verdict):
    assert decide(counts, anything_lost=lost) == verdict
