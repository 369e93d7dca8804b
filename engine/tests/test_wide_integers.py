"""Integers beyond the run-time library's 128 bits, run under qemu and compared with Python's arithmetic."""

import random
import struct

import pytest

from engine_support.toolchain import Toolchain
from iselwatch_engine.dag import floats
from iselwatch_engine.dag.types import f32, f64, signed
from iselwatch_testing.programs import need

BITS = 200
WIDE = f"i{BITS}"
CHECK = """
int printf(const char *, ...);
#define FROM_128(type, name) type name(unsigned __int128 a) { \\
  type scale = 1; for (; a >> 64; scale *= 2) a = a >> 1 | (a & 1); return (unsigned long)a * scale; }
FROM_128(float, __floatuntisf) FROM_128(double, __floatuntidf)
void check(int line, _Bool same) { printf("%d%s\\n", line, same ? "" : " differs"); }
"""


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def cases():
    """Each is an instruction on %a and %b, their types and values, the type of the result, and its bits."""
    generator = random.Random(1)
    for size_a, size_b in [(200, 200), (200, 70), (199, 1), (129, 128), (60, 190), (140, 20), (127, 9)]:
        a, b = (
            generator.getrandbits(size_a) | 1 << size_a - 1,
            generator.getrandbits(size_b) | 1 << size_b - 1,
        )
        x, y = signed(a, BITS), signed(b, BITS)
        answers = {
            "udiv": a // b,
            "urem": a % b,
            "sdiv": quotient(x, y),
            "srem": x - quotient(x, y) * y,
            "mul": a * b,
        }
        yield from ((f"{op} {WIDE} %a, %b", WIDE, a, b, WIDE, value) for op, value in answers.items())
        for op, value in (("uitofp", a), ("sitofp", x)):
            for name, vt in (("float", f32), ("double", f64)):
                yield f"{op} {WIDE} %a to {name}", WIDE, a, a, name, floats.to_bits(value, vt)
    for number in (0.0, 0.9, -1.5, 3e9, -1e40, 7e58):
        text = f"0x{struct.unpack('<Q', struct.pack('<d', number))[0]:016X}"
        yield f"fptosi double %a to {WIDE}", "double", text, text, WIDE, int(number)


@pytest.mark.parametrize("target", ["riscv64", "aarch64"])
def test_division_and_conversions(target, tmp_path):
    toolchain = Toolchain(target, tmp_path)
    for program in toolchain.programs():
        need(program)
    functions, calls = {}, []
    for line, (instruction, operand, a, b, result, expected) in enumerate(cases()):
        bits = {"float": "i32", "double": "i64"}.get(result, result)
        body = f"%r = {instruction}\n%bits = bitcast {result} %r to {bits}\nret {bits} %bits"
        name = f'@"{instruction}"'
        functions[name] = f"define {bits} {name}({operand} %a, {operand} %b) {{\n{body}\n}}"
        calls += [
            f"%r{line} = call {bits} {name}({operand} {a}, {operand} {b})",
            f"%same{line} = icmp eq {bits} %r{line}, {expected % (1 << BITS)}",
            f"call void @check(i32 signext {line}, i1 zeroext %same{line})",
        ]
    ir = "\n".join(
        [*functions.values(), "declare void @check(i32, i1)", "define i32 @main() {", *calls, "ret i32 0\n}"]
    )
    output = toolchain.our_output(ir, toolchain.object_of(CHECK), flags=["-verify-dag"])
    assert output.splitlines() == [str(line) for line in range(len(calls) // 3)]
