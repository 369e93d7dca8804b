"""Feeds the built-in engine damaged copies of real inputs. Each must give a result or a located error.

    python benchmarks/engine_fuzz.py ir --seconds 120
    python benchmarks/engine_fuzz.py bitcode --seconds 60 my-corpus/
    python benchmarks/engine_fuzz.py tablegen --seconds 120

The first input for each kind of fault is kept in --keep.
"""

import argparse
import itertools
import random
import re
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "engine/tests"))

from engine_support.mutation import Hang, check_description, check_ir, damaged, mutated
from engine_support.running import EXAMPLES, ROOT
from engine_support.toolchain import PLATFORMS, StepFailed, call
from iselwatch_engine import llc

LARGEST_INPUT = 20_000
DESCRIPTIONS = [EXAMPLES / "targets/wide/wide.td", ROOT / "engine/tests/data/tablegen/language.td"]


def originals(kind, folders):
    if kind == "tablegen":
        return [file.read_text() for file in DESCRIPTIONS]
    files = [file for folder in folders for file in sorted(folder.rglob("*.ll"))]
    texts = [file.read_text(errors="replace") for file in files if file.stat().st_size < LARGEST_INPUT]
    return [re.sub(r"^\s*;.*\n", "", text, flags=re.MULTILINE) for text in texts]


def attempt(kind, rng, text, file):
    if kind == "bitcode":
        try:
            file.write_bytes(damaged(rng, call(["llvm-as-22"], text.encode())))
        except StepFailed:
            return False
    else:
        file.write_text(mutated(rng, text))
    return check_description(file) if kind == "tablegen" else check_ir(file, rng.choice([*PLATFORMS]))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=["ir", "bitcode", "tablegen"])
    parser.add_argument(
        "folders", nargs="*", type=Path, default=[EXAMPLES, ROOT / "engine"], help="of .ll files"
    )
    parser.add_argument("--seconds", type=float, default=120, help="of CPU")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, default=Path("fuzz-failures"))
    arguments = parser.parse_intermixed_args()
    kind, texts = arguments.kind, originals(arguments.kind, arguments.folders)

    llc.warm()
    counts, faults, end = Counter(), set(), time.process_time() + arguments.seconds
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / {"ir": "input.ll", "bitcode": "input.bc", "tablegen": "input.td"}[kind]
        for seed in itertools.takewhile(
            lambda _: time.process_time() < end, itertools.count(arguments.first_seed)
        ):
            rng = random.Random(seed)
            try:
                counts["accepted" if attempt(kind, rng, rng.choice(texts), file) else "refused"] += 1
            except (Exception, Hang) as error:
                counts["FAULTS"] += 1
                place = traceback.extract_tb(error.__traceback__)[-1]
                message = re.sub(r".* is not a recognized .*\n", "", str(error))
                fault = f"{place.name}:{place.lineno}: {type(error).__name__}: {message:.200}"
                if (key := re.sub(r"\d+", "", fault)[:90]) not in faults:
                    faults.add(key)
                    arguments.keep.mkdir(exist_ok=True)
                    (arguments.keep / f"{seed}{file.suffix}").write_bytes(file.read_bytes())
                    print(f"seed {seed}: {fault}", flush=True)
    print(f"{kind}:", ", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
