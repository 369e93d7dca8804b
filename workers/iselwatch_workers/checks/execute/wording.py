"""Inputs, and what a build did with them, in a few lines."""

import struct
from collections.abc import Iterator, Sequence

from iselwatch_engine.ir import types as ty
from iselwatch_workers.checks.execute import runtime
from iselwatch_workers.checks.execute.callees import Conduct, Pointee
from iselwatch_workers.checks.execute.cells import Format, Parcel
from iselwatch_workers.checks.execute.inputs import Segment
from iselwatch_workers.checks.execute.plans import Record
from iselwatch_workers.checks.execute.reference import Concrete
from iselwatch_workers.checks.execute.runtime import Status
from iselwatch_workers.checks.execute.survey import Storage
from iselwatch_workers.checks.execute.trials import Trial

ENDINGS = {
    Status.RETURNED: "returns",
    Status.STOPPED: "ends in a call that does not return",
    Status.CUT: "goes on making calls",
    Status.FAULTED: "faults",
    Status.ILLEGAL: "meets an illegal instruction",
    Status.HUNG: "does not end",
    Status.MISSING: "calls a routine that the library lacks",
    Status.SKIPPED: "was not run",
    Status.DIED: "kills the emulator",
}
_FLOATS = {"half": "e", "float": "f", "double": "d"}
_SHOWN_BYTES, _SHOWN_LINES, _LONGEST_LINE = 32, 4, 600


