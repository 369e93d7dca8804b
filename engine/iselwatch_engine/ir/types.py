"""IR types. Equal types are the same object, so compare them with `is`; `str` gives LLVM's syntax."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache


@dataclass(eq=False, repr=False, slots=True)
class Type:
    """Used directly for void, label, metadata, token, x86_amx and target extension types."""

    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(eq=False, repr=False, slots=True)
class IntType(Type):
    bits: int


@dataclass(eq=False, repr=False, slots=True)
class FloatType(Type):
    """`text` tells half from bfloat, and fp128 from ppc_fp128."""

    bits: int


@dataclass(eq=False, repr=False, slots=True)
class PointerType(Type):
    address_space: int


@dataclass(eq=False, repr=False, slots=True)
class VectorType(Type):
    count: int
    element: Type
    scalable: bool


@dataclass(eq=False, repr=False, slots=True)
class ArrayType(Type):
    count: int
    element: Type


@dataclass(eq=False, repr=False, slots=True)
class StructType(Type):
    """A literal struct, or one that a module names. An opaque struct has no elements."""

    elements: tuple[Type, ...]
    packed: bool


@dataclass(eq=False, repr=False, slots=True)
class FunctionType(Type):
    result: Type
    parameters: tuple[Type, ...]
    vararg: bool


@cache
def other_type(text: str) -> Type:
    return Type(text)


@cache
def int_type(bits: int, /) -> IntType:
    return IntType(f"i{bits}", bits)


@cache
def pointer_type(address_space: int, /) -> PointerType:
    return PointerType(f"ptr addrspace({address_space})" if address_space else "ptr", address_space)


@cache
def vector_type(count: int, element: Type, scalable: bool, /) -> VectorType:
    return VectorType(f"<{'vscale x ' * scalable}{count} x {element}>", count, element, scalable)


@cache
def array_type(count: int, element: Type, /) -> ArrayType:
    return ArrayType(f"[{count} x {element}]", count, element)


@cache
def struct_type(elements: tuple[Type, ...], packed: bool, /) -> StructType:
    text = f"{{ {', '.join(map(str, elements))} }}" if elements else "{}"
    return StructType(f"<{text}>" if packed else text, elements, packed)


@cache
def function_type(result: Type, parameters: tuple[Type, ...], vararg: bool, /) -> FunctionType:
    shown = [*map(str, parameters), *["..."] * vararg]
    return FunctionType(f"{result} ({', '.join(shown)})", result, parameters, vararg)


def shaped_like(model: Type, element: Type) -> Type:
    """`element`, or a vector of it if `model` is one."""
    return vector_type(model.count, element, model.scalable) if isinstance(model, VectorType) else element


def member_type(aggregate: Type, index: int) -> Type:
    """The type of a struct's field, or of an array's or a vector's element."""
    if isinstance(aggregate, StructType):
        return aggregate.elements[index]
    assert isinstance(aggregate, ArrayType | VectorType)
    return aggregate.element


VOID = other_type("void")
LABEL = other_type("label")
METADATA = other_type("metadata")
TOKEN = other_type("token")
I1, I8, I16, I32, I64 = map(int_type, (1, 8, 16, 32, 64))
PTR = pointer_type(0)
HALF = FloatType("half", 16)
BFLOAT = FloatType("bfloat", 16)
FLOAT = FloatType("float", 32)
DOUBLE = FloatType("double", 64)
X86_FP80 = FloatType("x86_fp80", 80)
FP128 = FloatType("fp128", 128)
PPC_FP128 = FloatType("ppc_fp128", 128)
