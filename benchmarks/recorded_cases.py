"""Check every row of examples/cases/*/expected.tsv through the command. The tests take a part of them."""

import json
import sys
import tempfile
from collections import defaultdict

import support  # noqa: F401 (puts iselwatch_testing on the path)

from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.shards import recorded_cases


def main():
    groups = defaultdict(list)
    for row in recorded_cases():
        groups[row["engine"], row["target"], row["path"].parent].append(row)
    checked = wrong = 0
    with tempfile.TemporaryDirectory() as folder:
        iselwatch = Iselwatch(db=f"sqlite:///{folder}/iselwatch.db")
        for (engine, target, _), rows in groups.items():
            files = sorted({row["path"] for row in rows})
            done = iselwatch(
                "run",
                *files,
                "--engine",
                engine,
                "--target",
                target,
                "--timeout",
                2,
                "--format=json",
                status=(0, 2),
            )
            results = [] if done.returncode else iselwatch.results(json.loads(done.stdout)["run"])
            outcomes = {(result["module"], result["function"]): result["outcome"] for result in results}
            for row in rows:
                outcome = "rejected" if done.returncode else outcomes.get((row["file"], row["function"]))
                checked += 1
                if outcome not in row["outcomes"]:
                    wrong += 1
                    print(f"{row['file']} @{row['function']}, {engine}, {target}: {outcome}")
    print(f"{checked - wrong} of {checked} rows have their outcome")
    return wrong > 0


if __name__ == "__main__":
    sys.exit(main())
