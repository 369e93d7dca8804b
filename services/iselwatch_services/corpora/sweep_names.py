"""The name of a sweep's function says what it tests, so that the grid needs no table beside the corpus."""

import re
from enum import StrEnum
from typing import NamedTuple

_NAME = re.compile(
    r"([a-z][a-z0-9]*(?:_[a-z0-9]+)*)__((?:(?:nx)?v\d+)?(?:(?:i|f|bf|ppcf)\d+|ptr)|void)(?:__(\w+))?"
)
_TYPE = re.compile(r"(nx)?(?:v(\d+))?([a-z]+)(\d*)")
_KINDS = ("void", "i", "bf", "f", "ppcf", "ptr")


class Shape(StrEnum):
    SCALAR = "scalar"
    INTEGER_VECTOR = "integer vector"
    FLOAT_VECTOR = "float vector"
    SCALABLE = "scalable vector"


class Subject(NamedTuple):
    operation: str  # such as `sadd.with.overflow`
    type: str  # as in an intrinsic's name, such as `v4i32`
    form: str = ""  # such as `by_7`; empty where all operands are arguments

    @property
    def symbol(self) -> str:
        """Without dots, which PTX refuses."""
        return "__".join(filter(None, (self.operation.replace(".", "_"), self.type, self.form)))


def subject_of(symbol: str | None) -> Subject | None:
    found = _NAME.fullmatch(symbol or "")
    return Subject(found[1].replace("_", "."), found[2], found[3] or "") if found else None


def shape_of(type_name: str) -> Shape:
    scalable, lanes, kind, _ = _TYPE.findall(type_name)[0]
    if scalable or not lanes:
        return Shape.SCALABLE if scalable else Shape.SCALAR
    return Shape.FLOAT_VECTOR if "f" in kind else Shape.INTEGER_VECTOR


def type_order(type_name: str) -> tuple[bool, bool, int, int, int]:
    """Scalars, vectors, scalable vectors; each by element, then by length."""
    scalable, lanes, kind, bits = _TYPE.findall(type_name)[0]
    return bool(scalable), bool(lanes), _KINDS.index(kind), int(bits or 0), int(lanes or 0)
