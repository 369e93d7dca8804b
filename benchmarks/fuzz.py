"""Feeds damaged copies of real input to the service's readers: IR text, bitcode, MIR and an engine's stderr.

A reader may not raise an error other than its own, nor take much longer than its input's size explains.
Each input that does is kept in a folder. `engine_fuzz.py` does the same for the built-in engine's parsers.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

from corpora import postgres_bitcode

from iselwatch_services.results.listings import pack_listing, unpack_body
from iselwatch_services.targets import PRESETS
from iselwatch_services.text import decode
from iselwatch_testing.shards import CASES
from iselwatch_workers.engines.diagnostics.classify import Ending, find_failures
from iselwatch_workers.engines.diagnostics.passes import read_executions, read_trace
from iselwatch_workers.ir.bitcode import Bitcode, DamagedBitcodeError
from iselwatch_workers.ir.mir import read_mir
from iselwatch_workers.ir.names import name_all_globals
from iselwatch_workers.ir.retarget import retarget_bitcode, retarget_text, triple_of
from iselwatch_workers.ir.slices import Skip, TextModule
from iselwatch_workers.ir.symbols import Symbols

SLOW_SECONDS = 1
"""Of CPU, for an input of at most about 200 kB."""
MARKS = [b"/*", b"*/", *(bytes([byte]) for byte in b"\0\xff\n\"'\\{}()<>@%!#;:=, 09")]


def read_text(content):
    text = content.decode("latin-1")
    module = TextModule(name_all_globals(retarget_text(text, triple_of(text), PRESETS["riscv64"])))
    for skip in Skip:
        module.slice(module.functions[:1], skip)
        module.whole(module.functions[-1:], skip)


def read_bitcode(content):
    with suppress(DamagedBitcodeError):
        retarget_bitcode(content, PRESETS["x86_64"])
        Bitcode(content).function_names()


def read_listings(content):
    for name, function in read_mir(content, Symbols(b"")).items():
        listing = function.listing
        name.encode()
        assert unpack_body(pack_listing(listing)[-1]).mir == listing.mir


def read_stderr(content):
    failures = find_failures(read_executions(decode(content)), Ending("aarch64", -6, None))
    assert failures and all(failure.signature.key for failure in failures.values())


def samples(folder):
    """What llc-22 reads and prints for the example cases and for some of PostgreSQL's small modules."""
    bitcode = [file.read_bytes() for file in postgres_bitcode(folder / "bitcode", 20).rglob("*.bc")]
    texts = [file.read_bytes() for file in sorted(CASES.glob("*/*.ll")) if "huge" not in file.name]
    found = {read_text: texts, read_bitcode: [b for b in bitcode if len(b) < 30_000]}
    trace = folder / "trace.json"
    for index, module in enumerate(texts):
        flags = [*list(PRESETS.values())[index % 4].flags, "-stop-after=finalize-isel"]
        flags += ["-time-trace", f"-time-trace-file={trace}", "-time-trace-granularity=0"]
        flags += ["-debug-pass=Executions"] * (index % 3 == 0) + ["-global-isel"] * (index % 5 == 0)
        done = subprocess.run(["llc-22", *flags], input=module, capture_output=True)
        printed = {read_listings: done.stdout, read_stderr: done.stderr[-20_000:]}
        for reader, content in {**printed, read_trace: trace.read_bytes() if done.stdout else b""}.items():
            found.setdefault(reader, []).extend([content] * bool(content))
    return found


def mutate(content, others, dice):
    content = bytearray(content)
    for _ in range(dice.choice([1, 1, 2, 4, 16])):
        at, other = dice.randrange(len(content) + 1), dice.choice(others)
        start, length = dice.randrange(len(other)), dice.choice([1, 1, 2, 3, 8, 20, 200])
        match dice.randrange(12):
            case 0:
                del content[at:]
            case 1 if len(content) < 100_000:  # what makes a careless regular expression quadratic
                piece = dice.choice([content[at : at + min(length, 20)], b"".join(dice.choices(MARKS, k=2))])
                content[at:at] = piece * (60_000 // max(len(piece), 1))
            case 2 | 3:
                content[at : at + 1] = bytes(byte ^ 1 << dice.randrange(8) for byte in content[at : at + 1])
            case 4 | 5:
                del content[at : at + length]
            case 6 | 7:
                content[at:at] = b"".join(dice.choices(MARKS, k=min(length, 8)))
            case _:
                content[at:at] = other[start : start + length]
    return bytes(content)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=60, help="of CPU, for each reader")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, default=Path("fuzz-findings"), metavar="FOLDER")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        found = samples(Path(folder))
    faults = 0
    for reader, sound in found.items():
        dice, tried, until = random.Random(options.seed), 0, time.process_time() + options.seconds
        while (started := time.process_time()) < until:
            content, tried = mutate(dice.choice(sound), sound, dice), tried + 1
            try:
                reader(content)
                seconds = time.process_time() - started
                fault = f"took {seconds:.1f} s" if seconds > SLOW_SECONDS else None
            except Exception:
                fault = traceback.format_exc(-1)
            if fault:
                faults += 1
                file = options.keep / f"{reader.__name__}-{options.seed}-{tried}"
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(content)
                print(f"{file}: {fault}", flush=True)
        print(f"{reader.__name__}: {tried:,} inputs", flush=True)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
