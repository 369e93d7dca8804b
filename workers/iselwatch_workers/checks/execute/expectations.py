"""What the reference makes of one input, and whether a build's record is among what it allows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from itertools import islice
from typing import NamedTuple

from iselwatch_engine.ir import types as ty
from iselwatch_workers.checks.execute import runtime
from iselwatch_workers.checks.execute.callees import Conduct
from iselwatch_workers.checks.execute.cells import Format, Parcel, Reader
from iselwatch_workers.checks.execute.drivers import returned_parameter
from iselwatch_workers.checks.execute.inputs import Segment
from iselwatch_workers.checks.execute.library.routines import is_routine
from iselwatch_workers.checks.execute.plans import Record
from iselwatch_workers.checks.execute.pools import Bytes
from iselwatch_workers.checks.execute.reference import (
    Allowed,
    Call,
    CannotTell,
    Concrete,
    Ending,
    Memory,
    Outcome,
    Program,
    Region,
    Stop,
    Undefined,
    World,
)
from iselwatch_workers.checks.execute.runtime import Status
from iselwatch_workers.checks.execute.survey import Storage
from iselwatch_workers.checks.execute.trials import Trial
from iselwatch_workers.checks.execute.wording import ENDINGS, Wording, callee_of, calls_of, pointing, spoken

_FAULTS, _SHOWN_BYTES = 3, 32
_SAYS_NOTHING = (Status.ILLEGAL, Status.MISSING, Status.DIED)


class Ruling(Enum):
    RIGHT = auto()
    WRONG = auto()
    UNDEFINED = auto()
    UNKNOWN = auto()


class Fault(NamedTuple):
    kind: str  # result, memory, call, register or ending
    place: str
    right: str
    shown: Callable[[Record], str]  # what any build has there


@dataclass(frozen=True)
class Verdict:
    ruling: Ruling
    reason: str = ""  # why it is unknown; or, if it is right, why the reference may have been too lenient
    faults: Sequence[Fault] = ()


_RIGHT = Verdict(Ruling.RIGHT)
_STATUS_AFTER = {Ending.RETURNED: Status.RETURNED, Ending.STOPPED: Status.STOPPED}


@dataclass(frozen=True)
class Setting:
    """All that the reference needs besides the input."""

    program: Program
    form: Format
    vscale: int
    addresses: Mapping[str, int]
    registers: Sequence[str]  # those that must be preserved, in the order of their places


class Bench:
    """One function in one executable: what the expectations of all its inputs share."""

    def __init__(self, trial: Trial, images: Bytes, setting: Setting, names: Sequence[str]) -> None:
        """`names` are those of its arguments."""
        self.trial, self.images, self.setting, self.names = trial, images, setting, names
        self.places = [
            (segment, address)
            for segment in trial.inputs.memory
            if segment.size
            and (
                address := segment.address
                if isinstance(segment.address, int)
                else setting.addresses.get(segment.address.name)
            )
        ]
        self.parameters = [each.reader(setting.form, setting.vscale) for each in trial.prototype.parameters]
        kept = slice(trial.inputs.kept.offset, trial.inputs.kept.offset + trial.inputs.kept.size)
        self.preserved = (slice(8 * len(setting.registers)), kept if setting.registers else slice(0))
        self._readers: dict[int, Reader] = {}

    def read(self, parcel: Parcel, area: bytes) -> Concrete:
        if (reader := self._readers.get(id(parcel))) is None:  # the trial keeps its parcels alive
            reader = self._readers[id(parcel)] = parcel.reader(self.setting.form, self.setting.vscale)
        return reader(area)


@dataclass
class _Expected:
    conduct: Conduct
    arguments: Sequence[Allowed]
    pointees: dict[int, Allowed] = field(default_factory=dict)


class Expectation:
    def __init__(self, bench: Bench, row: int, steps: int) -> None:
        self._bench, self._trial, self._setting = bench, bench.trial, bench.setting
        self._image, self._form, self._vscale = (
            bench.images[row].tobytes(),
            bench.setting.form,
            bench.setting.vscale,
        )
        self._calls: list[_Expected] = []
        self._pure: list[_Expected] = []
        self._outcome = self._run(steps)
        self.steps, self.blocks = self._outcome.steps, self._outcome.blocks

    @property
    def wording(self) -> Wording:
        return Wording(self._trial, self._image, self._form, self._vscale, self._bench.names)

    @property
    def has_ended(self) -> bool:
        return self._outcome.ending in (Ending.RETURNED, Ending.TRAPPED) or self._outcome.reason == "stopped"

    @property
    def is_endless(self) -> bool:
        return self._outcome.ending is Ending.OUT_OF_STEPS

    def rest_of(self, record: Record) -> Record | None:
        """What follows the calls that the reference came to, if those are right."""
        made, conducts = calls_of(record, self._trial, pure=False), self._trial.conduct_by_id
        if len(made) < len(self._calls) or not all(
            self._matches(expected, *call) for expected, call in zip(self._calls, made, strict=False)
        ):
            return None
        starts = [n for n, (key, _) in enumerate(record.pairs) if not runtime.ARGUMENT <= key < runtime.CALL]
        counted = [
            n for n, (id_, _) in enumerate(record.calls) if not (id_ in conducts and conducts[id_].is_pure)
        ]
        start = starts[counted[len(self._calls) - 1] + 1] if self._calls else 0
        return replace(record, data=record.data[start * 2 * record.machine.word :])

    def _run(self, steps: int) -> Outcome:
        trial, image, setting, fixed = self._trial, self._image, self._setting, self._trial.prototype.fixed
        regions = [
            Region(address, image[each.offset : each.offset + each.size])
            for each, address in self._bench.places
        ]
        area = image[trial.inputs.arguments.offset :]
        values = [read(area) for read in self._bench.parameters]
        world = World(regions, setting.addresses, trial.conducts, self._answer, self._vscale, steps)
        rest = [] if fixed is None else [each.type for each in trial.prototype.parameters[fixed:]]
        variadic = list(zip(rest, values[fixed:], strict=False))
        outcome = setting.program.run(trial.function.name, values[:fixed], world, variadic)
        world.answer = None  # or each run would be a cycle, for the collector to find
        return outcome

    def _answer(self, call: Call, memory: Memory) -> "Concrete | None":
        """As the runtime does."""
        if is_routine(call.callee):
            raise CannotTell(f"a call of {call.callee}")
        conduct = self._conduct(call)
        prototype, expected = conduct.stand_in.prototype, _Expected(conduct, call.arguments)
        answer = self._image[self._trial.answer_at(conduct, len(self._calls)) :][: conduct.answer_size]
        for each in conduct.pointees:
            if self._lies_in(each.storage, pointer := call.arguments[each.parameter], memory):
                size = min(len(each.seen), memory.extent(pointer))
                expected.pointees[each.parameter] = memory.read(pointer, size)
                memory.write(pointer, answer[each.written_at :][: each.written_size])
        (self._pure if conduct.is_pure else self._calls).append(expected)
        if not conduct.returns or len(self._calls) >= runtime.MOST_CALLS:
            raise Stop("cut" if conduct.returns else "stopped")
        if (same := returned_parameter(prototype)) is not None:
            return call.arguments[same]  # type: ignore[return-value]
        return None if call.result_type is ty.VOID else self._bench.read(prototype.result, answer)

    def _lies_in(self, storage: Storage | None, pointer: Allowed, memory: Memory) -> bool:
        if storage is Storage.OTHER:
            offset = (pointer.number or 0) - runtime.arena_address(self._form.machine)
            return 0 <= offset < self._trial.inputs.arena.size
        return storage is Storage.VARIABLE or (storage is Storage.STACK and memory.on_stack(pointer))

    def _conduct(self, call: Call) -> Conduct:
        addresses, conducts = self._setting.addresses, self._trial.conducts
        found = (each for each in conducts.values() if addresses.get(each.stand_in.name, -1) == call.address)
        conduct = conducts.get(call.callee) or next(found, None)
        if conduct is None and call.indirect:
            raise Undefined("a call of what is no function")
        if conduct is None:
            raise CannotTell("a call that no stand-in answers")
        if call.indirect and call.site not in conduct.indirect_sites:
            raise Undefined("a call through a pointer of another type")
        prototype = conduct.stand_in.prototype
        fits = (
            prototype.result.type.text == call.result_type.text
            and all(
                parcel.attributes.get("byval", parcel.type).text == given.type.text  # type: ignore[union-attr]
                for parcel, given in zip(
                    prototype.parameters[: prototype.fixed], call.arguments, strict=False
                )
            )
        )
        count = len(prototype.parameters)
        if not fits or not (
            len(call.arguments) == count
            if prototype.fixed is None
            else len(call.arguments) >= prototype.fixed
        ):
            raise CannotTell("calls of one function through different types")
        return conduct

    def judge(self, record: Record) -> Verdict:
        outcome, self._doubt = self._outcome, ""
        if record.status in _SAYS_NOTHING and outcome.ending is not Ending.TRAPPED:
            is_undefined = outcome.ending is Ending.UNDEFINED
            return Verdict(
                Ruling.UNDEFINED if is_undefined else Ruling.UNKNOWN, f"a build {ENDINGS[record.status]}"
            )
        if outcome.ending is Ending.UNDEFINED:
            return Verdict(Ruling.UNDEFINED)
        if outcome.ending in (Ending.CANNOT_TELL, Ending.OUT_OF_STEPS):
            return Verdict(Ruling.UNKNOWN, f"the reference cannot tell: {outcome.reason}")
        has_calls = self._calls or record.has_calls
        faults = [*islice(self._call_faults(record), 1)] if has_calls else []
        if faults := faults or [*islice(self._final_faults(record), _FAULTS)]:
            return Verdict(Ruling.WRONG, "", faults)
        return Verdict(Ruling.RIGHT, self._doubt) if self._doubt else _RIGHT

    def _call_faults(self, record: Record) -> Iterator[Fault]:
        made = calls_of(record, self._trial, pure=False)
        count = (
            len(made)
            if record.status == Status.CUT and self._calls[len(made) :]
            else max(len(made), len(self._calls))
        )
        for index in range(count):
            expected = self._calls[index] if index < len(self._calls) else None
            if not expected or index >= len(made) or not self._matches(expected, *made[index]):
                right = self._spelt(expected) if expected else "no such call"
                yield Fault("call", f"call {index + 1}", right, partial(self.wording.call, index=index))
        for conduct, area in calls_of(record, self._trial, pure=True) if record.has_ended else ():
            alike = [each for each in self._pure if each.conduct is conduct]
            is_speculatable = conduct and conduct.is_speculatable
            if not is_speculatable and not any(self._matches(each, conduct, area) for each in alike):
                right = " or ".join(map(self._spelt, alike[:2])) or "no such call"
                yield Fault(
                    "call", "a call without effect", right, partial(self._pure_calls, conduct=conduct)
                )

    def _pure_calls(self, record: Record, conduct: Conduct | None) -> str:
        made = [call for call in calls_of(record, self._trial, pure=True) if call[0] is conduct]
        return " and ".join(self.wording.spelt_call(*call) for call in made[:3]) or "no such call"

    def _spelt(self, expected: _Expected) -> str:
        values = [self._said(each) for each in expected.arguments]
        for each in expected.conduct.pointees:
            if seen := expected.pointees.get(each.parameter):
                shown = _hexadecimal(seen, 0, len(each.seen)).split()
                values[each.parameter] = pointing(values[each.parameter], each, shown)
        return f"{callee_of(expected.conduct)}({', '.join(values)})"

    def _said(self, allowed: Allowed) -> str:
        type_, data = allowed.type, allowed.data
        if (
            isinstance(type_, ty.VectorType)
            and isinstance(type_.element, ty.FloatType)
            and not any(allowed.open)
        ):
            size, order = type_.element.bits // 8, self._form.machine.order
            return spoken(
                type_, [int.from_bytes(data[at : at + size], order) for at in range(0, len(data), size)]
            )
        return str(allowed) if allowed.number is None else spoken(type_, allowed.number)

    def _matches(self, expected: _Expected, conduct: Conduct | None, area: bytes) -> bool:
        if conduct is not expected.conduct:
            return False
        prototype, given = conduct.stand_in.prototype, expected.arguments
        pointees = dict(expected.pointees)
        for index, parcel in enumerate(prototype.parameters[: prototype.fixed]):
            if "byval" in parcel.attributes:
                pointees[index] = given[index]
            elif not self._holds(given[index], parcel, area):
                return False
        for (type_, parameter), allowed in zip(conduct.variadic, given[prototype.fixed :], strict=False):
            parcel = prototype.parameters[parameter]
            if parcel.type.text == allowed.type.text == type_.text:
                if not self._holds(allowed, parcel, area):
                    return False
                continue
            [number] = parcel.cells[0].lanes(area, self._form, 1)
            low = (1 << self._form.layout.size_in_bits(type_)) - 1
            if allowed.number is not None and allowed.number & low != number:
                return False
        for each in conduct.pointees:
            if allowed_bytes := pointees.get(each.parameter):
                size = len(allowed_bytes.data)
                seen = area[each.seen_at :][: min(size, len(each.seen))].ljust(size, b"\0")
                if any(at < len(each.seen) and each.seen[at] for at in self._wrong(allowed_bytes, seen)):
                    return False
        return True

    def _holds(self, allowed: Allowed, parcel: Parcel, area: bytes) -> bool:
        is_extended = parcel.is_extended(area, self._form)
        if is_extended and allowed.admits(self._bench.read(parcel, area)):
            return True
        return (is_extended or any(allowed.open)) and not self._wrong(
            allowed, parcel.as_stored(area, self._form, self._vscale)
        )

    def _wrong(self, allowed: Allowed, observed: bytes) -> list[int]:
        self._doubt = self._doubt or allowed.doubt
        return allowed.wrong(observed)

    def _final_faults(self, record: Record) -> Iterator[Fault]:
        outcome, inputs = self._outcome, self._trial.inputs
        if outcome.reason == "cut":
            return
        right = _STATUS_AFTER.get(outcome.ending)
        if record.status not in ((Status.FAULTED, *_SAYS_NOTHING) if right is None else (right, Status.CUT)):
            yield Fault(
                "ending",
                "it",
                "traps" if right is None else ENDINGS[right],
                lambda each: ENDINGS[each.status],
            )
        if record.status != right:
            return
        after, result = record.applied_to(self._image), self._trial.prototype.result
        if outcome.result and not self._holds(outcome.result, result, after[inputs.result.offset :]):
            shown = self._after(lambda image: self.wording.value(result, image[inputs.result.offset :]))
            yield Fault("result", "result", self._said(outcome.result), shown)
        for segment, address in self._bench.places:
            allowed = outcome.memory.read(address, segment.size)
            if wrong := self._wrong(allowed, after[segment.offset : segment.offset + segment.size]):
                yield self._memory_fault(
                    segment, allowed, wrong[0], min(wrong[-1] + 1, wrong[0] + _SHOWN_BYTES)
                )
        scalars, kept = self._bench.preserved
        if after[scalars] == self._image[scalars] and after[kept] == self._image[kept]:
            return
        spans = {name: slice(8 * n, 8 * n + 8) for n, name in enumerate(self._setting.registers)}
        spans[f"that {self._trial.prototype.convention} promises to keep"] = kept
        for name, span in spans.items():
            if after[span] != self._image[span]:
                shown = self._after(partial(self._register, span))
                yield Fault("register", f"register {name}", "is preserved", shown)

    def _register(self, span: slice, image: bytes) -> str:
        return "is preserved" if image[span] == self._image[span] else "is changed"

    def _memory_fault(self, segment: Segment, allowed: Allowed, start: int, end: int) -> Fault:
        shown = self._after(lambda image: image[segment.offset + start : segment.offset + end].hex(" "))
        return Fault("memory", self.wording.place(segment, start), _hexadecimal(allowed, start, end), shown)

    def _after(self, show: Callable[[bytes], str]) -> Callable[[Record], str]:
        return lambda record: (
            show(record.applied_to(self._image)) if record.has_ended else ENDINGS[record.status]
        )


def _hexadecimal(allowed: Allowed, start: int, end: int) -> str:
    pairs = zip(allowed.data[start:end], allowed.open[start:end], strict=True)
    return " ".join("??" if is_open else f"{byte:02x}" for byte, is_open in pairs)
