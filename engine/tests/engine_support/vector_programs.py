"""Random IR programs of vector operations: 1 to 32 lanes of every element type.

They have one right answer: no poison, no division by zero, and nothing that depends on a NaN's payload or
on the sign of a zero minimum. Operations that would are given "tame" floats: small, nonzero quarters.
"""

import random
import struct
from typing import NamedTuple

INTEGERS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64}
FLOATS = {"half": 16, "float": 32, "double": 64}
BITS = INTEGERS | FLOATS | {"ptr": 64}
INFINITIES = {"half": 0x7C00, "float": 0xFF << 23, "double": 0x7FF << 52}
ELEMENTS = ["i1", *["i8", "i16", "i32", "i64", "float", "double"] * 3, "half", "ptr"]
LANES = [*range(1, 33), *[1, 2, 3, 4, 8, 16] * 5, *[2, 4, 8] * 6]

INTEGER_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
FLOAT_PREDICATES = [o + p for o in "ou" for p in ("eq", "ne", "lt", "le", "gt", "ge")] + ["ord", "uno"]


class Type(NamedTuple):
    element: str
    lanes: int = 0  # 0 for a scalar

    def __str__(self):
        return f"<{self.lanes} x {self.element}>" if self.lanes else self.element

    @property
    def suffix(self):
        element = f"f{BITS[self.element]}" if self.element in FLOATS else self.element
        return f"v{self.lanes}{element}" if self.lanes else element

    def of(self, element):
        return Type(element, self.lanes)


class Value(NamedTuple):
    type: Type
    name: str
    is_tame: bool = False

    def __str__(self):
        return f"{self.type} {self.name}"


