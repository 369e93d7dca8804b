"""Random functions `void f(ptr in, ptr out)` that load operands, compute, and store each result."""

from dataclasses import dataclass

SLOT = 64
OPERANDS = 6
RESULTS = 8
# Bits in all, and in the exponent.
FLOATS = {
    "half": (16, 5),
    "bfloat": (16, 8),
    "float": (32, 8),
    "double": (64, 11),
    "x86_fp80": (80, 15),
    "fp128": (128, 15),
}
_SUFFIXES = {
    "half": "f16",
    "bfloat": "bf16",
    "float": "f32",
    "double": "f64",
    "x86_fp80": "f80",
    "fp128": "f128",
}
_FLAGS = {
    "add": "nuw nsw",
    "sub": "nuw nsw",
    "mul": "nuw nsw",
    "shl": "nuw nsw",
    "lshr": "exact",
    "ashr": "exact",
}
_FLAGS |= {
    "or": "disjoint",
    "udiv": "exact",
    "sdiv": "exact",
    "trunc": "nuw nsw",
    "zext": "nneg",
    "icmp": "samesign",
}
_FLAGS |= dict.fromkeys(["fadd", "fsub", "fmul", "fdiv", "fneg", "fcmp"], "nnan ninf nsz contract")


@dataclass(frozen=True)
class Kind:
    scalar: str
    lanes: int = 0  # 0 for a scalar

    def __str__(self):
        return f"<{self.lanes} x {self.scalar}>" if self.lanes else self.scalar

    @property
    def bits(self):
        return FLOATS[self.scalar][0] if self.scalar in FLOATS else int(self.scalar[1:])

    @property
    def suffix(self):
        return (f"v{self.lanes}" if self.lanes else "") + _SUFFIXES.get(self.scalar, self.scalar)

    def of(self, scalar):
        return Kind(scalar, self.lanes)

    def splat(self, number):
        return f"splat ({self.scalar} {number})" if self.lanes else str(number)


