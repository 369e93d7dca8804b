"""Intrinsics that the builder itself takes apart, so that evaluating the DAG cannot vouch for them."""

import pytest

from engine_support.toolchain import Toolchain
from iselwatch_testing.programs import need

V, HALF, MASK = "<4 x i32>", "<2 x i32>", "<4 x i1>"
# Each leaves its answer in %r. %a and %b are <1, 2, 3, 4> and <5, 6>, and @memory starts as 10, 20, 30, 40.
CASES = {
    f"%r = call {V} @llvm.vector.reverse({V} %a)": "4 3 2 1",
    f"%r = call {V} @llvm.vector.insert({V} %a, {HALF} %b, i64 2)": "1 2 5 6",
    f"%h = call {HALF} @llvm.vector.extract({V} %a, i64 2)\n"
    f"%r = call {V} @llvm.vector.interleave2({HALF} %h, {HALF} %b)": "3 5 4 6",
    f"%r = call {V} @llvm.stepvector()": "0 1 2 3",
    f"%r = call {V} @llvm.masked.load(ptr align 4 @memory, {MASK} %m, {V} %a)": "10 2 30 4",
    f"%r = call {V} @llvm.masked.gather(<4 x ptr> align 4 %p, {MASK} %m, {V} %a)": "10 2 10 4",
    f"call void @llvm.masked.store({V} %a, ptr align 4 @memory, {MASK} %m)\n"
    f"%r = load {V}, ptr @memory": "1 20 3 40",
    f"call void @llvm.masked.scatter({V} %a, <4 x ptr> align 4 %p, {MASK} %m)\n"
    f"%r = load {V}, ptr @memory": "3 20 3 40",
}
PARAMETERS = {
    f"{V} %a": f"{V} <i32 1, i32 2, i32 3, i32 4>",
    f"{HALF} %b": f"{HALF} <i32 5, i32 6>",
    f"{MASK} %m": f"{MASK} <i1 1, i1 0, i1 1, i1 0>",
    "<4 x ptr> %p": "<4 x ptr> <ptr @memory, ptr null, ptr @memory, ptr null>",
}
SHOW = (
    'int printf(const char *, ...); void show(int *v) { printf("%d %d %d %d\\n", v[0], v[1], v[2], v[3]); }'
)


@pytest.mark.parametrize("target", ["riscv64", "x86_64"])
def test_they_compute_what_the_language_reference_says(target, tmp_path):
    toolchain = Toolchain(target, tmp_path)
    for program in toolchain.programs():
        need(program)
    lines = [
        f"@memory = global {V} <i32 10, i32 20, i32 30, i32 40>",
        f"@out = global {V} undef",
        "declare void @show(ptr)",
    ]
    for n, body in enumerate(CASES):
        lines += [f"define void @f{n}({', '.join(PARAMETERS)}) {{", body, f"store {V} %r, ptr @out"]
        lines += ["call void @show(ptr @out)", "ret void", "}"]
    calls = [f"call void @f{n}({', '.join(PARAMETERS.values())})" for n in range(len(CASES))]
    ir = "\n".join([*lines, "define i32 @main() {", *calls, "ret i32 0", "}"])
    assert toolchain.our_output(ir, toolchain.object_of(SHOW)).splitlines() == list(CASES.values())
