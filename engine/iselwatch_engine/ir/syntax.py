"""The parts of LLVM's printed syntax that occur everywhere: tokens, types, attributes and constants.

The text comes from the printer of LLVM, verified, so nothing here checks it. A line becomes a stack
of tokens, without its commas, and each method pops what it reads.
"""

from __future__ import annotations

import re
import struct
from functools import lru_cache
from itertools import accumulate

from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.module import Module
from iselwatch_engine.ir.types import Type
from iselwatch_engine.ir.values import (
    NO_ATTRIBUTES,
    Attributes,
    BlockAddress,
    ConstantAggregate,
    ConstantFloat,
    ConstantInt,
    ConstantZero,
    Instruction,
    Metadata,
    OpaqueConstant,
    Undef,
    Value,
)

_TOKENS = re.compile(r'[%@!$c]?"[^"]*"|[-+\w.$%@!#]+|[^\s,]', re.ASCII).findall
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")
_CONVENTION = re.compile(r"\w*cc\d*|(amdgpu|ptx|spir|aarch64|intel|riscv)_\w+|\w+_intr(cc)?")

_WORD_TYPES = {
    t.text: t
    for t in (
        *(ty.VOID, ty.LABEL, ty.METADATA, ty.TOKEN, ty.other_type("x86_amx"), ty.PTR),
        *(ty.HALF, ty.BFLOAT, ty.FLOAT, ty.DOUBLE, ty.X86_FP80, ty.FP128, ty.PPC_FP128),
    )
}
CASTS = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
)
_EXPRESSIONS = CASTS | {
    "getelementptr",
    "add",
    "sub",
    "xor",
    "extractelement",
    "insertelement",
    "shufflevector",
}
_NOT_ATTRIBUTES = (
    {
        *_WORD_TYPES,
        *_EXPRESSIONS,
        "target",
        "true",
        "false",
        "null",
        "none",
        "undef",
        "poison",
        "splat",
        "asm",
    }
    | {"zeroinitializer", "blockaddress", "dso_local_equivalent", "no_cfi", "ptrauth", "to", "x"}
    | {"global", "constant", "alias", "ifunc", "personality", "prefix", "prologue"}
)
FLAGS = frozenset(
    {"nuw", "nsw", "exact", "disjoint", "nneg", "samesign", "inbounds", "nusw", "volatile", "weak", "atomic"}
    | {"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc", "inalloca", "swifterror"}
)
_TYPE_ATTRIBUTES = frozenset({"byval", "byref", "sret", "elementtype", "inalloca", "preallocated"})
_WORDS_WITH_VALUES = frozenset({"align", "section", "partition", "gc"})
DEEPEST_NESTING = 256
_BRACKETS = dict.fromkeys("([{<", 1) | dict.fromkeys(")]}>", -1)
_CLOSERS = {"(": ")", "{": "}", "[": "]"}
_NO_FLAGS: frozenset[str] = frozenset()
_NO_ATTRIBUTE_STARTS = frozenset("%@;-0123456789")
_NOUNDEF: Attributes = {"noundef": ""}  # which clang puts on nearly every argument


def nesting(tokens: list[str]) -> int:
    """How deep the brackets go."""
    return max(accumulate(_BRACKETS[token] for token in tokens if token in _BRACKETS), default=0)


def check_nesting(depth: int) -> None:
    if depth > DEEPEST_NESTING:
        raise Unsupported(f"types or constants nested more than {DEEPEST_NESTING} deep")


def unescape(quoted: str) -> bytes:
    """The bytes of a string token, given from its opening quote on."""
    return _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), quoted[1:-1].encode())


def unquote(token: str) -> str:
    return unescape(token).decode(errors="backslashreplace") if token[0] == '"' else token


def split_convention(words: Attributes) -> tuple[str, Attributes]:
    """Take the calling convention out of the words that precede a result type."""
    convention = next(filter(_is_convention, words), None) if words else None
    if convention is None:
        return "ccc", words
    return convention, {word: value for word, value in words.items() if word != convention}


@lru_cache(maxsize=1024)
def _is_convention(word: str) -> bool:
    return _CONVENTION.fullmatch(word) is not None


@lru_cache(maxsize=1024)
def _is_attribute_word(token: str) -> bool:
    return not (
        token in _NOT_ATTRIBUTES or token.startswith('c"') or (token[0] == "i" and token[1:].isdigit())
    )


def _float_bits(type_: Type, token: str) -> int:
    if token.startswith(("0xL", "0xM")):  # the low word is printed first
        return int(token[19:] + token[3:19], 16)
    if token.startswith(("0xH", "0xR", "0xK")):
        return int(token[3:], 16)
    double = int(token, 16) if token.startswith("0x") else int.from_bytes(struct.pack(">d", float(token)))
    if type_ is ty.DOUBLE:
        return double
    if double >> 52 & 0x7FF == 0x7FF:  # converting a NaN as a number would make it quiet
        return double >> 63 << 31 | 0xFF << 23 | double >> 29 & 0x7FFFFF
    return int.from_bytes(struct.pack(">f", *struct.unpack(">d", double.to_bytes(8))))


