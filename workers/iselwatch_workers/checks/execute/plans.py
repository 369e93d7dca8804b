"""What the runtime is told to do, and what it reports.

A plan is a block for each function: its size, ten words of header, tables, and the images of its inputs.
For each input, the report has its calls, then the words that changed, and last how it ended.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from struct import iter_unpack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from iselwatch_engine.ir.layout import align_to
from iselwatch_engine.ir.module import GlobalValue
from iselwatch_workers.checks.execute import runtime
from iselwatch_workers.checks.execute.inputs import Segment
from iselwatch_workers.checks.execute.machines import Machine
from iselwatch_workers.checks.execute.pools import Bytes
from iselwatch_workers.checks.execute.runtime import ARGUMENT, BYTE, CALL, END, Status
from iselwatch_workers.checks.execute.survey import Storage
from iselwatch_workers.checks.execute.tools import BuildError, Executable, Tools
from iselwatch_workers.checks.execute.trials import Trial

_HEADER_WORDS, _CALLEE_WORDS = 10, 8
_HASTY_US, _PATIENT_US = 20_000, 999_999
_LAST_POINTEE = (-1, 0, 0, 0, 0, 0, 0)
_MOST_DEATHS = 3
_STATUSES = list(Status)
_PAIR = {("little", 4): "<II", ("little", 8): "<QQ", ("big", 4): ">II", ("big", 8): ">QQ"}


@dataclass
class Record:
    """What one input did."""

    data: bytes
    machine: Machine
    status: Status

    @property
    def pairs(self) -> Iterator[tuple[int, int]]:
        return iter_unpack(_PAIR[self.machine.order, self.machine.word], self.data)

    @property
    def has_ended(self) -> bool:
        return self.status <= Status.STOPPED

    @property
    def has_calls(self) -> bool:
        """Calls come first."""
        return int.from_bytes(self.data[: self.machine.word], self.machine.order) == CALL

    @cached_property
    def calls(self) -> list[tuple[int, bytearray]]:
        """Each stand-in's id, with its arguments."""
        calls: list[tuple[int, bytearray]] = []
        for key, value in self.pairs:
            if key == CALL:
                calls.append((value, bytearray()))
            elif calls and ARGUMENT <= key < ARGUMENT + runtime.AREA_SIZE:
                area = calls[-1][1]
                area += bytes(max(key - ARGUMENT - len(area), 0))
                area += value.to_bytes(self.machine.word, self.machine.order)
        return calls

    def applied_to(self, image: bytes) -> bytes:
        """The image as the function left it."""
        after, size, word, order = bytearray(image), len(image), self.machine.word, self.machine.order
        for key, value in self.pairs:
            if key < size:
                after[key : key + word] = value.to_bytes(word, order)
            elif 0 <= key - BYTE < size:
                after[key - BYTE] = value & 0xFF
        return bytes(after)


