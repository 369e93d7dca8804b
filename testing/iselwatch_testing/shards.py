"""Selecting a module in this process, with no store around it."""

import csv
import subprocess
from contextlib import closing, contextmanager, nullcontext
from functools import cache
from pathlib import Path

from iselwatch_services.results.totals import outcome_of
from iselwatch_services.targets import parse_target
from iselwatch_testing.programs import need
from iselwatch_workers.engines.driver import Driver, Limits
from iselwatch_workers.engines.engine import EMBEDDED, load_engine
from iselwatch_workers.jobs.outline import outline_module
from iselwatch_workers.jobs.selection import select_shard
from iselwatch_workers.jobs.source import Source
from iselwatch_workers.sandbox.process import Sandboxes

CASES = Path(__file__).resolve().parents[2] / "examples" / "cases"


@cache
def engine(spec):
    if (program := spec.split()[0]) not in EMBEDDED:
        need(program)
    return load_engine(spec)


class Selected(dict):
    """Results by function name."""

    warnings = ()
    shards = 0

    @property
    def outcomes(self):
        return {name: outcome_of(result) for name, result in self.items()}

    def opcodes(self, name):
        return self[name].listing.opcodes


@contextmanager
def driving(spec, target, timeout=30, memory_mib=4096, shared=None):
    with nullcontext(shared) if shared else closing(Sandboxes()) as sandboxes:
        loaded = engine(spec) if isinstance(spec, str) else spec
        yield Driver(loaded, parse_target(target), Limits(timeout, memory_mib), sandboxes)


def select(content, spec="llc-22", target="x86_64", timeout=30, memory_mib=4096, finish=False, shared=None):
    content = content.encode() if isinstance(content, str) else content
    found = Selected()
    with driving(spec, target, timeout, memory_mib, shared) as driver:
        listed = outline_module(content, driver.sandboxes)
        outline, parts = listed.functions, listed.parts
        source = Source(content, driver)
        for first, count in parts:
            names = {ordinal: outline[ordinal].name for ordinal in range(first, first + count)}
            output = select_shard(driver, source, names, is_whole_module=len(parts) == 1, finish=finish)
            found.update({names.get(ordinal): result for ordinal, result in output.results.items()})
            found.warnings += tuple(output.warnings)
    found.shards = len(parts)
    return found


def assemble(text, version=14, *flags):
    command = [need(f"llvm-as-{version}"), *flags, "-o", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


def recorded_cases():
    """The rows of examples/cases, with the outcome that iselwatch should give where plain llc's differs."""
    for table in sorted(CASES.glob("*/expected.tsv")):
        with table.open() as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                outcomes = {row["outcome"]}
                if row["file"] == "x86-attributes.ll":  # retargeting drops the attributes
                    outcomes = {"ok"}
                if row["cpu"] == "znver4" and row["llvm"] in ("14", "15"):
                    outcomes = {"rejected"}
                if (row["file"], row["triple"], row["llvm"]) == ("fadd-f80.ll", "aarch64-linux-gnu", "15"):
                    outcomes = {"crash", "legalize-error"}  # it varies from run to run
                yield {
                    **row,
                    "path": table.parent / row["file"],
                    "engine": f"llc-{row['llvm']} {row.get('extra_flags', '')}".strip(),
                    "target": f"{row['triple']}:{row['cpu']}:{row['features']}".rstrip(":"),
                    "outcomes": outcomes,
                }