def _integer(type_: Type, number: int) -> ConstantInt:
    if not isinstance(type_, ty.IntType):
        return ConstantInt(type_, number, number)
    value = number & (1 << type_.bits) - 1
    return ConstantInt(type_, value, value - (value >> type_.bits - 1 << type_.bits))


class Syntax:
    """A token stack, with the module's tables of what tokens mean."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.types: dict[str, Type] = dict(_WORD_TYPES)
        self.attribute_groups: dict[str, Attributes] = {}
        self.locals: dict[str, Value] = {}
        self.tokens: list[str] = []
        self._scalars: dict[tuple[Type, str], Value] = {}

    def start(self, line: str) -> list[str]:
        tokens = self.tokens = _TOKENS(line)
        if len(tokens) > DEEPEST_NESTING:
            check_nesting(nesting(tokens))
        tokens.append(";")
        tokens.reverse()
        return tokens

    def start_quickly(self, line: str) -> list[str]:
        """As `start`. Most instructions and declarations need only be cut at spaces, which is quicker."""
        if '"' in line or "<" in line or "{" in line or ":" in line or len(line) > 2 * DEEPEST_NESTING:
            return self.start(line)
        line = line.replace("(", " ( ").replace(")", " ) ").replace("[", " [ ").replace("]", " ] ")
        tokens = self.tokens = line.replace(",", " ").split()
        tokens.append(";")
        tokens.reverse()
        return tokens

    def accept(self, token: str) -> bool:
        if self.tokens[-1] == token:
            self.tokens.pop()
            return True
        return False

    def bracketed(self) -> list[str]:
        """Pop a bracket and all up to its partner; return what lay between."""
        opener = self.tokens.pop()
        inside: list[str] = []
        depth = 1
        while True:
            token = self.tokens.pop()
            depth += (token == opener) - (token == _CLOSERS[opener])
            if not depth:
                return inside
            inside.append(token)

    def flags(self) -> frozenset[str]:
        tokens = self.tokens
        if tokens[-1] not in FLAGS:
            return _NO_FLAGS
        found = []
        while tokens[-1] in FLAGS:
            found.append(tokens.pop())
        return frozenset(found)

    def type(self) -> Type:
        tokens = self.tokens
        token = tokens.pop()
        known = self.types.get(token)
        if known is None:
            return self._compound_type(token)
        if tokens[-1] == "addrspace" and known is ty.PTR:
            tokens.pop()
            return ty.pointer_type(int(self.bracketed()[0]))
        return known

    def _compound_type(self, token: str) -> Type:
        pop = self.tokens.pop
        if token == "target":
            return ty.other_type(f"target({', '.join(self.bracketed())})")
        if token[0] == "i":
            return self.types.setdefault(token, ty.int_type(int(token[1:])))
        if token == "{":
            return ty.struct_type(self._types_until("}"), False)
        if token == "<" and self.accept("{"):
            packed = ty.struct_type(self._types_until("}"), True)
            pop()
            return packed
        scalable = self.accept("vscale") and self.accept("x")
        count, _, element, _ = int(pop()), pop(), self.type(), pop()
        return ty.array_type(count, element) if token == "[" else ty.vector_type(count, element, scalable)

    def _types_until(self, closer: str) -> tuple[Type, ...]:
        types = []
        while not self.accept(closer):
            types.append(self.type())
        return tuple(types)

    def function_type(self, result: Type) -> ty.FunctionType:
        """The parenthesized part of a function type."""
        self.tokens.pop()
        parameters, vararg = [], False
        while not self.accept(")"):
            if self.accept("..."):
                vararg = True
            else:
                parameters.append(self.type())
        return ty.function_type(result, tuple(parameters), vararg)

    def attributes(self) -> Attributes:
        """Any run of attributes, attribute groups and keywords that are written like attributes."""
        tokens = self.tokens
        if tokens[-1][0] in _NO_ATTRIBUTE_STARTS or tokens[-1] in self.types:
            return NO_ATTRIBUTES
        if tokens[-1] in self.attribute_groups and tokens[-2] == ";":
            return self.attribute_groups[tokens.pop()]
        if tokens[-1] == "noundef" and tokens[-2][0] in _NO_ATTRIBUTE_STARTS:
            tokens.pop()
            return _NOUNDEF
        found: dict[str, str | int | Type] = {}
        while True:
            token = tokens[-1]
            first = token[0]
            if "a" <= first <= "z":
                if not _is_attribute_word(token):
                    break
                tokens.pop()
                has_value = token in _WORDS_WITH_VALUES or tokens[-1] in "(="
                found[token] = self._attribute_value(token) if has_value else ""
            elif first == '"':
                tokens.pop()
                found[token] = unquote(tokens.pop()) if self.accept("=") else ""
            elif first == "#":
                found.update(self.attribute_groups[tokens.pop()])
            else:
                break
        return found or NO_ATTRIBUTES

    def _attribute_value(self, name: str) -> str | int | Type:
        tokens = self.tokens
        if tokens[-1] == "(":
            if name in _TYPE_ATTRIBUTES:
                _, type_, _ = tokens.pop(), self.type(), tokens.pop()
                return type_
            text = " ".join(self.bracketed()).replace(" :", ":")
            return int(text) if text.isdigit() else text
        if name == "align" or tokens[-1] == "=":
            self.accept("=")
            return int(tokens.pop())
        return unquote(tokens.pop())

    def typed_value(self) -> Value:
        tokens = self.tokens
        if tokens[-1] in self.types and (local := self.locals.get(tokens[-2])):
            del tokens[-2:]
            return local
        return self.value(self.type())

    def values_until(self, closer: str) -> list[Value]:
        values = []
        while not self.accept(closer):
            values.append(self.typed_value())
        return values

    def value(self, type_: Type) -> Value:
        token = self.tokens.pop()
        first = token[0]
        if first == "%" and type_ is not ty.METADATA:
            local = self.locals.get(token)
            if local is None:  # used before its definition, which will fill it in
                local = self.locals[token] = Instruction(type_)
            return local
        if first == "@":
            return self.module.globals[token]
        constant = self._scalars.get((type_, token))
        if constant is None:
            constant = self._scalar(type_, token)
            if constant is None:
                return self._compound_value(type_, token)
            self._scalars[type_, token] = constant
        return constant

    def _scalar(self, type_: Type, token: str) -> Value | None:
        """The constant that this one token is, if it is one."""
        if token[0] in "-0123456789":
            if isinstance(type_, ty.FloatType):
                return ConstantFloat(type_, _float_bits(type_, token))
            return _integer(type_, int(token))
        if token in ("true", "false", "null"):
            return _integer(type_, int(token == "true"))
        if token in ("undef", "poison"):
            return Undef(type_)
        return ConstantZero(type_) if token in ("zeroinitializer", "none") else None

    def _compound_value(self, type_: Type, token: str) -> Value:
        pop = self.tokens.pop
        if type_ is ty.METADATA:
            return self._metadata(token)
        if token == "<" and isinstance(type_, ty.StructType):
            _, fields, _ = pop(), self.values_until("}"), pop()
            return ConstantAggregate(type_, fields)
        if token in ("<", "[", "{"):
            return ConstantAggregate(type_, self.values_until(_CLOSERS.get(token, ">")))
        if token.startswith('c"'):
            return ConstantAggregate(type_, [_integer(ty.I8, byte) for byte in unescape(token[1:])])
        if token == "splat":
            assert isinstance(type_, ty.VectorType)
            pop()
            return ConstantAggregate(type_, self.values_until(")") * (1 if type_.scalable else type_.count))
        if token == "blockaddress":
            function, block = self.bracketed()
            return BlockAddress(type_, function, block[1:])
        if token == "ptrauth":
            pop()
            return OpaqueConstant(type_, token, self.values_until(")"))
        if token in ("dso_local_equivalent", "no_cfi"):
            return OpaqueConstant(type_, token, [self.value(type_)])
        return self._expression(type_, token)

    def _metadata(self, token: str) -> Metadata:
        if token[0] != "!":
            self.tokens.append(token)
            return Metadata(ty.METADATA, str(self.typed_value().type))
        if self.tokens[-1] in ("(", "{"):
            opener = self.tokens[-1]
            token += f"{opener}{' '.join(self.bracketed())}{_CLOSERS[opener]}"
        return Metadata(ty.METADATA, self.module.strings.get(token, token))

    def _expression(self, type_: Type, opcode: str) -> Instruction:
        expression = Instruction(type_)
        expression.opcode = opcode
        expression.flags = self.flags()
        if self.accept("inrange"):
            self.bracketed()
        self.tokens.pop()
        if opcode in CASTS:
            expression.operands = [self.typed_value()]
            self.tokens.pop()
            self._types_until(")")
            return expression
        if opcode == "getelementptr":
            expression.element_type = self.type()
        expression.operands = self.values_until(")")
        if opcode == "shufflevector":
            expression.indices = shuffle_mask(expression.operands.pop())
        return expression


def shuffle_mask(mask: Value) -> list[int]:
    assert isinstance(mask.type, ty.VectorType)
    if isinstance(mask, ConstantAggregate):
        return [lane.value if isinstance(lane, ConstantInt) else -1 for lane in mask.elements]
    return [-1 if isinstance(mask, Undef) else 0] * mask.type.count
