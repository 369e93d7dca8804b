"""Set the reference against LLVM 22: what its compiled code and its folder give must be allowed."""

import random
import re
import subprocess
from dataclasses import dataclass, field

from iselwatch_testing.programs import need
from iselwatch_testing.reference import BIG, LITTLE, NARROW, load
from iselwatch_testing.reference_programs import FLOATS, OPERANDS, RESULTS, SLOT, RandomFunction
from iselwatch_workers.checks.execute.reference import Ending, Region, World

IN, OUT = 0x10000, 0x20000
OUT_SIZE = RESULTS * SLOT
_UNFOLDED, _NO_EVIDENCE = 0x5EED_0BAD_F01D_CAFE, object()
_WIDE = ["i1", "i7", "i8", "i16", "i24", "i32", "i33", "i64", "i128"]


@dataclass(frozen=True)
class Platform:
    triple: str
    emulator: str
    layout: str
    integers: list
    floats: list
    flags: tuple = ()
    system_call: tuple = ()  # a word and the registers of `svc`, where there is no C library
    write_and_exit: tuple = ()
    faulty: tuple = ()  # what llc-22 is known to get wrong here


PLATFORMS = {
    "x86_64": Platform(
        "x86_64-linux-gnu", "qemu-x86_64", LITTLE, _WIDE, ["half", "float", "double", "x86_fp80"]
    ),
    "aarch64": Platform(
        "aarch64-linux-gnu",
        "qemu-aarch64",
        LITTLE,
        _WIDE,
        ["half", "float", "double", "fp128"],
        faulty=("llvm.copysign.f16",),
    ),
    "riscv64": Platform(
        "riscv64-linux-gnu",
        "qemu-riscv64",
        LITTLE,
        _WIDE,
        ["float", "double", "fp128"],
        ("-mattr=+m,+a,+f,+d,+c", "-target-abi=lp64d"),
    ),
    "aarch64_be": Platform(
        "aarch64_be-linux-gnu",
        "qemu-aarch64_be",
        BIG,
        _WIDE[:-1],
        ["float", "double"],
        system_call=("i64", "={x0},{x8},0,{x1},{x2},~{memory}"),
        write_and_exit=(64, 93),
    ),
    "armv8": Platform(
        "armv8a-linux-gnueabihf",
        "qemu-arm",
        NARROW,
        _WIDE[:-1],
        ["float", "double"],
        system_call=("i32", "={r0},{r7},0,{r1},{r2},~{memory}"),
        write_and_exit=(4, 1),
        faulty=("llvm.fptoui.sat", "llvm.minimum.f32", "llvm.maximum.f32"),
    ),
}


@dataclass
class Tally:
    results: int = 0
    exact: int = 0  # of those, how many the reference knew to the last bit
    unfinished: int = 0  # runs that did not return
    refused: list = field(default_factory=list)

    def judge(self, function, given, outcome, accepts):
        """`accepts` gets a slot's offset and what is allowed there. It gives what it saw, if wrong."""
        if outcome.ending is not Ending.RETURNED:
            self.unfinished += 1
            return
        for index, line in enumerate(function.results):
            allowed = outcome.memory.read(OUT + index * SLOT, SLOT)
            seen = accepts(index * SLOT, allowed)
            if seen is _NO_EVIDENCE:
                continue
            self.results += 1
            self.exact += not any(allowed.open)
            if seen:
                shown = [given[at : at + SLOT].hex().rstrip("0") for at in range(0, len(given), SLOT)]
                self.refused.append(
                    f"{line}\n  allowed {allowed}\n  seen    {seen}\n  inputs {shown}\n{function}"
                )
                return


def _run(program, name, given):
    return program.run(name, [IN, OUT], World([Region(IN, given), Region(OUT, bytes(OUT_SIZE))]))


def _constant(name, data):
    return (
        f'@{name} = constant [{len(data)} x i8] c"'
        + "".join(f"\\{byte:02X}" for byte in data)
        + '", align 16\n'
    )


