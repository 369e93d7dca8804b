"""Selects every function of a corpus with the built-in engine, and has llc-22 verify the result.

    python benchmarks/engine_corpus.py aarch64                       # PostgreSQL's bitcode
    python benchmarks/engine_corpus.py aarch64 kernel.bc --functions 2000 --no-baseline

    python benchmarks/engine_corpus.py aarch64 gtest-all.bc --native --relocation pic

Reports coverage, finished bytes against llc-22 -O2, speed against llc-22 in the same run, and memory.
Unless they are --native to the target, modules lose their triple and CPU attributes, and functions that
hold inline assembly other than an empty barrier, or that call a target's intrinsics, are left out.
"""

import argparse
import gc
import io
import random
import re
import resource
import sys
import tempfile
from collections import Counter
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

sys.path.insert(0, str(Path(__file__).parent.parent / "engine/tests"))

from engine_support.toolchain import PLATFORMS, StepFailed, Toolchain
from iselwatch_engine import llc, registry
from iselwatch_engine.ir import reader
from iselwatch_engine.ir.parser import parse_module

ARCHITECTURES = "x86|aarch64|arm|riscv|mips|ppc|amdgcn|nvvm|wasm|s390|hexagon"
FOREIGN = re.compile(rf'\basm [a-z ]*"[^"]|@llvm\.({ARCHITECTURES})\.')
TARGET_TEXT = re.compile(
    r'^target triple.*| "(target-cpu|target-features|tune-cpu|target-abi)"="[^"]*"', re.MULTILINE
)
NEEDS_DEFINITION = re.compile(r"^@.* (alias|ifunc) ")


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def code_bytes(object_file):
    sections = ELFFile(io.BytesIO(object_file)).iter_sections()
    return sum(each["sh_size"] for each in sections if each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR)


def only(module, functions):
    """The module's text, in which other functions are only declared."""
    lines, kept = list(module.lines), set(functions)
    is_referred_to = any(map(NEEDS_DEFINITION.search, lines))
    for function in module.functions:
        if function.lines and function not in kept:
            start, end = function.lines.start, function.lines.stop
            if function.address_taken_blocks or "@llvm.localescape" in "".join(lines[start:end]):
                continue  # other code refers to its body
            if is_referred_to:
                lines[start + 1 : end - 1] = ["  unreachable", *[""] * (end - start - 3)]
            else:
                signature = function.function_type
                parameters = str(signature).removeprefix(str(signature.result))
                lines[start:end] = [
                    f"declare {signature.result} {function.reference}{parameters}",
                    *[""] * (end - start - 1),
                ]
    return "\n".join(filter(None, lines))