def applied(records: Sequence[Record], images: Bytes, machine: Machine) -> tuple[Bytes, NDArray[np.bool_]]:
    """`Record.applied_to` for all rows, and which of them have only whole words of the image to apply."""
    words = _word_type(machine)
    keys, values = np.frombuffer(b"".join(record.data for record in records), words).reshape(-1, 2).T
    rows, is_word = (
        np.cumsum(keys == END) - (keys == END),
        (keys < images.shape[1]) & (keys % machine.word == 0),
    )
    after, is_plain = images.copy(), np.ones(len(records), np.bool_)
    after.view(words)[rows[is_word], keys[is_word] // machine.word] = values[is_word]
    is_plain[rows[~is_word & (keys != END)]] = False
    return after, is_plain


class Task(NamedTuple):
    trial: Trial
    rows: range


def address_of(symbol: GlobalValue | str, executable: Executable) -> int | None:
    found = executable.elf.symbols.get(
        (symbol if isinstance(symbol, str) else symbol.name).removeprefix("\x01")
    )
    return found.address if found else None


def place_of(segment: Segment, executable: Executable) -> int | None:
    return segment.address if isinstance(segment.address, int) else address_of(segment.address, executable)


def images_of(task: Task, executable: Executable, machine: Machine) -> Bytes:
    """With this executable's addresses, of the stand-ins and in the initializers."""
    rows, inputs = slice(task.rows.start, task.rows.stop), task.trial.inputs
    images = inputs.images[rows].copy() if inputs.callees or inputs.untouched else inputs.images[rows]
    for name, offsets, is_set in inputs.callees:
        address = _words([address_of(name, executable) or 0], machine)
        places = offsets[:, None] + np.arange(machine.word)
        images[np.flatnonzero(is_set[rows])[:, None, None], places] = np.frombuffer(address, np.uint8)
    for segment, is_untouched in inputs.untouched:
        if place := place_of(segment, executable):
            initial = np.frombuffer(executable.elf.initial(place, segment.size), np.uint8)
            images[is_untouched[rows], segment.offset : segment.offset + segment.size] = initial
    return images


def plan_for(
    task: Task, executable: Executable, machine: Machine, callees: int, *, is_careful: bool
) -> bytes:
    """A careful run is given time, and shows pointers into the stack as they are."""
    trial, word = task.trial, machine.word
    block = bytearray(_HEADER_WORDS * word)

    def add(data: bytes) -> int:
        block.extend(bytes(-len(block) % 16) + data)
        return runtime.PLAN + len(block) - len(data)

    segments = []
    for segment in trial.inputs.segments:
        if place := place_of(segment, executable):
            segments += [
                place,
                segment.offset,
                segment.size // word * word * segment.is_aligned,
                segment.size,
            ]
    spans: dict[Storage | None, tuple[int, int]] = {
        Storage.STACK: (runtime.stack_address(machine), runtime.STACK_SIZE),
        Storage.OTHER: (runtime.arena_address(machine), trial.inputs.arena.size),
    }
    no_pointees = add(_words(_LAST_POINTEE, machine))
    table = [0, 0, 0, 0, 0, 1, 1, no_pointees] * callees
    for conduct in trial.conducts.values():
        prototype, (first, distance) = conduct.stand_in.prototype, trial.inputs.answers[conduct.stand_in.id]
        pointees = []
        for each in conduct.pointees:
            [cell] = prototype.parameters[each.parameter].cells
            pointees += [cell.at, each.seen_at, len(each.seen), each.written_at, each.written_size]
            pointees += spans.get(each.storage, (1, -1))
        at = conduct.stand_in.id * _CALLEE_WORDS
        table[at : at + _CALLEE_WORDS] = [
            *(add(conduct.mask), len(conduct.mask), first, distance.bit_length() - 1, prototype.result_size),
            *(not conduct.is_pure, conduct.returns),
            add(_words([*pointees, *_LAST_POINTEE], machine)) if pointees else no_pointees,
        ]
    images = images_of(task, executable, machine)
    function, thunk = address_of(trial.function, executable), address_of(trial.thunk, executable)
    if not (function and thunk):
        raise BuildError("its name does not survive linking")
    header = [
        *(len(images), images.shape[1], function, thunk),
        *((_PATIENT_US, 0) if is_careful else (_HASTY_US, runtime.STACK_SIZE)),
        _thread_pointer(executable, machine),
        *(add(_words([*segments, 0, 0, 0, 0], machine)), add(_words(table, machine)), add(images.tobytes())),
    ]
    block[: _HEADER_WORDS * word] = _words(header, machine)
    if len(block) > runtime.PLAN_SIZE:
        raise BuildError("its inputs are too large")
    return _words([len(block)], machine) + block


@dataclass(frozen=True, eq=False)
class Process:
    """An executable, with the way to run it."""

    tools: Tools
    executable: Executable
    emulation: Sequence[str]
    callees: int

    def plan(self, task: Task, *, is_careful: bool) -> bytes:
        return plan_for(task, self.executable, self.tools.machine, self.callees, is_careful=is_careful)

    def run(self, tasks: Sequence[Task], *, is_careful: bool = False) -> dict[Trial, list[Record]]:
        """A record for each row. An input that kills the process is passed over."""
        machine = self.tools.machine
        found: dict[Trial, list[Record]] = {task.trial: [] for task in tasks}
        pending, deaths = list(tasks), 0
        while pending:
            plan = b"".join(self.plan(task, is_careful=is_careful) for task in pending)
            seconds = 5 + sum(len(task.rows) for task in pending) / 500
            records = _split(
                self.tools.run(self.emulation, self.executable, plan, seconds).files["stdout"], machine
            )
            while pending and len(records) >= len(pending[0].rows):
                trial, rows = pending.pop(0)
                found[trial] += records[: len(rows)]
                records, deaths = records[len(rows) :], 0
            if pending:
                (trial, rows), deaths = pending.pop(0), deaths + 1
                found[trial] += [*records, _unrecorded(Status.DIED, machine)]
                rest = rows[len(records) + 1 :]
                if rest and deaths < _MOST_DEATHS:
                    pending.insert(0, Task(trial, rest))
                else:
                    found[trial] += [_unrecorded(Status.SKIPPED, machine)] * len(rest)
                    deaths = 0
        return found


def _word_type(machine: Machine) -> "np.dtype[Any]":
    return np.dtype(f"u{machine.word}").newbyteorder(machine.order)


def _words(numbers: Sequence[int], machine: Machine) -> bytes:
    return np.array(numbers, np.int64).astype(_word_type(machine)).tobytes()


def _unrecorded(status: Status, machine: Machine) -> Record:
    return Record(_words([END, status], machine), machine, status)


def _split(output: bytes, machine: Machine) -> list[Record]:
    size = 2 * machine.word
    pairs = np.frombuffer(output, _word_type(machine), len(output) // size * 2).reshape(-1, 2)
    last = np.flatnonzero(pairs[:, 0] == END)
    ends, statuses = ((last + 1) * size).tolist(), np.minimum(pairs[last, 1], int(Status.DIED)).tolist()
    return [
        Record(output[start:end], machine, _STATUSES[status])
        for start, end, status in zip([0, *ends], ends, statuses, strict=False)
    ]


def _thread_pointer(executable: Executable, machine: Machine) -> int:
    """So that the variables lie where they were linked. A stack protector reads next to them."""
    start, size, align = executable.elf.thread_block or (runtime.ZEROS + 0x8000, 0, 1)
    if machine.thread_offset is None:
        return start + align_to(size, align)
    return start + (
        -align_to(-machine.thread_offset, align) if machine.thread_offset < 0 else machine.thread_offset
    )
