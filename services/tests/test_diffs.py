from iselwatch_services.comparisons.diffs import aligned_diff

BEFORE = ["bb.0:", "%0 = COPY $x", "%1 = ADD %0, 1", "%2 = MUL %1, %0", "RET %2"]


def changed(after):
    return [line for line in aligned_diff(BEFORE, after) if line[0] in "+-"]


def test_an_added_instruction_does_not_make_every_later_line_differ():
    after = ["bb.0:", "%0 = COPY $x", "%1 = LUI 4", "%2 = ADD %0, 1", "%3 = MUL %2, %0", "RET %3"]
    assert changed(after) == ["+%1 = LUI 4"]


def test_a_removed_instruction_shows_with_the_use_that_it_had():
    assert changed(["bb.0:", "%0 = COPY $x", "%1 = MUL %0, %0", "RET %1"]) == [
        "-%2 = ADD %0, 1",
        "-%1 = MUL %2, %0",
        "+%1 = MUL %0, %0",
    ]


def test_the_same_instructions_wired_differently():
    assert changed([*BEFORE[:3], "%2 = MUL %0, %1", "RET %2"]) == ["-%2 = MUL %1, %0", "+%2 = MUL %0, %1"]
