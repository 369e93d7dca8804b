"""What the reference interpreter is given, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol, TypeAlias

from iselwatch_engine.ir.types import Type

# Any value as the bytes that a `store` of it would write. Or else: an integer, a pointer or the bits of a
# float as an int, and a vector, array or struct as a sequence of its members.
Concrete: TypeAlias = "bytes | int | Sequence[Concrete]"


class Ending(StrEnum):
    RETURNED = "returned"
    TRAPPED = "trapped"
    STOPPED = "stopped"
    UNDEFINED = "undefined"
    CANNOT_TELL = "cannot-tell"
    OUT_OF_STEPS = "out-of-steps"


class Ended(Exception):
    """Ends a run. Its text is the outcome's `reason`."""

    ending: Ending


class Stop(Ended):
    """For a callback to raise, as where a stand-in does not return."""

    ending = Ending.STOPPED


class Trap(Ended):
    ending = Ending.TRAPPED


class Undefined(Ended):
    ending = Ending.UNDEFINED


class CannotTell(Ended):
    ending = Ending.CANNOT_TELL


class OutOfSteps(Ended):
    ending = Ending.OUT_OF_STEPS


class Allowed(Protocol):
    """The observations that the IR allows of a value, or of a stretch of memory. `str` prints them.

    An observation is the bytes that a `store` of the value would write. Padding may be anything.
    """

    @property
    def type(self) -> Type: ...

    @property
    def data(self) -> bytes:
        """The bits that are certain. The others are zero."""

    @property
    def open(self) -> bytes:
        """A mask of the bits of `data` that are not certain."""

    @property
    def number(self) -> int | None:
        """An integer, an address or the bits of a float, if all of it is certain."""

    @property
    def doubt(self) -> str:
        """Why some of it is open only because the reference cannot tell, as under fast-math. Else empty."""

    def allows(self, observed: bytes) -> bool:
        """Stricter than the mask: a NaN must be a NaN, and one of two roundings must be one of them."""

    def admits(self, value: Concrete) -> bool:
        """A quick yes for a value as ints and tuples. After a no, ask `wrong`."""

    def wrong(self, observed: bytes) -> list[int]:
        """The offsets of the bytes that are not allowed."""


class Memory(Protocol):
    """`address` may be a call's pointer argument, which is the only way to an object on the stack.

    Bytes outside every object raise `Undefined`.
    """

    def read(self, address: int | Allowed, size: int, offset: int = 0) -> Allowed: ...

    def write(self, address: int | Allowed, data: bytes, offset: int = 0) -> None: ...

    def extent(self, address: int | Allowed) -> int:
        """How many bytes lie from there to the end of the object; 0 if it points to none."""

    def on_stack(self, address: Allowed) -> bool:
        """Whether it points to an object whose address is unknown."""


@dataclass(slots=True)
class Region:
    """One object, as far as bounds go, but for the globals that lie in it. Regions do not overlap."""

    address: int
    data: bytes
    writable: bool = True


@dataclass(slots=True)
class Call:
    """A call that left the module. A `byval` argument is given as what it points to."""

    callee: str  # without @ or quotes; empty if the pointer is no known function's
    address: int | None  # the pointer that was called, if it is known
    arguments: Sequence[Allowed]
    result_type: Type
    optional: bool  # it writes no memory, so a right build may drop, repeat or move it
    indirect: bool = False
    site: str = ""  # the instruction's text


# Its result is that of the call; None for void. It may raise Stop, Trap, Undefined or CannotTell.
Answer: TypeAlias = "Callable[[Call, Memory], Concrete | None]"

# It is given arguments and a result, as ints within their widths and tuples. If the function plainly may
# return that, it tells the steps and the blocks that ran. None says nothing: `Program.run` decides.
Prober: TypeAlias = "Callable[[list[Concrete], Concrete], tuple[int, Collection[str]] | None]"


@dataclass(slots=True)
class World:
    """All that a function runs in.

    `addresses` places globals and functions, by name without @ or quotes, and must not change after a run.
    A global inside a region has that region's bytes; any other starts with its initializer. One without an
    address works, but its address is unknown, like an alloca's.

    `answer` is asked about declared functions, those in `external`, and
    pointers to anything but the module's other definitions. It is not asked about the C library's functions
    that code generators know, such as memcmp, strlen and sqrt, unless they are in `external`.
    """

    regions: Sequence[Region] = ()
    addresses: Mapping[str, int] = field(default_factory=dict)
    external: Collection[str] = frozenset()
    answer: Answer | None = None
    vscale: int = 1
    steps: int = 200_000


@dataclass(slots=True)
class Outcome:
    """After any ending but RETURNED, `memory` and `calls` are those of the moment at which the run ended."""

    ending: Ending
    reason: str  # a kind of reason, fit to be counted; empty if it returned
    result: Allowed | None  # None unless it returned a value
    memory: Memory
    calls: Sequence[Call]
    blocks: Collection[str]  # those of the function itself that ran, by label without %
    steps: int
    where: str = ""  # the instruction at which it ended, unless it returned