class Benchmark:
    def __init__(self, toolchain, arguments):
        self.toolchain, self.arguments = toolchain, arguments
        self.layout = registry.find_target(toolchain.target, []).data_layout
        self.totals, self.reasons = Counter(), Counter()

    def file(self, path):
        try:
            text = reader.normalize(path.read_bytes(), str(path), self.layout)
        except reader.InputError:
            self.totals["unreadable modules"] += 1
            return
        if not self.arguments.native:
            text = re.sub(r"(attributes #\d+ = \{) \}", r'\1 "retargeted" }', TARGET_TEXT.sub("", text))
        module = parse_module(text)
        defined = [f for f in module.functions if f.lines and f.linkage != "available_externally"]
        fair = [
            f
            for f in defined
            if self.arguments.native
            or not FOREIGN.search("\n".join(module.lines[f.lines.start : f.lines.stop]))
        ]
        self.totals["left out"] += len(defined) - len(fair)
        if self.arguments.functions:
            fair = random.Random(1).sample(fair, min(self.arguments.functions, len(fair)))
        self.totals["functions"] += len(fair)
        for start in range(0, len(fair), self.arguments.batch):
            self.batch(path, module, fair[start : start + self.arguments.batch])

    def batch(self, path, module, functions):
        """Halves the batch until the functions that fail are alone."""
        ir = only(module, functions)
        try:
            before = cpu_seconds()
            mir = self.toolchain.select(ir)
            seconds = cpu_seconds() - before
            finished = None if self.arguments.no_verify else self.toolchain.finish(mir)
        except StepFailed as failure:
            named = re.search(r"^In function: (.*)", failure.message, re.MULTILINE)
            culprits = [f for f in functions if named and f.name == named[1]][:1]
            if culprits or len(functions) == 1:
                self.failed(path, (culprits or functions)[0], failure)
                parts = [[f for f in functions if f not in (culprits or functions)]]
            else:
                parts = [functions[: len(functions) // 2], functions[len(functions) // 2 :]]
            for part in filter(None, parts):
                self.batch(path, module, part)
            return
        self.totals["selected"] += len(functions)
        self.totals["instructions"] += sum(
            len(b.instructions) for f in functions for b in f.parse_body().blocks
        )
        self.totals["seconds"] += seconds
        if not self.arguments.no_baseline:
            self.baseline(ir, finished, seconds)

    def failed(self, path, function, failure):
        kind = "refused" if failure.step == "selection" else "rejected by llc"
        found = re.search(r"(LLVM ERROR: |\*\*\* |error: ).*", failure.message)
        reason = re.sub(r"\bt\d+\b", "t", found[0] if found else failure.message.partition("\n")[0])
        self.totals[kind] += 1
        self.reasons[f"{kind}: {reason[:150]}"] += 1
        print(f"{path.name}: {function.name}: {kind}: {reason[:150]}", file=sys.stderr, flush=True)

    def baseline(self, ir, finished, our_seconds):
        try:
            before = cpu_seconds()
            self.toolchain.llc(ir, "-O2", "-stop-after=finalize-isel", "-simplify-mir")
            seconds = cpu_seconds() - before
            if finished:
                theirs = code_bytes(self.toolchain.llc(ir, "-O2", "-filetype=obj"))
                self.totals.update({"our bytes": code_bytes(finished), "llc bytes": theirs})
        except StepFailed:
            self.totals["batches that llc fails on"] += 1
            return
        self.totals.update({"our compared seconds": our_seconds, "llc seconds": seconds})

    def report(self):
        totals = self.totals
        share = totals["selected"] / totals["functions"]
        print(
            f"{self.toolchain.target}: {totals['selected']} of {totals['functions']} functions selected",
            end="",
        )
        print(f"{'' if self.arguments.no_verify else ' and verified'} ({share:.2%})")
        for key in (
            "left out",
            "refused",
            "rejected by llc",
            "unreadable modules",
            "batches that llc fails on",
        ):
            print(f"  {key}: {totals[key]}")
        for reason, count in self.reasons.most_common():
            print(f"    {count:5} {reason}")
        speed = totals["instructions"] / totals["seconds"]
        print(f"  {totals['instructions']} IR instructions, {speed:.0f} per CPU second")
        print(f"  peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")
        if totals["llc seconds"]:
            print(f"  CPU time: {totals['our compared seconds'] / totals['llc seconds']:.2f} times llc's")
        if totals["llc bytes"]:
            ours, theirs = totals["our bytes"], totals["llc bytes"]
            print(f"  finished code: {ours} bytes against llc's {theirs}, {ours / theirs:.3f} times")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("target", choices=PLATFORMS)
    parser.add_argument(
        "paths", nargs="*", type=Path, default=sorted(Path("/usr/lib/postgresql").glob("*/lib/bitcode"))[:1]
    )
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth module")
    parser.add_argument("--functions", type=int, metavar="N", help="take a random N functions of each module")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="begin after N modules")
    parser.add_argument("--batch", type=int, default=1000, help="functions to select at once")
    parser.add_argument("--relocation", choices=["static", "pic"], default="static")
    parser.add_argument("--native", action="store_true", help="the modules were made for this target")
    parser.add_argument("--no-verify", action="store_true")
    parser.add_argument("--no-baseline", action="store_true", help="do not compare with llc's own selection")
    arguments = parser.parse_args()
    files = [
        file for path in arguments.paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
    ]
    files = [file for file in files if file.suffix in (".ll", ".bc") and not file.name.endswith(".index.bc")]

    llc.warm()
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(Toolchain(arguments.target, folder, relocation=arguments.relocation), arguments)
        for file in files[arguments.skip :: arguments.every]:
            benchmark.file(file)
            gc.collect()
    benchmark.report()
    return bool(benchmark.totals["rejected by llc"])


if __name__ == "__main__":
    sys.exit(main())
