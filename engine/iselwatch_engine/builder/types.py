"""IR types as value types."""

from __future__ import annotations

from iselwatch_engine.dag import types as vts
from iselwatch_engine.dag.types import VT
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.layout import DataLayout
from iselwatch_engine.target import Slot

_FLOATS = {
    "half": "f16",
    "bfloat": "bf16",
    "float": "f32",
    "double": "f64",
    "fp128": "f128",
    "x86_fp80": "f80",
    "ppc_fp128": "ppcf128",
}
AGGREGATES = frozenset({ty.StructType, ty.ArrayType})
_MOST_LEAVES = 1 << 16
_WIDEST_VALUE = 1 << 17


class ValueTypes(dict[ty.Type, VT]):
    """Indexed by a scalar or vector type, gives its value type."""

    def __init__(self, layout: DataLayout) -> None:
        super().__init__()
        self.layout = layout
        self.plain_slots: dict[tuple[ty.Type, bool | None], tuple[Slot, ...]] = {}  # for `signatures`
        self._sizes: dict[ty.Type, int] = {}
        self._leaves: dict[ty.Type, list[tuple[VT, int]]] = {}

    def __missing__(self, type_: ty.Type) -> VT:
        if isinstance(type_, ty.IntType):
            vt = vts.integer(type_.bits)
        elif isinstance(type_, ty.PointerType):
            vt = vts.integer(self.layout.pointer_bits(type_.address_space))
        elif isinstance(type_, ty.VectorType):
            if type_.scalable:
                raise Unsupported("scalable vectors")
            vt = vts.vector(self[type_.element], type_.count)
        elif type_.text in _FLOATS:
            vt = vts.parse_type(_FLOATS[type_.text])
        else:
            raise Unsupported(f"the type {type_}")
        if vt.bits > _WIDEST_VALUE:
            raise Unsupported(f"values wider than {_WIDEST_VALUE} bits")
        self[type_] = vt
        return vt

    def size_of(self, type_: ty.Type) -> int:
        """The distance between neighbours in an array of `type_`."""
        size = self._sizes.get(type_)
        if size is None:
            members = type_.elements if isinstance(type_, ty.StructType) else ()
            if any("<vscale x" in each.text for each in (type_, *members)):
                raise Unsupported("scalable vectors")
            size = self._sizes[type_] = self.layout.alloc_size(type_)
        return size

    def leaves(self, type_: ty.Type) -> list[tuple[VT, int]]:
        """The scalars and vectors that make up a value, each with its offset in memory."""
        leaves = self._leaves.get(type_)
        if leaves is None:
            leaves = self._leaves[type_] = self._flatten(type_)
        return leaves

    def _flatten(self, type_: ty.Type) -> list[tuple[VT, int]]:
        if isinstance(type_, ty.StructType):
            inner = [self.leaves(element) for element in type_.elements]
            _check_leaves(sum(map(len, inner)))
            members = list(zip(inner, self.layout.field_offsets(type_), strict=True))
        elif isinstance(type_, ty.ArrayType):
            element, stride = self.leaves(type_.element), self.layout.alloc_size(type_.element)
            _check_leaves(type_.count * len(element))
            members = [(element, index * stride) for index in range(type_.count if element else 0)]
        else:
            return [] if type_ is ty.VOID else [(self[type_], 0)]
        return [(vt, start + offset) for leaves, start in members for vt, offset in leaves]

    def member_leaves(self, aggregate: ty.Type, indices: list[int]) -> slice:
        """Which of an aggregate's leaves belong to the member at `indices`."""
        first = 0
        for index in indices:
            if isinstance(aggregate, ty.StructType):
                first += sum(len(self.leaves(element)) for element in aggregate.elements[:index])
            else:
                first += index * len(self.leaves(ty.member_type(aggregate, 0)))
            aggregate = ty.member_type(aggregate, index)
        return slice(first, first + len(self.leaves(aggregate)))


def _check_leaves(count: int) -> None:
    if count > _MOST_LEAVES:
        raise Unsupported(f"aggregate values of more than {_MOST_LEAVES} elements")