def _driver(platform, cases):
    size, text = len(cases) * OUT_SIZE, ""
    text += _constant("inputs", b"".join(given for _, given in cases))
    text += f"@outputs = global [{size} x i8] zeroinitializer, align 16\n"
    text += (
        f"@table = constant [{len(cases)} x ptr] [{', '.join(f'ptr @{each.name}' for each, _ in cases)}]\n"
    )
    if platform.system_call:
        word, registers = platform.system_call
        write, leave = (
            f'{word} asm sideeffect "svc 0", "{registers}"'
            f"({word} {number}, {word} {first}, ptr @outputs, {word} {size})"
            for number, first in zip(platform.write_and_exit, (1, 0), strict=True)
        )
        entry, end = "_start", f"call {write}\n  call {leave}"
    else:
        text += "declare i64 @write(i32, ptr, i64)\n"
        entry, end = "main", f"call i64 @write(i32 1, ptr @outputs, i64 {size})"
    return f"""{text}
define i32 @{entry}() {{
start:
  br label %loop
loop:
  %i = phi i32 [0, %start], [%next, %loop]
  %slot = getelementptr ptr, ptr @table, i32 %i
  %function = load ptr, ptr %slot
  %in = getelementptr [{OPERANDS * SLOT} x i8], ptr @inputs, i32 %i
  %out = getelementptr [{OUT_SIZE} x i8], ptr @outputs, i32 %i
  call void %function(ptr %in, ptr %out)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, {len(cases)}
  br i1 %more, label %loop, label %done
done:
  {end}
  ret i32 0
}}
"""


def _tool(program, *arguments, given=None):
    done = subprocess.run(
        [need(program), *map(str, arguments)], input=given, capture_output=True, timeout=120
    )
    if done.returncode:
        raise RuntimeError(f"{program} failed: {done.stderr.decode()}")
    return done.stdout


def _compile(platform, cases, code):
    """Gives the cases whose functions llc does not crash on."""
    while True:
        text = "".join(map(str, {each.name: each for each, _ in cases}.values())) + _driver(platform, cases)
        flags = [f"-mtriple={platform.triple}", *platform.flags, "-filetype=obj", "--disable-symbolication"]
        try:
            _tool("llc-22", *flags, "-o", code, given=text.encode())
        except RuntimeError as error:
            blamed = re.search(r"on function '@(f\d+)'", str(error))
            if not blamed:
                raise
            cases = [case for case in cases if case[0].name != blamed[1]]
        else:
            return cases


def against_code(platform, seed, count, inputs, folder, tally):
    rng, order = random.Random(seed), "big" if platform.layout is BIG else "little"
    functions = [
        RandomFunction(rng, f"f{index}", platform.integers, platform.floats, not platform.system_call)
        for index in range(count)
    ]
    functions = [each for each in functions if not any(name in str(each) for name in platform.faulty)]
    cases = [(function, function.input(rng, order)) for function in functions for _ in range(inputs)]
    text, code, binary = "".join(map(str, functions)), folder / "trial.o", folder / "trial"
    cases = _compile(platform, cases, code)
    if platform.system_call:
        _tool("ld.lld-19", code, "-o", binary)
    else:
        _tool("clang-19", f"--target={platform.triple}", "-fuse-ld=lld", "-static", code, "-lm", "-o", binary)
    output, program = _tool(platform.emulator, binary), load(text, platform.layout, platform.triple)
    for number, (function, given) in enumerate(cases):

        def accepts(at, allowed, start=number * OUT_SIZE):
            seen = output[start + at : start + at + SLOT]
            return None if allowed.allows(seen) else seen.hex(" ")

        tally.judge(function, given, _run(program, function.name, given), accepts)


def against_folder(layout, seed, count, inputs, tally):
    """The folder also shows where LLVM sees poison: the reference must leave those bits open."""
    rng, order = random.Random(seed), "big" if layout is BIG else "little"
    functions = [RandomFunction(rng, f"f{index}", [*_WIDE, "i200"], list(FLOATS)) for index in range(count)]
    cases = [(function, function.input(rng, order)) for function in functions for _ in range(inputs)]
    text = f'target datalayout = "{layout}"\n'
    for number, (function, given) in enumerate(cases):
        text += _constant(f"in{number}", given)
        body = str(function).partition("{")[2].replace("ptr %in,", f"ptr @in{number},")
        text += f"define void @case{number}(ptr %in, ptr %out) {{{body}"
    folded = _tool("opt-22", "-S", "-passes=instsimplify", given=text.encode()).decode()
    # A result that was not folded is no evidence: its slot gets a mark.
    folded = re.sub(r"(?m)^  store [^%\n]* %v\d+, ptr ", f"  store i64 {_UNFOLDED}, ptr ", folded)
    program, witness = load("".join(map(str, functions)), layout), load(folded, layout)
    for number, (function, given) in enumerate(cases):
        memory = _run(witness, f"case{number}", given).memory

        def accepts(at, allowed, memory=memory):
            seen = memory.read(OUT + at, SLOT)
            if seen.data.startswith(_UNFOLDED.to_bytes(8, order)):
                return _NO_EVIDENCE
            if int.from_bytes(seen.open) & ~int.from_bytes(allowed.open) or not allowed.allows(seen.data):
                return str(seen)
            return None

        tally.judge(function, given, _run(program, function.name, given), accepts)
