"""Calling conventions: a target says where each value goes, and shared code moves it there."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, f64, f80, i32, is_power_of_two, next_power_of_two, ppcf128
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.mir.description import Register

if TYPE_CHECKING:
    from iselwatch_engine.dag.graph import DAG
    from iselwatch_engine.target.lowering import Target


class Slot(NamedTuple):
    """One scalar or vector that is passed or returned. An aggregate has one for each of its leaves."""

    vt: VT
    extension: str = isd.ANY_EXTEND  # as `signext` or `zeroext` asks
    is_variadic: bool = False  # matches the `...`
    is_sret: bool = False
    byval_size: int | None = None
    byval_align: int = 1
    member: int = 0  # its place among the `members` leaves of an array
    members: int = 0  # 0 unless the argument is an array
    stack_align: int = 0  # as `alignstack` asks
    offset: int | None = None  # of a result, within the aggregate that it is a leaf of
    is_inreg: bool = False  # of a result
    is_of_library: bool = False  # of a result


class Location(NamedTuple):
    """A register, or else `offset` bytes into the stack arguments.

    If `vt` is not the part's own type, the part's bits are carried in it, as when a float goes in an integer
    register.
    """

    vt: VT
    register: Register | None = None
    offset: int = 0


class Passing(Enum):
    DIRECT = "direct"  # a location for each of the value's legal parts, lowest first
    INDIRECT = "indirect"  # the caller makes a copy (of a byval, of its memory) and passes its address
    ON_STACK = "on stack"  # a byval's memory is copied to the one location
    IN_WORDS = "in words"  # a byval's first words each have a register; any rest goes as ON_STACK


class Assignment(NamedTuple):
    locations: Sequence[Location]
    passing: Passing = Passing.DIRECT
    copy_type: VT | None = None  # of an INDIRECT vector's copy, if that has wider lanes


class Allocator:
    """Hands out registers and stack space, in order, to the values of one call."""

    def __init__(self) -> None:
        self.stack_bytes = 0
        self.stack_align = 1  # the most that any value has asked for
        self._taken: dict[tuple[Register, ...], int] = {}

    def taken(self, bank: tuple[Register, ...]) -> int:
        return self._taken.get(bank, 0)

    def left(self, bank: tuple[Register, ...]) -> int:
        return len(bank) - self.taken(bank)

    def take(self, bank: tuple[Register, ...]) -> int | None:
        """The index of the next free register of `bank`, which is then taken; None if there is none."""
        index = self.taken(bank)
        if index == len(bank):
            return None
        self._taken[bank] = index + 1
        return index

    def exhaust(self, bank: tuple[Register, ...]) -> None:
        self._taken[bank] = len(bank)

    def stack(self, size: int, align: int) -> int:
        offset = -(-self.stack_bytes // align) * align
        self.stack_bytes, self.stack_align = offset + size, max(self.stack_align, align)
        return offset

    def place(self, vt: VT, bank: tuple[Register, ...], size: int) -> Location:
        """The next register of `bank`, or else `size` bytes of stack aligned to their size."""
        index = self.take(bank)
        return Location(vt, None, self.stack(size, size)) if index is None else Location(vt, bank[index])


class Layout:
    """Where all the arguments, or all the results, of one signature go."""

    def __init__(self, assignments: Sequence[Assignment], allocator: Allocator) -> None:
        self.assignments = assignments
        self.allocator = allocator
        locations = [location for assignment in assignments for location in assignment.locations]
        self.types = tuple(location.vt for location in locations)
        self.registers = tuple(location.register for location in locations if location.register)
        self.is_in_registers = len(self.registers) == len(locations) and all(
            assignment.passing is Passing.DIRECT for assignment in assignments
        )


class CallInfo(NamedTuple):
    """The attribute of a CALL: the registers of its operands after the callee, and those of its results."""

    arguments: tuple[Register, ...]
    results: tuple[Register, ...]
    stack_bytes: int | None  # None if the call has no CALLSEQ_START of its own
    preserved_mask: str = ""
    popped_bytes: int = 0  # by the callee; or, in a tail call, before the jump
    type_hash: int | None = None  # which the callee must be marked with
    is_tail: bool = False

    def __str__(self) -> str:
        text = ", ".join(map(str, self.arguments))
        return f"{text} -> {', '.join(map(str, self.results))}" if self.results else text


class CallingConvention(ABC):
    #: The IR's conventions that this one serves. On a CPU, OpenCL's functions are C functions.
    names = frozenset({"ccc", "fastcc", "coldcc", "spir_func"})
    #: MIR's name for the registers that a call preserves.
    preserved_mask = ""
    #: Whether a function hands its `sret` address back as its result.
    returns_sret = False
    #: How many bytes `va_copy` copies.
    va_list_bytes = 8
    #: The registers that a function saves, if they include some for arguments or results. Those that it
    #: returns something in are then left out.
    saved_registers: Sequence[Sequence[Register]] = ()  # each with its narrower parts
    #: Whether a tail call is a jump even if the target makes no sibling calls.
    promises_tail_calls = False
    #: The room for stack arguments that every caller leaves, which a tail call may then use.
    least_stack_bytes = 0
    #: Whether the callee pops its stack arguments. Then any call can be a tail call.
    pops_arguments = False
    #: If it does: registers of a word each that no argument uses, for `growing_jump`.
    spare_registers: Sequence[tuple[Register, VT]] = ()

    def __init__(self, target: Target) -> None:
        self.target = target
        self._arguments: dict[tuple[Slot, ...], Layout] = {}
        self._results: dict[tuple[Slot, ...], Layout] = {}

    @abstractmethod
    def assign_argument(self, slot: Slot, allocator: Allocator) -> Assignment:
        """Where one argument goes. `parts(slot.vt)` says how many locations it needs."""

    @abstractmethod
    def assign_result(self, slot: Slot, allocator: Allocator) -> Assignment:
        """If any result is not DIRECT in registers, all are returned through a hidden `sret` argument."""

    def travels_as(self, vt: VT) -> VT:
        """The type of the same size whose place a value takes, unless `passes_lanes`."""
        return vt

    def passes_lanes(self, vt: VT) -> bool:
        """Whether `vt` is a vector whose lanes travel as scalars would.

        They do in llc if it fits no one register, and is of odd length or has lanes that no register has.
        """
        if not vt.is_vector:
            return False
        vt, types = self.travels_as(vt), self.target.types
        if not is_power_of_two(vt.lanes):
            return vt.with_lanes(next_power_of_two(vt.lanes)) not in types.legal
        part, count = types.registers(vt)
        return part.is_vector and count > 1 and part.element is not vt.element

    def parts(self, vt: VT) -> tuple[VT, int]:
        """The type and the number of the legal parts in which a value travels."""
        types = self.target.types
        if self.passes_lanes(vt):
            part, count = self.parts(vt.element)
            return part, count * vt.lanes
        if vt is ppcf128:
            part, count = types.registers(f64)
            return part, 2 * count
        if vt is f80 and vt not in types.legal:
            part, count = types.registers(i32)
            return part, 3 * count
        part, count = types.registers(self.travels_as(vt))
        return part, count if vt.is_vector or count == 1 else -(-vt.bits // part.bits)

    def pack(self, dag: DAG, value: Node, vt: VT) -> Node | None:
        """`value` as one location of type `vt` holds it, if that is not just in its low bits."""
        return None

    def unpack(self, dag: DAG, piece: Node, vt: VT) -> Node | None:
        """The reverse of `pack`, if that is not just taking the low bits."""
        return None

    def call_extras(self, dag: DAG, arguments: Layout, is_variadic: bool) -> list[tuple[Register, Node]]:
        """Further registers to fill before a call."""
        return []

    def popped_bytes(self, arguments: Layout) -> int:
        return 0

    def growing_jump(self, dag: DAG, size: int) -> Node:
        """A routine that pushes `size` bytes from `spare_registers` as the lowest stack arguments, and then
        jumps to the address in the target's `tail_call_register`. llc must have removed the frame by then.
        """
        raise Unsupported("a tail call whose stack arguments grow")

    def variadic_registers(self, named: Layout) -> list[tuple[Register, VT]]:
        """All that may hold variable arguments, for a musttail call to hand on."""
        raise Unsupported("a musttail call with variable arguments")

    def save_varargs(self, dag: DAG, chain: Node, named: Layout) -> Node:
        """On entry to a function that calls `va_start`: store the argument registers that `named` left.

        Returns the new chain. `dag.function.varargs` may keep whatever `va_start` needs.
        """
        raise Unsupported("functions with variable arguments")

    def va_start(self, dag: DAG, chain: Node, va_list: Node) -> Node:
        """Fill in the `va_list` at that address, and return the new chain."""
        raise Unsupported("va_start")

    def va_arg(self, dag: DAG, chain: Node, va_list: Node, vt: VT) -> tuple[Node, Node]:
        """The next variable argument, and the new chain."""
        raise Unsupported("the va_arg instruction")

    def arguments(self, slots: tuple[Slot, ...]) -> Layout:
        layout = self._arguments.get(slots)
        if layout is None:
            allocator = Allocator()
            assignments = [_assigned(self.assign_argument, slot, allocator) for slot in slots]
            allocator.stack_bytes = max(allocator.stack_bytes, self.least_stack_bytes)
            layout = self._arguments[slots] = Layout(assignments, allocator)
        return layout

    def results(self, slots: tuple[Slot, ...]) -> Layout | None:
        """None if they do not fit in registers."""
        layout = self._results.get(slots)
        if layout is None:
            allocator = Allocator()
            assignments = [_assigned(self.assign_result, slot, allocator) for slot in slots]
            layout = self._results[slots] = Layout(assignments, allocator)
        return layout if layout.is_in_registers else None


def _assigned(
    assign: Callable[[Slot, Allocator], Assignment], slot: Slot, allocator: Allocator
) -> Assignment:
    """No target need know `ppc_fp128`: it goes where two doubles would."""
    if slot.vt is not ppcf128:
        return assign(slot, allocator)
    first, second = (assign(slot._replace(vt=f64), allocator) for _ in range(2))
    return second._replace(locations=[*first.locations, *second.locations])


class BankConvention(CallingConvention):
    """Enough for a new target: each part goes in the next register of its type's bank, or on the stack."""

    def __init__(
        self, target: Target, banks: Mapping[VT, Sequence[str]], preserved_mask: str = "csr"
    ) -> None:
        super().__init__(target)
        self.preserved_mask = preserved_mask
        self._banks = {vt: tuple(map(Register, names)) for vt, names in banks.items()}

    def assign_argument(self, slot: Slot, allocator: Allocator) -> Assignment:
        part, count = self.parts(slot.vt)
        locations = [allocator.place(part, self._banks.get(part, ()), part.bytes) for _ in range(count)]
        return Assignment(locations, Passing.DIRECT if slot.byval_size is None else Passing.INDIRECT)

    def assign_result(self, slot: Slot, allocator: Allocator) -> Assignment:
        return self.assign_argument(slot, allocator)
