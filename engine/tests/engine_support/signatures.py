"""Calls with types that only IR can pass, as a caller and a callee that print what they receive."""

import random
import re

ARGUMENTS = 10  # enough to run out of registers
PRINT = "declare void @put_lanes(ptr, ptr, i64, i64, i64)"


def _print(type_, value):
    return [
        "store [16 x i64] zeroinitializer, ptr @output",
        f"store {type_} {value}, ptr @output",
        "call void @put_lanes(ptr @label, ptr @output, i64 16, i64 8, i64 0)",
    ]


def signature_program(parameters, convention="ccc", count=ARGUMENTS):
    """Each of `parameters` is a type with its attributes. A function takes many of it, and returns one."""
    data = "".join(f"\\{byte % 0x70 + 1:02X}" for byte in random.Random(1).randbytes(600))
    caller = [PRINT, f'@data = global [600 x i8] c"{data}", align 16']
    caller += ["@output = external global i8", "@label = external global i8"]
    callee = [PRINT, "@output = global [16 x i64] zeroinitializer, align 128", "@label = global i8 0"]
    for number, parameter in enumerate(parameters):
        byval = re.search(r"byval\((.*)\)", parameter)
        type_ = byval[1] if byval else re.sub(" signext| zeroext", "", parameter)
        passed = ", ".join(f"{parameter} %{'p' if byval else 'v'}{n}" for n in range(count))
        loads = [f"%v{n} = load {type_}, ptr %p{n}, align 1" for n in range(count)]
        callee += [
            f"define {convention} {type_} @f{number}(i32 %first, {passed}) {{",
            *(loads if byval else []),
        ]
        callee += [line for n in range(count) for line in _print(type_, f"%v{n}")]
        callee.append(f"ret {type_} %v1 }}")
        caller += [
            f"declare {convention} {type_} @f{number}(i32, {passed})",
            f"define void @call{number}() {{",
        ]
        caller += [f"%p{n} = getelementptr i8, ptr @data, i64 {16 * n}" for n in range(count)]
        caller += [
            *loads,
            f"%r = call {convention} {type_} @f{number}(i32 1, {passed})",
            *_print(type_, "%r"),
            "ret void }",
        ]
    calls = [f"call void @call{number}()" for number in range(len(parameters))]
    return "\n".join([*caller, "define i32 @main() {", *calls, "ret i32 0 }"]), "\n".join(callee)