def _scalar_bits(rng, kind):
    width = kind.bits
    if kind.scalar not in FLOATS:
        near = rng.choice([0, 0, 1 << width - 1, 1 << rng.randrange(width), width, rng.getrandbits(width)])
        return near + rng.randint(-2, 2) & (1 << width) - 1
    top = (1 << FLOATS[kind.scalar][1]) - 1
    stored = width - 1 - FLOATS[kind.scalar][1]
    exponent = rng.choice(
        [0, 1, top, top - 1, rng.randrange(top), *(top // 2 + rng.randint(-3, 12) for _ in range(9))]
    )
    fraction = rng.choice(
        [0, 1, -1, rng.getrandbits(3) << stored - 4, *(rng.getrandbits(stored) for _ in range(3))]
    )
    fraction &= (1 << stored) - 1
    if kind.scalar == "x86_fp80":
        fraction = fraction & (1 << 63) - 1 | bool(exponent) << 63
    return rng.getrandbits(1) << width - 1 | exponent << stored | fraction


class RandomFunction:
    """`library` says whether its code may call routines of libgcc and libm."""

    def __init__(self, rng, name, integers, floats, library=True):
        self.rng, self.name, self.integers, self.floats, self.library = rng, name, integers, floats, library
        self.lines, self.values, self.results = [], [], []
        lanes = rng.choice([0, 0, 0, 2, 3, 4])
        pair = [Kind(rng.choice(integers), lanes), Kind(rng.choice(floats), lanes)]
        if lanes and (pair[0].bits % 8 or pair[0].bits > 128):
            pair[0] = Kind("i32", lanes)
        self.operands = [pair[index % 2] for index in range(OPERANDS)]
        for index, kind in enumerate(self.operands):
            address = self.emit(None, f"getelementptr i8, ptr %in, i32 {index * SLOT}")
            self.emit(kind, f"load {kind}, ptr {address}, align 16")
        while len(self.results) < RESULTS:
            kind = rng.choice(self.values)[0]
            makers = [self.float_operation if kind.scalar in FLOATS else self.integer_operation] * 4
            made = rng.choice([*makers, self.conversion, self.movement])(kind)
            if made:
                address = self.emit(None, f"getelementptr i8, ptr %out, i32 {len(self.results) * SLOT}")
                self.lines.append(f"store {self.values[-1][0]} {made}, ptr {address}, align 16")
                self.results.append(next(line for line in self.lines if line.startswith(f"{made} =")))

    def __str__(self):
        return (
            f"define void @{self.name}(ptr %in, ptr %out) noinline {{\n  "
            + "\n  ".join(self.lines)
            + "\n  ret void\n}\n"
        )

    def input(self, rng, order):
        slots = []
        for kind in self.operands:
            lanes = (
                _scalar_bits(rng, kind).to_bytes((kind.bits + 7) // 8, order) for _ in range(kind.lanes or 1)
            )
            slots.append(b"".join(lanes).ljust(SLOT, b"\0"))
        return b"".join(slots)

    def emit(self, kind, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        if kind:
            self.values.append((kind, name))
        return name

    def pick(self, kind):
        return self.rng.choice([name for each, name in self.values if each == kind])

    def word(self, words):
        return self.rng.choice(words.split())

    def flagged(self, opcode):
        return " ".join(
            [opcode, *(flag for flag in _FLAGS.get(opcode, "").split() if self.rng.random() < 0.15)]
        )

    def call(self, kind, name, overloads, *arguments, keep=True):
        callee = ".".join(["llvm", name, *(each.suffix for each in overloads)])
        return self.emit(kind if keep else None, f"call {kind} @{callee}({', '.join(arguments)})")

    def integer_operation(self, kind):
        rng, a, b, c = self.rng, self.pick(kind), self.pick(kind), self.pick(kind)
        x, y, z, truth = f"{kind} {a}", f"{kind} {b}", f"{kind} {c}", kind.of("i1")
        choice = rng.randrange(12)
        if choice < 3:
            return self.emit(kind, f"{self.flagged(self.word('add sub mul and or xor'))} {x}, {b}")
        if choice == 3:
            by = rng.choice([b, kind.splat(rng.randrange(kind.bits))])
            return self.emit(kind, f"{self.flagged(self.word('shl lshr ashr'))} {x}, {by}")
        if choice == 4 and kind.bits > 2 and kind in self.operands and (self.library or kind.bits <= 32):
            # An operand with bit 1 set and bit 0 clear is neither 0 nor -1.
            divisor = self.emit(
                None, f"or {kind} {self.values[self.operands.index(kind)][1]}, {kind.splat(2)}"
            )
            divisor = self.emit(None, f"and {kind} {divisor}, {kind.splat(-2)}")
            return self.emit(kind, f"{self.flagged(self.word('udiv sdiv urem srem'))} {x}, {divisor}")
        if choice == 5:
            predicate = self.word("eq ne ult ule ugt uge slt sle sgt sge")
            condition = self.emit(None, f"{self.flagged('icmp')} {predicate} {x}, {b}")
            return self.emit(kind, f"select {truth} {condition}, {y}, {z}")
        if choice == 6:
            return self.call(kind, self.word("ctlz cttz abs"), [kind], x, f"i1 {rng.randrange(2)}")
        if choice == 7:
            return self.call(
                kind, self.word("ctpop bitreverse" + " bswap" * (kind.bits % 16 == 0)), [kind], x
            )
        if choice == 8 and kind.bits > 1:
            names = "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat scmp ucmp"
            name = self.word(names)
            return self.call(kind, name, [kind] * (1 + name.endswith("cmp")), x, y)
        if choice == 9 and (self.library or kind.bits & kind.bits - 1 == 0):
            return self.call(kind, self.word("fshl fshr"), [kind], x, y, z)
        if choice == 10 and kind.bits <= 64:
            pair = f"{{ {kind}, {truth} }}"
            name = self.word("sadd uadd ssub usub smul umul") + ".with.overflow"
            both = self.call(pair, name, [kind], x, y, keep=False)
            value, flag = (self.emit(None, f"extractvalue {pair} {both}, {index}") for index in (0, 1))
            return self.emit(kind, f"select {truth} {flag}, {z}, {kind} {value}")
        if choice == 11 and 1 < kind.bits <= 32:
            name = self.word("smul umul" + " sdiv udiv" * (self.library and kind in self.operands))
            if name.endswith("div"):
                y = f"{kind} {kind.splat(rng.choice([3, 7, -5]) if kind.bits > 3 else 1)}"
            return self.call(kind, f"{name}.fix.sat", [kind], x, y, f"i32 {rng.randrange(kind.bits)}")
        return None

    def float_operation(self, kind):
        rng, a, b, c = self.rng, self.pick(kind), self.pick(kind), self.pick(kind)
        x, y, z, truth = f"{kind} {a}", f"{kind} {b}", f"{kind} {c}", kind.of("i1")
        choice = rng.randrange(11)
        if choice < 4:
            return self.emit(
                kind, f"{self.flagged(self.word('fadd fsub fmul fdiv' + ' frem' * self.library))} {x}, {b}"
            )
        if choice == 4:
            predicate = self.word("oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno")
            condition = self.emit(None, f"{self.flagged('fcmp')} {predicate} {x}, {b}")
            return self.emit(kind, f"select {truth} {condition}, {y}, {z}")
        if choice == 5:
            names = "fabs sqrt floor ceil trunc round rint nearbyint" + " roundeven" * self.library
            return self.call(kind, self.word(names), [kind], x)
        if choice == 6:
            names = "copysign minnum maxnum minimum maximum" + " minimumnum maximumnum" * self.library
            return self.call(kind, self.word(names), [kind], x, y)
        if choice == 7:
            return self.call(kind, self.word("fma fmuladd"), [kind], x, y, z)
        if choice == 8:
            return self.emit(kind, f"{self.flagged('fneg')} {x}")
        if choice == 9:
            condition = self.call(truth, "is.fpclass", [kind], x, f"i32 {rng.randrange(1024)}", keep=False)
            return self.emit(kind, f"select {truth} {condition}, {y}, {z}")
        if self.library and not kind.lanes:
            return self.call(kind, "ldexp", [kind, Kind("i32")], x, f"i32 {rng.randint(-160, 160)}")
        return None

    def conversion(self, kind):
        x, to = f"{kind} {self.pick(kind)}", kind.of(self.rng.choice([*self.integers, *self.floats]))
        from_float, to_float = kind.scalar in FLOATS, to.scalar in FLOATS
        if to.lanes and (to.bits % 8 or to.bits > 128):
            return None
        if kind.bits == to.bits:
            return self.emit(to, f"bitcast {x} to {to}")
        if from_float == to_float:
            opcode = "trunc" if to.bits < kind.bits else "ext" if to_float else self.word("zext sext")
            return self.emit(to, f"{'fp' + opcode if to_float else self.flagged(opcode)} {x} to {to}")
        if (to if from_float else kind).bits > (128 if self.library else 32):
            return None
        if from_float and self.rng.random() < 0.5:
            return self.call(to, self.word("fptosi.sat fptoui.sat"), [to, kind], x)
        return self.emit(to, f"{self.word('fptosi fptoui' if from_float else 'sitofp uitofp')} {x} to {to}")

    def movement(self, kind):
        rng, x = self.rng, f"{kind} {self.pick(kind)}"
        choice, scalar = rng.randrange(5), Kind(kind.scalar)
        if choice == 0:
            return self.emit(kind, f"freeze {x}")
        if not kind.lanes:
            if kind.bits not in (8, 16, 32):
                return None
            pair, wide = Kind(kind.scalar, 2), Kind(f"i{2 * kind.bits}")
            vector = self.emit(
                None, f"insertelement {pair} {self.word('undef poison')}, {x}, i32 {rng.randrange(2)}"
            )
            return self.emit(wide, f"bitcast {pair} {vector} to {wide}")
        if choice == 1:
            lanes = [rng.choice([*range(2 * kind.lanes), "poison"]) for _ in range(kind.lanes)]
            mask = f"<{kind.lanes} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
            return self.emit(
                kind, f"shufflevector {x}, {kind} {rng.choice([self.pick(kind), 'undef'])}, {mask}"
            )
        if choice == 2:
            return self.emit(scalar, f"extractelement {x}, i32 {rng.randrange(kind.lanes)}")
        if choice == 3 and kind.bits in (16, 32, 64):
            to = Kind(f"i{kind.bits // 2}", kind.lanes * 2)
            return self.emit(to, f"bitcast {x} to {to}") if to.lanes <= 4 else None
        if kind.scalar not in FLOATS:
            return self.call(
                scalar, "vector.reduce." + self.word("add mul and or xor smin smax umin umax"), [kind], x
            )
        name = self.word("fadd fmul fmin fmax fminimum fmaximum")
        start = [f"{scalar} {self.emit(None, f'extractelement {x}, i32 0')}"] * (name in ("fadd", "fmul"))
        return self.call(scalar, f"vector.reduce.{name}", [kind], *start, x)
