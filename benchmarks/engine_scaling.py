"""Shows that the built-in engine's time is linear in the size of a function.

    python benchmarks/engine_scaling.py riscv64

Selects functions of three shapes at two sizes, and prints the CPU time per instruction of the larger as a
ratio to that of the smaller: 1 is linear, and 8 would be quadratic.
"""

import argparse
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "engine/tests"))

from engine_support.running import FLAGS, llc

SMALL, LARGE = 500, 4000


def one_block(size):
    for n in range(size):
        yield f"%p{n} = getelementptr i16, ptr %p, i32 %v{n}\n%l{n} = load i16, ptr %p{n}"
        yield f"%x{n} = sext i16 %l{n} to i32\n%v{n + 1} = add i32 %v{n}, %x{n}\nstore i32 %v{n}, ptr %p"
    yield f"ret i32 %v{size}"


def many_blocks(size):
    yield "br label %b0"
    for n in range(size):
        yield f"b{n}:\n%v{n + 1} = xor i32 %v{n}, {n}\n%c{n} = icmp slt i32 %v{n + 1}, 7"
        yield f"br i1 %c{n}, label %out, label %b{n + 1}"
    yield f"b{size}:\nret i32 0\nout:\n%r = phi i32 " + ", ".join(f"[%v{n}, %b{n}]" for n in range(size))
    yield "ret i32 %r"


def one_switch(size):
    yield (
        "switch i32 %v0, label %out ["
        + " ".join(f"i32 {n * n // 40 + n}, label %b{n}" for n in range(size))
        + "]"
    )
    yield from (f"b{n}:\nstore i32 {n}, ptr %p\nbr label %out" for n in range(size))
    yield "out:\nret i32 0"


def seconds(target, shape, size):
    ir = "\n".join(["define i32 @f(i32 %v0, ptr %p) {", *shape(size), "}"])
    before = time.process_time()
    outcome = llc(target, ir)
    assert outcome.status == 0, outcome.errors
    return (time.process_time() - before) / size


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("target", choices=FLAGS)
    target = parser.parse_args().target
    for shape in (one_block, many_blocks, one_switch):
        seconds(target, shape, 10)
        print(
            f"{shape.__name__}: {seconds(target, shape, LARGE) / seconds(target, shape, SMALL):.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
