"""Real failures of real releases get the outcome that was recorded for them."""

from collections import defaultdict

import pytest

from iselwatch_services.results.totals import failure_of
from iselwatch_testing.shards import CASES, recorded_cases, select


def representative():
    """One module, engine and target for each way of failing in each release, and all the upgrade cases."""
    groups, seen = defaultdict(list), set()
    for row in recorded_cases():
        groups[row["path"], row["engine"], row["target"]].append(row)
    for (path, engine, target), rows in groups.items():
        kinds = {(row["llvm"], row["outcome"], row["first_error_line"][:28]) for row in rows}
        wanted = path.parent.name == "upgrades" or path.name == "x86-attributes.ll" or kinds - seen
        seen |= kinds
        is_slow = rows[0]["outcome"] == "timeout" and rows[0]["llvm"] in ("15", "16")
        if wanted and not is_slow and rows[0]["outcomes"] != {"rejected"}:
            yield pytest.param(rows, id=f"{path.stem}-{engine}-{target.split('-')[0]}")


@pytest.mark.parametrize("rows", list(representative()))
def test_outcome(rows):
    case = rows[0]
    timeout = 1 if case["outcome"] == "timeout" else 30
    found = select(case["path"].read_bytes(), case["engine"], case["target"], timeout)
    for row in rows:
        assert found.outcomes[row["function"]] in row["outcomes"]
        if row.get("mir_instructions"):
            assert len(found.opcodes(row["function"])) == int(row["mir_instructions"])


@pytest.mark.parametrize(
    "file",
    [each for each in sorted(CASES.glob("llvm-22/*.ll")) if "; fails: " in each.read_text()],
    ids=lambda file: file.stem,
)
def test_the_failures_that_the_sweep_found(file):
    text = file.read_text()
    *_, result = select(text, "llc-22", text.split()[2], timeout=0.5, finish=True).values()
    outcome = failure_of(result).signature.outcome
    assert outcome != "parse-error" and (outcome == "timeout") == ("never ends" in text)