class Wording:
    """For one input."""

    def __init__(self, trial: Trial, image: bytes, form: Format, vscale: int, names: Sequence[str]) -> None:
        self._trial, self._image, self._form, self._vscale, self._names = trial, image, form, vscale, names

    def value(self, parcel: Parcel, area: bytes, *, is_given: bool = False) -> str:
        area = bytes(area).ljust(runtime.AREA_SIZE // 4, b"\0")
        text = spoken(parcel.type, parcel.reader(self._form, self._vscale)(area))[:_LONGEST_LINE]
        if is_given or parcel.is_extended(area, self._form):
            return text
        return (
            f"{text}, in a register that holds {parcel.cells[0].lanes(area, self._form, self._vscale)[0]:#x}"
        )

    def inputs(self, record: Record) -> list[str]:
        trial, inputs = self._trial, self._trial.inputs
        area, lines = self._image[inputs.arguments.offset :], []
        for index, parcel in enumerate(trial.prototype.parameters):
            name = f"%{self._names[index]}" if index < len(self._names) else f"argument {index + 1}"
            lines.append(f"{name} = {self.value(parcel, area, is_given=True)}{self._pointee(parcel, area)}")
        variables = [each for each in inputs.segments if not isinstance(each.address, int)]
        lines += [f"{each.name} = {self._bytes(each.offset, each.size)}" for each in variables[:_SHOWN_LINES]]
        lines += list(dict.fromkeys(self._answers(record)))[:_SHOWN_LINES]
        return lines + [f"vscale = {self._vscale}"] * (self._form.vscale > 1)

    def place(self, segment: Segment, offset: int) -> str:
        if isinstance(segment.address, int):
            return f"memory at {segment.address + offset:#x}"
        return f"{segment.name}+{offset}" if offset else segment.name

    def call(self, record: Record, index: int) -> str:
        """Counting only the calls that every right build makes."""
        made = calls_of(record, self._trial, pure=False)
        return (
            self.spelt_call(*made[index])
            if index < len(made)
            else f"no such call; it {ENDINGS[record.status]}"
        )

    def spelt_call(self, conduct: Conduct | None, area: bytes) -> str:
        if conduct is None:
            return "a function that it does not refer to"
        prototype = conduct.stand_in.prototype
        shown = [
            *prototype.parameters[: prototype.fixed],
            *(prototype.parameters[n] for _, n in conduct.variadic),
        ]
        values = [self.value(each, area) for each in shown]
        for each in conduct.pointees:
            seen = [f"{byte:02x}" for byte in area[each.seen_at :][: len(each.seen)]]
            values[each.parameter] = pointing(values[each.parameter], each, seen)
        return f"{callee_of(conduct)}({', '.join(values)})"

    def conduct(self, record: Record, other: Record) -> list[str]:
        """All in which it differs from the other."""
        inputs, lines = self._trial.inputs, []
        calls = [(self.call(record, n), self.call(other, n)) for n in range(len(record.calls) + 1)]
        lines += [f"call {n + 1}: {ours}" for n, (ours, theirs) in enumerate(calls) if ours != theirs][:1]
        if not record.has_ended or record.status != other.status:
            lines.append(ENDINGS[record.status])
        if not record.has_ended:
            return lines
        ours, theirs = record.applied_to(self._image), other.applied_to(self._image)
        if record.status == Status.RETURNED and inputs.result.size:
            lines.append(f"result = {self.value(self._trial.prototype.result, ours[inputs.result.offset :])}")
        for segment in inputs.memory:
            span = range(segment.offset, segment.offset + segment.size)
            if differing := [at for at in span if ours[at] != theirs[at]]:
                first, end = differing[0], min(differing[-1] + 1, differing[0] + _SHOWN_BYTES)
                lines.append(f"{self.place(segment, first - segment.offset)} = {ours[first:end].hex(' ')}")
        return lines[:_SHOWN_LINES] or [ENDINGS[record.status]]

    def _bytes(self, offset: int, size: int) -> str:
        return self._image[offset : offset + min(size, _SHOWN_BYTES)].hex(" ") + " ..." * (
            size > _SHOWN_BYTES
        )

    def _pointee(self, parcel: Parcel, area: bytes) -> str:
        arena = self._trial.inputs.arena
        if parcel.type is not ty.PTR or not isinstance(arena.address, int):
            return ""
        offset = parcel.cells[0].lanes(area, self._form, 1)[0] - arena.address
        return f" -> {self._bytes(arena.offset + offset, 16)} ..." if 0 <= offset < arena.size else ""

    def _answers(self, record: Record) -> Iterator[str]:
        count = 0
        for id_, _ in record.calls:
            if conduct := self._trial.conduct_by_id.get(id_):
                result = conduct.stand_in.prototype.result
                if result.cells:
                    answer = self._image[self._trial.answer_at(conduct, count) :]
                    yield f"{callee_of(conduct)} returns {self.value(result, answer, is_given=True)}"
                count += not conduct.is_pure


def calls_of(record: Record, trial: Trial, *, pure: bool) -> list[tuple[Conduct | None, bytes]]:
    calls = [(trial.conduct_by_id.get(id_), area) for id_, area in record.calls]
    return [
        (conduct, bytes(area).ljust(len(conduct.mask) if conduct else 0, b"\0"))
        for conduct, area in calls
        if pure == bool(conduct and conduct.is_pure)
    ]


def pointing(pointer: str, pointee: Pointee, seen: Sequence[str]) -> str:
    """With the bytes that the stand-in looked at. Where the stack lies is no part of it."""
    shown = " ".join(
        byte if is_seen else ".." for byte, is_seen in zip(seen, pointee.seen.rstrip(b"\0"), strict=False)
    )
    name = "a pointer" if pointee.storage in (Storage.STACK, None) else pointer
    return f"{name} -> {shown}" if shown else name


def callee_of(conduct: Conduct) -> str:
    declaration = conduct.stand_in.declaration
    return declaration.reference if declaration else "the function pointer"


def spoken(type_: ty.Type, value: Concrete) -> str:
    if isinstance(value, int):
        if code := _FLOATS.get(type_.text):
            [number] = struct.unpack(f"<{code}", value.to_bytes(struct.calcsize(code), "little"))
            return f"{number!r} ({value:#x})"
        return f"{value:#x}"
    members = ", ".join(spoken(ty.member_type(type_, index), each) for index, each in enumerate(value))
    return f"<{members}>" if isinstance(type_, ty.VectorType) else f"{{{members}}}"
