"""Which pass ran on which function and for how long, from -debug-pass=Executions or -time-trace."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

from iselwatch_services.text import decode

OUTPUT_LENGTH = 100_000
"""Of a flood, only this much of the start and the end is read."""

LAST_PASS = "Free MachineFunction"
VERIFIER = "Verify generated machine code"
_DAY_US = 86_400_000_000
_EVENT = re.compile(
    r"\[(?<![^\n]\[)[-\d]++ (\d\d:\d\d:\d\d\.\d++)\] \S++ ++(Executing Pass|Made Modification|Freeing Pass) "
    r"'(.{0,200}?)' on ([A-Z][a-zA-Z ]*) '(.*)'\.\.\.$\n?",
    re.MULTILINE | re.ASCII,
)
_TRACE_EVENT = re.compile(
    r'"dur":(\d{1,12}),"name":"(RunPass|OptFunction)","args":'
    r'\{"detail":"((?:[^"\\]++|\\["\\/bfnrt]|\\u[0-9a-f]{4})*+)"'
)
_STARTED = re.compile(rb"Executing Pass '[^\n]*?' on (?:Function '([^\n]*)'|Module)")
_STRUCTURE = re.compile(r"^Pass Arguments:.*\n(?:(?!LLVM ERROR|PLEASE|.*error:|')[A-Z ].*\n)*", re.MULTILINE)


@dataclass(frozen=True)
class PassOutput:
    """What an engine printed while one pass ran."""

    function: str | None
    pass_name: str
    text: str


@dataclass(frozen=True)
class PassLog:
    outputs: list[PassOutput]  # the last one, even if empty, tells where the engine was when it ended
    select_us: dict[str, int]


def is_selection(pass_name: str) -> bool:
    return "Instruction Selection" in pass_name


def abridge(text: str, length: int = OUTPUT_LENGTH) -> str:
    return f"{text[: length // 2]}\n[...]\n{text[-length // 2 :]}" if len(text) > length else text


def read_executions(stderr: str) -> PassLog:
    outputs = []
    passes: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    function, pass_name, started, position = None, "", None, 0
    for event in _EVENT.finditer(stderr):
        if event.start() > position:
            outputs.append(PassOutput(function, pass_name, abridge(stderr[position : event.start()])))
        position = event.end()
        time, action, name, unit, subject = event.groups()
        if started is not None and function is not None:
            passes[function].append((pass_name, _microseconds_between(started, time)))
        started = None
        if action == "Executing Pass":
            pass_name, started = name, time
            function = subject if unit == "Function" else None if unit == "Module" else function
    # What comes after the last function is about the module: its globals, or writing the output.
    outputs.append(
        PassOutput(None if pass_name == LAST_PASS else function, pass_name, abridge(stderr[position:]))
    )
    if position:
        first = outputs[0]
        outputs[0] = PassOutput(first.function, first.pass_name, _STRUCTURE.sub("", first.text))
    return PassLog(outputs, {name: _selection_time(ran) for name, ran in passes.items()})


def read_trace(trace: bytes) -> dict[str, int]:
    """Selection time by function. Events come in order of their end, so a function follows its passes."""
    times: defaultdict[str, int] = defaultdict(int)
    passes = []
    for duration, kind, detail in _TRACE_EVENT.findall(decode(trace)):
        if kind == "RunPass":
            passes.append((detail, int(duration)))
        else:
            times[json.loads(f'"{detail}"', strict=False) if "\\" in detail else detail] += _selection_time(
                passes
            )
            passes = []
    return times


def _microseconds_between(earlier: str, later: str) -> int:
    start, end = (3600 * int(time[:2]) + 60 * int(time[3:5]) + float(time[6:]) for time in (earlier, later))
    elapsed = round((end - start) * 1e6) % _DAY_US  # midnight may lie between
    return elapsed if elapsed < _DAY_US // 2 else 0  # the clock was set back


def _selection_time(passes: Iterable[tuple[str, int]]) -> int:
    """SelectionDAG's pass (MIPS has three), and GlobalISel's from IRTranslator through InstructionSelect."""
    total, in_global_isel = 0, False
    for name, microseconds in passes:
        if is_selection(name) or name == "InstructionSelect":
            total, in_global_isel = total + microseconds, False
        elif (in_global_isel and name != VERIFIER) or name == "IRTranslator":
            total, in_global_isel = total + microseconds, True
    return total


class FunctionWatchdog:
    """Gives each function its own time limit, and the work between functions another."""

    def __init__(self, per_function: float, per_module: float) -> None:
        self._limits = per_function, per_module
        self._current: bytes | None = None
        self._partial = b""

    def __call__(self, log: BinaryIO) -> float | None:
        lines, _, partial = (self._partial + log.read()).rpartition(b"\n")
        self._partial = partial[-65536:]
        last = _STARTED.match(lines, max(0, lines.rfind(b"Executing Pass '")))
        if last is None or last[1] == self._current:
            return None
        self._current = last[1]
        return self._limits[self._current is None]