def literal(type_, lanes):
    def one(lane):
        if type_.element == "ptr":
            return f"inttoptr (i64 {lane} to ptr)"
        return f"0x{struct.pack('>d', lane).hex()}" if type_.element in FLOATS else str(lane)

    return (
        f"<{', '.join(f'{type_.element} {one(lane)}' for lane in lanes)}>" if type_.lanes else one(lanes[0])
    )


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choice = self.random.choice
        self.top_level = ["declare void @put_lanes(ptr, ptr, i64, i64, i64)"]
        self.lines, self.values, self.unprinted = [], [], {}
        self.block = "entry"

    # Values

    def emit(self, type_, text, is_tame=False):
        value = Value(type_, f"%v{len(self.lines)}", is_tame)
        self.lines.append(f"{value.name} = {text}")
        return value

    def data(self, type_, tame):
        def lane():
            if type_.element in FLOATS:
                quarter = self.random.randint(1, 160) / 4 * self.choice([1, -1])
                return (
                    quarter if tame else self.choice([quarter] * 6 + [0.0, -0.0, float("inf"), float("nan")])
                )
            bits = BITS[type_.element]
            edges = [0, 1, -1, 1 << bits - 1, (1 << bits - 1) - 1, self.random.randint(-9, 40)]
            return self.choice([*edges, *[self.random.getrandbits(bits)] * 6]) % (1 << bits)

        return [lane() for _ in range(type_.lanes or 1)]

    def constant(self, type_, lanes):
        return Value(type_, literal(type_, lanes * (type_.lanes or 1) if len(lanes) == 1 else lanes))

    def loaded(self, type_, lanes, is_tame=False):
        # In memory, lanes of i1 have no agreed padding.
        stored = type_.of("i8") if type_.element == "i1" else type_
        name, align = f"@g{len(self.top_level)}", self.choice([1, 8, 16, 16, 64])
        self.top_level.append(f"{name} = global {stored} {literal(stored, lanes)}, align {align}")
        value = self.emit(stored, f"load {stored}, ptr {name}, align {align}", is_tame)
        return value if stored == type_ else self.cast("trunc", value, type_)

    def operand(self, type_, tame=False, may_be_constant=True):
        earlier = [value for value in self.values if value.type == type_ and (value.is_tame or not tame)]
        if earlier and self.random.random() < 0.6:
            value = self.choice(earlier[-3:])
            if self.random.random() < 0.6:
                self.unprinted.pop(value, None)
            return value
        tame = tame or self.random.random() < 0.5
        lanes = self.data(type_, tame)
        if may_be_constant and self.random.random() < 0.25:
            return self.constant(type_, self.choice([lanes, lanes[:1]]))._replace(is_tame=tame)
        return self.loaded(type_, lanes, tame)

    def index(self, type_):
        position = [self.random.randrange(type_.lanes)]
        return self.choice([self.constant, self.loaded])(Type(self.choice(["i8", "i32", "i64"])), position)

    def binary(self, op, a, b):
        return self.emit(a.type, f"{op} {a}, {b.name}")

    def cast(self, op, value, type_):
        return self.emit(type_, f"{op} {value} to {type_}")

    def intrinsic(self, name, type_, *arguments):
        vector = next(argument.type for argument in arguments if argument.type.lanes)
        function = f"{type_} @llvm.{name}.{vector.suffix}"
        declaration = f"declare {function}({', '.join(str(argument.type) for argument in arguments)})"
        if declaration not in self.top_level:
            self.top_level.append(declaration)
        return self.emit(type_, f"call {function}({', '.join(map(str, arguments))})")

    # Operations. Each takes a first operand, and returns None if its type does not suit.

    def arithmetic(self, a):
        if a.type.element in FLOATS:
            op = self.choice(["fadd", "fsub", "fmul", "fdiv"] * 2 + ["frem", "fneg"])
            return (
                self.emit(a.type, f"fneg {a}") if op == "fneg" else self.binary(op, a, self.operand(a.type))
            )
        if a.type.element == "ptr":
            return self.emit(a.type, f"getelementptr i32, {a}, {self.operand(a.type.of('i32'))}")
        return self.binary(self.choice(["add", "sub", "mul", "and", "or", "xor"]), a, self.operand(a.type))

    def shift_or_divide(self, a):
        if a.type.element not in INTEGERS or a.type.element == "i1":
            return None
        op = self.choice(["shl", "lshr", "ashr"] * 2 + ["sdiv", "udiv", "srem", "urem"])
        allowed = range(BITS[a.type.element]) if op[-2:] in ("hl", "hr") else [*range(1, 20), 32, 64, -7, -8]
        lanes = [self.choice(allowed) for _ in range(a.type.lanes)]
        b = self.choice([self.loaded, self.constant])(a.type, self.choice([lanes, lanes[:1] * len(lanes)]))
        return self.binary(op, a, b)

    def function_of(self, a):
        type_ = a.type
        if type_.element in FLOATS:
            name = self.choice(["fabs", "sqrt", "floor", "ceil", "trunc", "rint", "round", "nearbyint"])
            if self.random.random() < 0.5:
                return self.intrinsic(name, type_, a)
            # Half is too short for the products of tame values, so fusing would show.
            fused = ["fma", "fmuladd"] * (type_.element != "half")
            name = self.choice(["minnum", "maxnum", "copysign", *fused])
            return self.intrinsic(
                name, type_, *(self.operand(type_, True) for _ in range(2 + (name in fused)))
            )
        if type_.element in ("i1", "ptr"):
            return None
        name = self.choice(
            ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat", "fshl", "fshr"]
            + ["abs", "ctlz", "cttz", "ctpop", "bitreverse"]
            + ["bswap"] * (type_.element != "i8")
        )
        if name in ("abs", "ctlz", "cttz"):
            return self.intrinsic(name, type_, a, Value(Type("i1"), "false"))
        others = 0 if name in ("ctpop", "bitreverse", "bswap") else 2 if name.startswith("fsh") else 1
        return self.intrinsic(name, type_, a, *(self.operand(type_) for _ in range(others)))

    def compare(self, a):
        is_float = a.type.element in FLOATS
        test = (
            f"fcmp {self.choice(FLOAT_PREDICATES)}" if is_float else f"icmp {self.choice(INTEGER_PREDICATES)}"
        )
        return self.emit(a.type.of("i1"), f"{test} {a}, {self.operand(a.type).name}")

    def select(self, a):
        condition = self.operand(self.choice([Type("i1"), a.type.of("i1")]))
        if self.random.random() < 0.5:
            condition = self.compare(self.operand(a.type.of(self.choice([a.type.element, *ELEMENTS]))))
        return self.emit(a.type, f"select {condition}, {a}, {self.operand(a.type)}")

    def convert(self, a):
        source, to = a.type.element, self.choice(ELEMENTS)
        result, is_wider = a.type.of(to), BITS[to] > BITS[source]
        if "ptr" in (source, to):
            op = "ptrtoint" if to in INTEGERS else "inttoptr" if source in INTEGERS else None
        elif source in FLOATS and to in INTEGERS:
            a, op = self.operand(a.type, tame=True), to != "i1" and self.choice(["fptosi", "fptoui"])
            a = self.intrinsic("fabs", a.type, a) if op == "fptoui" else a
        elif source in FLOATS:
            op = source != to and ("fpext" if is_wider else "fptrunc")
        elif to in FLOATS:
            op = self.choice(["sitofp", "uitofp"])
        else:
            op = source != to and (self.choice(["sext", "zext"]) if is_wider else "trunc")
        return self.cast(op, a, result) if op else None

    def bitcast(self, a):
        if a.type.element == "ptr":
            return None
        a = self.operand(a.type, tame=True) if a.type.element in FLOATS else a
        bits = a.type.lanes * BITS[a.type.element]
        sizes = (INTEGERS | FLOATS).items()
        types = [
            Type(element, bits // size) for element, size in sizes if bits % size == 0 and bits // size <= 32
        ]
        if self.random.random() < 0.3:
            a = self.cast("bitcast", a, Type(f"i{bits}"))
            a = self.binary("add", a, Value(a.type, "1"))
        # Integers read as floats may be signalling NaNs, which are only printed.
        result = self.cast("bitcast", a, self.choice(types))
        return result if result.type.element in INTEGERS else self.print(result)

    def shuffle(self, a):
        count = a.type.lanes
        lanes = self.choice([count, count, count, self.choice(LANES)])
        start, parity = self.random.randrange(2 * count), self.random.randrange(2)
        formula = self.choice(
            [
                *[lambda i: self.random.randrange(2 * count)] * 2,
                lambda i: self.random.randrange(count),
                lambda i: start,
                lambda i: start + i,
                lambda i: i,
                lambda i: count - 1 - i,
                lambda i: i ^ 1,
                lambda i: 2 * i + parity,
                lambda i: i + count * self.random.randrange(2),
                lambda i: parity * count // 2 + i // 2 + i % 2 * count,
                lambda i: i - i % 2 + parity + i % 2 * count,
            ]
        )
        mask = self.constant(Type("i32", lanes), [formula(i) % (2 * count) for i in range(lanes)])
        return self.emit(Type(a.type.element, lanes), f"shufflevector {a}, {self.operand(a.type)}, {mask}")

    def insert(self, a):
        scalar = self.operand(Type(a.type.element))
        if self.random.random() < 0.3:
            first = self.emit(a.type, f"insertelement {a.type} poison, {scalar}, i64 0")
            return self.emit(
                a.type, f"shufflevector {first}, {a.type} poison, {a.type.of('i32')} zeroinitializer"
            )
        return self.emit(a.type, f"insertelement {a}, {scalar}, {self.index(a.type)}")

    def extract(self, a):
        return self.emit(Type(a.type.element), f"extractelement {a}, {self.index(a.type)}")

    def reduce(self, a):
        scalar = Type(a.type.element)
        if scalar.element in INTEGERS:
            name = self.choice(["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"])
            return self.intrinsic(f"vector.reduce.{name}", scalar, a)
        if scalar.element == "ptr":
            return None
        name = self.choice(["fadd", "fmul", "fmin", "fmax"])
        arguments = (
            [self.operand(a.type, tame=True)] if name in ("fmin", "fmax") else [self.operand(scalar), a]
        )
        return self.intrinsic(f"vector.reduce.{name}", scalar, *arguments)

    def call(self, a):
        """Enough arguments, now and then, to reach the stack."""
        arguments = [
            self.operand(self.choice([a.type, Type("i32")])) for _ in range(self.choice([0, 1, 2, 9]))
        ]
        position = self.random.randint(0, len(arguments))
        arguments.insert(position, a)
        name = f"@f{len(self.top_level)}"
        parameters = ", ".join(f"{argument.type} %a{index}" for index, argument in enumerate(arguments))
        self.top_level.append(f"define {a.type} {name}({parameters}) {{\n  ret {a.type} %a{position}\n}}")
        return self.emit(a.type, f"call {a.type} {name}({', '.join(map(str, arguments))})")

    def through_memory(self, a):
        self.lines.append(f"store volatile {a}, ptr @buffer, align {self.choice([1, 4, 16])}")
        return self.emit(a.type, f"load volatile {a.type}, ptr @buffer, align {self.choice([1, 4, 16])}")

    def branch(self, a):
        condition, other = self.operand(Type("i1"), may_be_constant=False), self.operand(a.type)
        before, side, self.block = self.block, f"side{len(self.lines)}", f"join{len(self.lines)}"
        self.lines += [f"br {condition}, label %{side}, label %{self.block}", f"{side}:"]
        self.lines += [f"store volatile {other}, ptr @buffer", f"br label %{self.block}", f"{self.block}:"]
        return self.emit(a.type, f"phi {a.type} [{a.name}, %{before}], [{other.name}, %{side}]")

    def print(self, value):
        label = f"@label{len(self.top_level)}"
        self.top_level.append(f'{label} = constant [{len(value.name) + 1} x i8] c"{value.name}\\00"')
        if value.type.element == "i1":
            value = self.cast(self.choice(["zext", "sext"]), value, value.type.of("i8"))
        element = value.type.element
        shape = f"i64 {value.type.lanes or 1}, i64 {BITS[element] // 8}, i64 {INFINITIES.get(element, 0)}"
        self.lines += [
            f"store {value}, ptr @buffer",
            f"call void @put_lanes(ptr {label}, ptr @buffer, {shape})",
        ]

    def step(self):
        operations = [self.arithmetic, self.shift_or_divide, self.function_of, self.convert, self.shuffle] * 2
        operations += [self.compare, self.select, self.bitcast, self.insert, self.extract, self.reduce]
        operations += [self.call, self.through_memory, self.branch]
        types = [value.type for value in self.values[-2:] if value.type.lanes] * 2
        type_ = self.choice([*types, Type(self.choice(ELEMENTS), self.choice(LANES))])
        if result := self.choice(operations)(self.operand(type_, may_be_constant=False)):
            self.values.append(result)
            self.unprinted[result] = None


def vector_program(seed, operations=12):
    """Each line that it prints begins with the name of a value."""
    program = Program(seed)
    while len(program.values) < operations:
        program.step()
    for value in program.unprinted:
        program.print(value)
    main = "\n  ".join(["define i32 @main() {\nentry:", *program.lines, "ret i32 0\n}\n"])
    return "\n".join([*program.top_level, "@buffer = global [256 x i8] zeroinitializer, align 256", main])
