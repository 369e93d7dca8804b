"""Estimating cycles: each loop of a function's assembly, and the rest, goes through llvm-mca by itself."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iselwatch_services.back_ends import back_end_of
from iselwatch_services.checks.check import CheckJob, Figures
from iselwatch_services.checks.cycles.check import Estimates
from iselwatch_services.text import decode
from iselwatch_workers.engines.driver import UnfinishableError
from iselwatch_workers.engines.finishing import Finisher
from iselwatch_workers.engines.tools import newest
from iselwatch_workers.ir.objects.assembly import split_functions
from iselwatch_workers.ir.slices import Skip
from iselwatch_workers.ir.symbols import Symbols
from iselwatch_workers.jobs.context import CheckedSide, JobContext

PASSES_OF_A_LOOP = 8
CYCLES_OF_A_CALLEE = 20  # llvm-mca sees only the call
_ITERATIONS, _CALL_LATENCY, _LEAST_KNOWN = 20, 5, 0.8
# For a target whose own CPU has no scheduling model: the first that llvm-mca can serve it with.
_STAND_INS = {
    "AArch64": ["generic"],
    "ARM": ["cortex-a57", "cortex-m7"],
    "Mips": ["i6400", "p5600"],
    "PowerPC": ["pwr9"],
    "RISCV": ["sifive-p670", "sifive-u74", "sifive-e76"],
    "SystemZ": ["z14"],
    "X86": ["x86-64"],
}
_COMMENT_SIGN = re.compile(r"(?<!\S)(\S{1,2}) -- Begin function ")
_BLOCK = re.compile(r"^(?:[.$L]*(BB\d+_\d+):|\S+ %bb\.\d+:)", re.MULTILINE)
_LOOP = re.compile(r"(?:This (?:Inner )?Loop Header:|in Loop: Header=(\S+)) Depth=(\d+)")
_INSTRUCTION = re.compile(r"^[ \t]+[A-Za-z].*", re.MULTILINE)
_CALL = re.compile(
    r"\s+(?:bctrl|(?:call[lq]?|tail|bl[rx]?|jalr?c?|balc|brasl|basr)\s+\S"
    r"|(?:jmp|jg|b|b\.w|j)\s+(?!L?BB|Ltmp)[A-Za-z_])"
)
_MODE = re.compile(r"^\s*\.(?:set\s+no(?:reorder|macro|at)|code\s+16|syntax unified)$", re.MULTILINE)
_SUMMARY = re.compile(r"Code Region - (\d+)\s+Iterations: +\d+\nInstructions: +(\d+)\nTotal Cycles: +(\d+)")


class Region(NamedTuple):
    function: str
    depth: int  # of loops
    lines: list[str]


def estimate(context: JobContext, job: CheckJob) -> Estimates:
    """One llvm-mca and one model judge both sides."""
    if (program := newest("llvm-mca")) is None:
        return Estimates(
            unmeasured=dict.fromkeys(job.ordinals, "no llvm-mca on this machine; install llvm-22")
        )
    sides = list(map(_Side, context.sides(job)))
    for cpu in sides[-1].cpus:
        if head := sides[-1].cycles(program, cpu):
            base = sides[0].cycles(program, cpu)
            found = {n: Figures(base=base[n], head=head[n]) for n in job.ordinals if n in base and n in head}
            unknown = {
                n: f"llvm-mca's model of {cpu} lacks its instructions" for n in job.ordinals if n not in found
            }
            return Estimates(findings=found, unmeasured=unknown, cpu=cpu)
    return Estimates(unmeasured=dict.fromkeys(job.ordinals, "llvm-mca has no model for the target's code"))


class _Side:
    def __init__(self, side: CheckedSide) -> None:
        source, self._driver = side.source, side.source.driver
        self._ordinals = {symbol: ordinal for ordinal, symbol in side.symbols.items()}
        content, target = source.module.slice(list(self._ordinals), Skip.STUB), source.driver.target
        try:
            self._assembly = decode(Finisher(source.driver).assembly(content))
        except UnfinishableError:
            self._assembly = ""
        self._regions = [
            each for each in regions_of(self._assembly, Symbols(content)) if each.function in self._ordinals
        ]
        own = {
            key: re.findall(rf'"target-{key}"="([-+,.\w]+)"', decode(content)) for key in ("cpu", "features")
        }
        self._features = ",".join(filter(None, [*dict.fromkeys(own["features"]), target.features]))
        stand_ins = _STAND_INS.get(back_end_of(target.triple).name, [])
        self.cpus = list(dict.fromkeys(filter(None, [target.cpu, *own["cpu"][:1], *stand_ins])))

    def cycles(self, program: str, cpu: str) -> dict[int, float]:
        """By ordinal, without the functions of which the model knows too little."""
        if not (begin := _COMMENT_SIGN.search(self._assembly)):
            return {}
        text = "\n".join(
            [*dict.fromkeys(_MODE.findall(self._assembly)), *_marked(self._regions, begin[1]), ""]
        )
        argv = [program, f"-mtriple={self._driver.target.triple}", f"-mcpu={cpu}", f"-mattr={self._features}"]
        argv += [
            "-all-views=0",
            "-summary-view",
            f"-iterations={_ITERATIONS}",
            f"-call-latency={_CALL_LATENCY}",
        ]
        ended = self._driver.run_tool(
            [*argv, "-skip-unsupported-instructions=any"], text.encode(), 60 + len(text) / 2000
        )
        cycles, known, written = (defaultdict[str, float](float) for _ in range(3))
        for index, instructions, total in _SUMMARY.findall(decode(ended.stdout)):
            region = self._regions[int(index)]
            calls = sum(bool(_CALL.match(line)) for line in region.lines)
            one_pass = int(total) / _ITERATIONS + calls * CYCLES_OF_A_CALLEE
            cycles[region.function] += one_pass * PASSES_OF_A_LOOP**region.depth
            known[region.function] += int(instructions) / _ITERATIONS
        for region in self._regions:
            written[region.function] += len(region.lines)
        return {
            self._ordinals[name]: round(total, 1)
            for name, total in cycles.items()
            if known[name] >= int(_LEAST_KNOWN * written[name])
        }


def regions_of(assembly: str, symbols: Symbols) -> Iterator[Region]:
    """For each loop, the blocks that lie in no loop within it. llc's comments tell which those are."""
    for _, symbol, body in split_functions(assembly)[0]:
        loops: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
        first, *rest = _BLOCK.split(body)
        for label, block in [(None, first), *zip(rest[::2], rest[1::2], strict=True)]:
            loop = _LOOP.search(block)
            loops[(loop[1] or label or "", int(loop[2])) if loop else ("", 0)] += _INSTRUCTION.findall(block)
        name = symbols.original(symbol)
        yield from (Region(name, depth, lines) for (_, depth), lines in loops.items() if lines)


def _marked(regions: Sequence[Region], comment: str) -> Iterator[str]:
    for index, region in enumerate(regions):
        yield from (f"{comment} LLVM-MCA-BEGIN {index}", *region.lines, f"{comment} LLVM-MCA-END")
