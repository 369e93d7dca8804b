"""Values: each stands for the set of things that a right build may compute.

A scalar is an int (all its bits, also of a float or a pointer), a Poison, an Open or a Pointer. A vector,
array or struct is a tuple. Wherever a set cannot be kept exactly it is made larger, never smaller.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from iselwatch_workers.checks.execute.reference.interface import CannotTell, Undefined

if TYPE_CHECKING:
    from iselwatch_workers.checks.execute.reference.ieee import Exact, Format
    from iselwatch_workers.checks.execute.reference.memory import Allocation

Value: TypeAlias = Any
Operation: TypeAlias = Callable[..., Value]

MOST_OPTIONS = 64
_MOST_OPEN_BITS = 4


class Poison:
    """With a `doubt` it is a value that the reference does not know, and that may or may not be poison."""

    __slots__ = ("doubt",)

    def __init__(self, doubt: str) -> None:
        self.doubt = doubt


POISON = Poison("")
UNKNOWN = Poison("a value that the IR leaves open")


class Open:
    """The bits in `mask` may be anything. Unless it is `undef`, using it is not undefined behaviour."""

    __slots__ = ("bits", "mask", "undef")

    def __init__(self, bits: int, mask: int, undef: bool) -> None:
        self.bits, self.mask, self.undef = bits & ~mask, mask, undef


class Choice(Open):
    """One of a few values, or any NaN of the format `nan`. `products` may be fused into a later sum."""

    __slots__ = ("nan", "options", "products")

    def __init__(
        self, options: Collection[int], undef: bool, nan: Format | None = None, products: Sequence[Exact] = ()
    ) -> None:
        first, mask = (nan.infinity, nan.sign | nan.fraction) if nan else (next(iter(options)), 0)
        for option in options:
            mask |= option ^ first
        super().__init__(first, mask, undef)
        self.options, self.nan, self.products = options, nan, products

    def admits(self, bits: int) -> bool:
        return bits in self.options or (self.nan is not None and self.nan.is_nan(bits))


class NonZero(Open):
    """As what memcmp gives for bytes that differ."""

    __slots__ = ()


class Pointer:
    """A place in an object. `tags` name the arguments that it is based on.

    Where the object's address is unknown, this is also the integer that `ptrtoint` gives.
    """

    __slots__ = ("allocation", "offset", "tags")

    def __init__(self, allocation: Allocation, offset: int, tags: tuple[object, ...] = ()) -> None:
        self.allocation, self.offset, self.tags = allocation, offset, tags

    def address(self) -> int | Open:
        allocation = self.allocation
        if allocation.address is None:
            return Open(self.offset & allocation.ones, allocation.ones & -allocation.align, False)
        return allocation.address + self.offset & allocation.ones


def ones(width: int) -> int:
    return (1 << width) - 1


def signed(bits: int, width: int) -> int:
    return bits - (bits >> width - 1 << width)


def partly(bits: int, mask: int, undef: bool) -> int | Open:
    return Open(bits, mask, undef) if mask else bits


def plain(value: Value) -> Value:
    """A scalar without its provenance."""
    return value.address() if type(value) is Pointer else value


def as_open(value: Value) -> Open:
    """Any scalar but poison."""
    value = plain(value)
    return value if isinstance(value, Open) else Open(value, 0, False)


def poison_among(values: Iterable[Value]) -> Poison | None:
    found = None
    for value in values:
        if isinstance(value, Poison) and found is not POISON:
            found = value
    return found


def perhaps_poison(*operands: Value) -> Poison:
    """The result of an operation that gives poison for some of what its operands may be."""
    return POISON if any(isinstance(each, Open) and each.undef for each in operands) else UNKNOWN


def options_of(value: Value) -> Collection[int] | None:
    """All that an int or an Open may be, if that is little."""
    if type(value) is int:
        return (value,)
    if type(value) is Choice and value.nan is None:
        return value.options
    if value.mask.bit_count() > _MOST_OPEN_BITS:
        return None
    found, subset = [value.bits], value.mask
    while subset:
        found.append(value.bits | subset)
        subset = subset - 1 & value.mask
    return found


def either(values: Sequence[Value], undef: bool = False) -> Value:
    """A scalar that may be any of these."""
    first = values[0]
    if all(each is first for each in values):
        return first
    if poison := poison_among(values):
        return UNKNOWN if poison is POISON and not undef else poison
    options: set[int] = set()
    products: list[Exact] = []
    nan, listed = None, True
    opens = [as_open(each) for each in values]
    for each in opens:
        undef |= each.undef
        if type(each) is Choice and (nan is None or each.nan in (None, nan)):
            options.update(each.options)
            products += each.products
            nan = nan or each.nan
        elif each.mask:
            listed = False
        else:
            options.add(each.bits)
    if listed and len(options) <= MOST_OPTIONS and len(products) <= MOST_OPTIONS:
        return (
            options.pop()
            if len(options) == 1 and not (nan or products)
            else Choice(options, undef, nan, products)
        )
    if products:
        return UNKNOWN
    mask = 0
    for each in opens:
        mask |= each.mask | each.bits ^ opens[0].bits
    return partly(opens[0].bits, mask, undef)


def spread(exact: Operation, operands: Sequence[Value], otherwise: Operation) -> Value:
    """`exact` over all that the operands may be. Where that is too much, `otherwise` gets them as Opens."""
    if poison := poison_among(operands):
        return poison
    operands = [plain(each) for each in operands]
    listed = [options for each in operands if (options := options_of(each)) is not None]
    if len(listed) < len(operands) or prod(map(len, listed)) > MOST_OPTIONS:
        return otherwise(*map(as_open, operands))
    undef = any(type(each) is not int and each.undef for each in operands)
    return either([exact(*each) for each in product(*listed)], undef)


def lifted(exact: Operation, otherwise: Operation) -> Operation:
    """An operation on any scalars, from one on ints."""

    def operation(*operands: Value) -> Value:
        for operand in operands:
            if type(operand) is not int:
                return spread(exact, operands, otherwise)
        return exact(*operands)

    return with_shortcut(operation, exact)


def with_shortcut(operation: Operation, exact: Operation) -> Operation:
    """Note what the operation does to ints, so that a step can call that directly."""
    vars(operation)["exact"] = exact
    return operation


def anything(width: int) -> Operation:
    """An `otherwise` for an operation that never gives poison."""
    return lambda *operands: Open(0, ones(width), any(each.undef for each in operands))


def frozen(value: Value, width: int) -> Value:
    if value is POISON:
        return Open(0, ones(width), False)
    if isinstance(value, Open) and value.undef:
        return Open(value.bits, value.mask, False)
    return value


def refuse(value: Value, use: str) -> NoReturn:
    """End the run, since `use` needs to know a value that is not certain."""
    if value is POISON:
        raise Undefined(f"{use} poison")
    if isinstance(value, Open) and value.undef:
        raise Undefined(f"{use} undef")
    raise CannotTell(f"{use} {value.doubt if isinstance(value, Poison) else UNKNOWN.doubt}")


def certain(value: Value, use: str) -> int:
    value = plain(value)
    if type(value) is int:
        return value
    if isinstance(value, Open) and not value.mask:
        return value.bits
    refuse(value, use)


def require_defined(value: Value, use: str) -> None:
    if type(value) is tuple:
        for member in value:
            require_defined(member, use)
    elif isinstance(value, Poison) or (isinstance(value, Open) and value.undef):
        refuse(value, use)


def joined(lanes: Sequence[Value], width: int) -> Value:
    """Lanes as one integer, the first of them lowest."""
    if poison := poison_among(lanes):
        return poison
    bits = mask = 0
    undef = False
    for lane in reversed(lanes):
        if type(lane) is int:
            bits, mask = bits << width | lane, mask << width
            continue
        lane = as_open(lane)
        if type(lane) is Choice and lane.products:
            return UNKNOWN
        bits, mask, undef = bits << width | lane.bits, mask << width | lane.mask, undef or lane.undef
    return partly(bits, mask, undef)


def split(value: Value, count: int, width: int) -> list[Value]:
    """The inverse of `joined`."""
    if isinstance(value, Poison):
        return [value] * count
    whole, lane = as_open(value), ones(width)
    return [
        partly(whole.bits >> at & lane, whole.mask >> at & lane, whole.undef)
        for at in range(0, count * width, width)
    ]
