import pytest

from iselwatch_services.comparisons.verdict import Counts, Side, classify, decide


@pytest.mark.parametrize(
    ("base", "head", "counted"),
    [
        ("ok", "ok", "changed"),
        ("ok", "crash", "new_failure"),
        ("ok", "parse-error", "new_failure"),
        ("timeout", "ok", "fixed"),
        ("crash", "diagnostic", "still_failing"),
        ("crash", "parse-error", "still_failing"),
        ("parse-error", "crash", "unreadable_by_base"),
        ("parse-error", "ok", "unreadable_by_base"),
        ("parse-error", "parse-error", "unreadable"),
        ("ok", "suspect", "new_failure"),
        ("suspect", "ok", "fixed"),
        ("suspect", "crash", "still_failing"),
        ("lost", "crash", "lost"),
        ("ok", "lost", "lost"),
    ],
)
def test_how_a_pair_is_counted(base, head, counted):
    sides = [Side("ok" if side == "suspect" else side, side != "ok") for side in (base, head)]
    assert classify(*sides, same_code=False) == counted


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
    assert decide(counts, in_doubt=lost) == verdict
