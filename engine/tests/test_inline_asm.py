"""Inline assembly, and asm goto."""

from pathlib import Path

import pytest

from engine_support.differential import compare
from engine_support.running import llc

PROGRAM = (Path(__file__).parent / "data/inline_asm.c").read_text()


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_program_prints_what_llc_prints(toolchain, level):
    ir = toolchain.ir_of(PROGRAM, level)
    printed = toolchain.our_output(ir, flags=["-verify-dag"])
    assert " ".join(printed.split()).startswith(f"10 17 29 40 10 10 7 3 1001 {2**64 - 10} 101 10 1002 100 ")
    compare(printed, toolchain.llc_output(ir))


@pytest.mark.parametrize("toolchain", ["x86_64"], indirect=True)
def test_intel_syntax_as_rustc_writes_it(toolchain):
    ir = r"""declare void @put(i64)
    define i32 @main() {
      %r = call {i64, i8} asm alignstack inteldialect "lea ${0:q}, [${2:q} + 5]\0Acmp ${0:q}, 12",
          "=&r,={@ccz},r,~{dirflag},~{fpsr},~{flags},~{memory}"(i64 7)
      %sum = extractvalue {i64, i8} %r, 0
      %flag = extractvalue {i64, i8} %r, 1
      %wide = zext i8 %flag to i64
      call void @put(i64 %sum)
      call void @put(i64 %wide)
      ret i32 0
    }"""
    assert toolchain.our_output(ir).split() == ["12", "1"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('void asm "", "I"(i64 5000)', "invalid operand for inline asm constraint 'I'"),
        ('void asm "", "i"(i64 %a)', "invalid operand for inline asm constraint 'i'"),
        ('i64 asm "", "={rax}"()', "couldn't allocate output register for constraint '{rax}'"),
        ('void asm "", "w"(<8 x i64> zeroinitializer)', "couldn't allocate input reg for constraint 'w'"),
    ],
)
def test_operands_that_cannot_be_placed_are_errors(call, message):
    outcome = llc("aarch64", f"define void @f(i64 %a) {{\ncall {call}\nret void\n}}")
    assert outcome == (1, "", f"LLVM ERROR: {message}\nIn function: f\n")


def test_a_target_without_constraints_takes_only_barriers():
    ir = 'define i32 @f(i32 %a) {{\n%r = call i32 asm "{}", "=r,0,~{{memory}}"(i32 %a)\nret i32 %r\n}}'
    assert "INLINEASM" in llc("dsp", ir.format("")).opcodes
    assert "Not implemented: inline asm that is not empty" in llc("dsp", ir.format("nop")).errors
