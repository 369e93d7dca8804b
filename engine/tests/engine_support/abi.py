"""Random C signatures: a caller and a callee, in separate files, that print all that crosses between them."""

import random
from typing import NamedTuple

INTEGERS = [
    "_Bool",
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "__int128",
]
FLOATS = ["float", "double"]
WIDE_SCALARS = {"__int128", "long double"}
# These are not changed by the default argument promotions.
VARIADIC = ["int", "unsigned", "long", "double"]
VECTORS = {
    "v4i": ("int", 4),
    "v2d": ("double", 2),
    "v2f": ("float", 2),
    "v8c": ("signed char", 8),
    "v8i": ("int", 8),
}
WIDE_VECTORS = {"v4i", "v2d", "v8i"}

PROLOGUE = """#include <stdarg.h>
// The rest of an x87 number is padding.
#define LONG_DOUBLE_BYTES (__LDBL_MANT_DIG__ == 64 ? 10 : sizeof(long double))
void put(unsigned long);
static inline void put_bytes(const void *from, int size) {
  for (const unsigned char *byte = from; size--; byte++) put(*byte);
}
"""


class CType(NamedTuple):
    name: str
    leaves: list  # of (how to reach it, its scalar type)

    @property
    def is_aligned_to_16(self):
        return self.name in WIDE_VECTORS or any(name in WIDE_SCALARS for _, name in self.leaves)


def scalar(name):
    return CType(name, [("", name)])


class Generator:
    def __init__(self, seed, target):
        self.random = random.Random(seed)
        self.declarations = [PROLOGUE]
        self.scalars = INTEGERS + FLOATS * 3 + ["long double"]
        # On MIPS, clang counts an __int128 as aligned to 16 bytes, but does not pad it. Its own va_arg then
        # looks in the wrong place for that one, and for any later argument that is so aligned.
        self.misplaces_int128 = target == "mips64el"
        self.variadic = VARIADIC + ["__int128"] * (not self.misplaces_int128)
        self.vectors = []
        for name, (element, lanes) in VECTORS.items():
            size = f"{lanes} * sizeof({element})"
            self.declarations.append(f"typedef {element} {name} __attribute__((vector_size({size})));")
            self.vectors.append(CType(name, [(f"[{lane}]", element) for lane in range(lanes)]))

    def struct(self):
        choice = self.random.choice
        # Structs of one floating-point type, and small mixed ones, have rules of their own.
        pool = choice([[choice(FLOATS)], ["int", "float", "double", "long"], self.scalars])
        fields, leaves = [], []
        for index in range(choice([1, 2, 2, 2, 3, 4, 5, 9])):
            name, length = choice(pool), choice([0, 0, 0, 0, 0, 2, 3])
            fields.append(f"{name} m{index}{f'[{length}]' if length else ''};")
            leaves += [(f".m{index}[{n}]", name) for n in range(length)] or [(f".m{index}", name)]
        name = f"struct s{len(self.declarations)}"
        self.declarations.append(f"{name} {{ {' '.join(fields)} }};")
        return CType(name, leaves)

    def type(self, scalars):
        roll = self.random.random()
        if roll < 0.1:
            return self.random.choice(self.vectors)
        return self.struct() if roll < 0.35 else scalar(self.random.choice(scalars))

    def define(self, variable, ctype):
        lines = [f"{ctype.name} {variable};"]
        for path, name in ctype.leaves:
            value = f"{self.random.getrandbits(64)}UL"
            if name in (*FLOATS, "long double"):
                value = repr(self.random.uniform(-1000, 1000))
            elif name == "__int128":
                value = f"(unsigned __int128){value} << 64 | {self.random.getrandbits(64)}UL"
            elif name == "_Bool":
                value = self.random.choice("01")
            lines.append(f"{variable}{path} = {value};")
        return lines

    def function(self, name):
        """The callee's definition, and the caller's."""
        count = self.random.choice([1, 3, 6, 9, 12, 20])
        scalars = self.random.choice([self.scalars, self.scalars, INTEGERS, FLOATS])
        named = [self.type(scalars) for _ in range(count)]
        extra = [self.type(self.variadic) for _ in range(self.random.choice([0, 0, 3, 12]))]
        if self.misplaces_int128 and scalar("__int128") in named:
            extra = [ctype for ctype in extra if not ctype.is_aligned_to_16]
        named += [scalar("int")] * bool(extra)
        result = self.type(self.scalars)
        parameters = [f"{ctype.name} a{index}" for index, ctype in enumerate(named)] + ["..."] * bool(extra)
        signature = f"{result.name} {name}({', '.join(parameters)})"
        self.declarations.append(f"{signature};")

        callee, caller = [], []
        if extra:
            callee.append(f"va_list list, copy; va_start(list, a{len(named) - 1}); va_copy(copy, list);")
        for index, ctype in enumerate(named + extra):
            if index >= len(named):
                callee.append(f"{ctype.name} a{index} = va_arg(copy, {ctype.name});")
            callee += printed(f"a{index}", ctype)
            caller += self.define(f"a{index}", ctype)
        callee += [*self.define("r", result), "return r;"]
        target = self.random.choice([name, name, f"({{ __auto_type volatile f = {name}; f; }})"])
        caller.append(f"{result.name} r = {target}({', '.join(f'a{i}' for i in range(len(named + extra)))});")
        return body(signature, callee), body(f"void call_{name}(void)", caller + printed("r", result))


def printed(variable, ctype):
    """Narrow integers are widened, which shows whether the other side extended them as it must."""
    lines = []
    for path, name in ctype.leaves:
        if name in INTEGERS:
            lines += [f"put({variable}{path});", *[f"put({variable}{path} >> 64);"] * (name == "__int128")]
        else:
            size = "LONG_DOUBLE_BYTES" if name == "long double" else "sizeof copy"
            lines.append(f"{{ {name} copy = {variable}{path}; put_bytes(&copy, {size}); }}")
    return lines


def body(signature, lines):
    return f"{signature} {{\n  " + "\n  ".join(lines) + "\n}"


def abi_program(seed, target, functions=6):
    """The caller's file and the callee's."""
    generator = Generator(seed, target)
    callees, callers = zip(*(generator.function(f"f{index}") for index in range(functions)), strict=True)
    main = body("int main(void)", [f"call_f{index}();" for index in range(functions)])
    return "\n".join([*generator.declarations, *callers, main]), "\n".join(
        [*generator.declarations, *callees]
    )
