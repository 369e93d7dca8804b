"""Exceptions that really unwind, through the tables that the engine writes."""

import re
from pathlib import Path

import pytest

from engine_support.differential import compare
from engine_support.hosted import HostedToolchain
from engine_support.running import llc

PROGRAM = (Path(__file__).parent / "data/exceptions.cpp").read_text()
INVOKE = """
declare void @g()
declare i32 @{personality}(...)
define void @f() personality ptr @{personality} {{
  invoke void @g() to label %done unwind label %pad
pad:
  {pad}
done:
  ret void
}}
"""


@pytest.mark.parametrize(("level", "relocation"), [("-O0", "static"), ("-O2", "pic")])
def test_a_program_that_throws_prints_what_llc_prints(hosted, level, relocation):
    hosted = HostedToolchain(hosted.target, hosted.folder, hosted.cache, relocation)
    ir = hosted.ir_of(PROGRAM, level, "-std=c++14", "-g")
    printed = hosted.our_output(ir, flags=["-verify-dag"])
    compare(printed, hosted.llc_output(ir))
    assert "drop 2\nbase 2\ndrop 12\nother 5\n" in printed
    assert printed.endswith("unexpected\nreplaced by 8\nterminate\n")


def test_a_discarded_copy_of_a_function_takes_its_table_along(hosted):
    shared = """extern "C" int puts(const char *); void thrower();
    inline __attribute__((noinline)) void shared() { try { thrower(); } catch (int) { puts("caught"); } }
    """
    sources = [f"{shared} void thrower() {{ throw 1; }} void other() {{ shared(); }}"]
    sources.append(f"{shared} void other(); int main() {{ shared(); other(); }}")
    objects = [hosted.finish(hosted.select(hosted.ir_of(source, "-O1"))) for source in sources]
    assert hosted.run(*objects) == "caught\ncaught\n"


def test_the_mir_of_a_function_does_not_depend_on_its_neighbours():
    ir = INVOKE.format(personality="p", pad="%e = landingpad {ptr, i32} cleanup\nresume {ptr, i32} %e")
    neighbour = ir[ir.index("define") :].replace("@f(", "@earlier(")
    alone, second = (llc("aarch64", text).mir.partition("name: f\n")[2] for text in (ir, neighbour + ir))
    assert ".gcc_except_table" in alone
    assert alone == second


@pytest.mark.parametrize(
    ("personality", "pad", "what"),
    [
        ("__gxx_personality_sj0", "landingpad {ptr, i32} cleanup\nunreachable", "this kind of exception"),
        (
            "__CxxFrameHandler3",
            "%p = cleanuppad within none []\nunreachable",
            "exception handling with funclets",
        ),
    ],
)
def test_other_schemes_are_refused(personality, pad, what):
    assert f"Not implemented: {what}" in llc("x86_64", INVOKE.format(personality=personality, pad=pad)).errors


def test_debug_locations_reach_the_line_table(toolchain):
    source = "void put(long);\nlong f(long a, long b) {\n  put(a);\n  put(b);\n  return a * b;\n}\n"
    assembly = toolchain.finish(toolchain.select(toolchain.ir_of(source, "-O1", "-g")), "asm").decode()
    lines = [int(line) for line in re.findall(r"\.loc\s+\d+ (\d+)", assembly)]
    assert [line for line in dict.fromkeys(lines) if line] == [2, 3, 4, 5]
