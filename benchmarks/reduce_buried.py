"""Bury each failing case of examples/cases/upgrades in 200 instructions, and reduce it again.

python benchmarks/reduce_buried.py [--seed N] [--only TEXT] [--newest] [--keep FOLDER]
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import support  # noqa: F401 (puts iselwatch_testing on the path)

from iselwatch_services.targets import parse_target
from iselwatch_testing.burying import bury, count_instructions
from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.shards import engine, recorded_cases
from iselwatch_workers.engines.driver import Driver, Limits
from iselwatch_workers.ir.slices import Skip, TextModule
from iselwatch_workers.sandbox.process import Sandboxes

SLACK = 3


def failing_rows():
    """Without those where the engine cannot read the module or lacks the CPU: it selects nothing there."""
    return [
        row
        for row in recorded_cases()
        if row["path"].parent.name == "upgrades"
        and row["outcome"] not in ("ok", "parse-error")
        and "subtarget" not in row["first_error_line"]
    ]


def measure(iselwatch, sandboxes, row, folder, seed):
    function, original = row["function"], row["path"].read_text()
    where = ["--engine", row["engine"], "--target", row["target"]]
    stem = folder / f"{Path(row['file']).stem}-{function[:8]}-{row['llvm']}"
    buried, reduced = Path(f"{stem}.ll"), Path(f"{stem}-reduced.ll")
    buried.write_text(bury(original, function, seed=seed))

    def signature(text):
        driver = Driver(engine(row["engine"]), parse_target(row["target"]), Limits(3, 4096), sandboxes)
        alone = TextModule(text).slice([function], Skip.DECLARATION)
        [failure] = driver.select(alone, watched=True).failures.values()
        return failure.signature.key

    started = time.monotonic()
    case = iselwatch.json("reduce", buried, "--function", function, *where, "-o", reduced)["case"]
    seconds = time.monotonic() - started
    before, after = count_instructions(original, function), count_instructions(reduced.read_text(), function)
    is_same = signature(reduced.read_text()) == signature(original) == case["signature"]
    print(
        f"{stem.name:48} {case['original_ir_instructions']} -> {after:2} (original {before:2}) "
        f"{'same signature' if is_same else 'OTHER SIGNATURE'} {case['candidates']:4} candidates "
        f"{seconds:5.1f} s  {case['cause']}",
        flush=True,
    )
    return is_same and after <= before + SLACK, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="only the files whose names hold this text")
    parser.add_argument("--newest", action="store_true", help="only each function's newest failing release")
    parser.add_argument("--keep", type=Path, help="a folder for the buried and the reduced files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, closing(Sandboxes()) as sandboxes:
        iselwatch = Iselwatch(db=f"sqlite:///{scratch}/store.db")
        rows = [row for row in failing_rows() if options.only in row["file"]]
        if options.newest:
            rows = list({(row["file"], row["function"]): row for row in rows}.values())
        met, times = zip(
            *(
                measure(iselwatch, sandboxes, row, options.keep or Path(scratch), options.seed)
                for row in rows
            ),
            strict=True,
        )
    print(
        f"{sum(met)} of {len(met)} kept their signature within {SLACK} instructions of the original; "
        f"median {statistics.median(times):.1f} s, longest {max(times):.1f} s"
    )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
