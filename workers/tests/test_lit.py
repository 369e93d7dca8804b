"""From a lit test's directives to targets."""

import pytest

from iselwatch_services.errors import InputError
from iselwatch_services.llc_flags import LIST
from iselwatch_services.targets import DEFAULT_TRIPLE, Target, parse_target, target_of_line
from iselwatch_testing.llc_flags import CLOSED_TYPES, declared
from iselwatch_testing.programs import need
from iselwatch_workers.ir.lit import read_run_lines

X86 = f"-mtriple={DEFAULT_TRIPLE}"


def read(text, default=DEFAULT_TRIPLE):
    found = []
    for line in read_run_lines(text):
        try:
            found.append(line.obstacle or target_of_line(line.words, Target(default)).spec)
        except InputError as error:
            found.append(str(error))
    return found


@pytest.mark.parametrize(
    ("line", "spec"),
    [
        ("llc <%s", f"llc {X86}"),
        ("timeout 60 env -u A llc -O 0 %/s", f"llc {X86} -O0"),
        ("if true; then ! llc < %s; fi", f"not llc {X86}"),
        (
            "llc -mtriple riscv64 \\\n; RUN:  -mattr=f --mattr +d,-c < %s\\\n; RUN: | FileCheck %s",
            "llc -mtriple=riscv64 -mattr=+f,+d,-c",
        ),
        ("not llc %s -o %t.s 2>&1 | FileCheck %s", f"not llc {X86}"),
        ("not --crash llc -O=0 < %s > /dev/null 2> %t; FileCheck %s < %t", f"not --crash llc {X86} -O0"),
        ("llc -march=x86 -o - %s", "llc -mtriple=i386-unknown-linux-gnu"),
        (
            "llc -mtriple=mips-img-linux -march=mips64el -target-abi n32 < %s",
            "llc -mtriple=mips64el-img-linux -target-abi=n32",
        ),
        ("%llc_dwarf -dwarf-version 5 -filetype obj -o %t.o %s", f"llc {X86} -dwarf-version=5"),
        ("llc -fast-isel --code-model=large -O0 < %s", f"llc {X86} -O0 -code-model=large -fast-isel"),
        (
            "llc -stop-after greedy -print-after-all -debug-only=isel -pass-remarks-output=%t <%s",
            f"llc {X86}",
        ),
        ("llvm-as < %s | env A=b llc -verify-machineinstrs | not grep 'a | llc'", f"llc {X86}"),
        ("%if x86-registered-target && !ptxas %{ llc -O1 < %s %} %else %{ llc -O3 < %s %}", f"llc {X86} -O1"),
        ("llc < %s %if asserts %{ -O0 %} %else %{ %if system-linux %{ -O3 %} %}", f"llc {X86} -O3"),
        ("llc < %s\r\n; XFAIL: target={{.*}}-linux{{.*}}\r", f"xfail llc {X86}"),
        (
            "llc < %s\n; XFAIL: hexagon\n; REQUIRES: asserts, (a || shell)\n; END.\n; RUN: llc -O0 < %s",
            f"llc {X86}",
        ),
        (
            "\n; DEFINE: %{o} = -O1\n; DEFINE: %{c} = llc %{o} < %s\n; REDEFINE: %{o} = -O3\n; RUN: %{c}",
            f"llc {X86} -O3",
        ),
    ],
)
def test_a_line_becomes_a_target_that_can_be_typed(line, spec):
    assert read(f"; RUN: {line}\n") == [spec]
    assert parse_target(spec) == Target.of(spec) and parse_target(spec).spec == spec


def test_the_modules_triple_holds_unless_the_line_names_one():
    lines = "; RUN: llc < %s && llc -march=thumb < %s ; llc -mtriple=avr < %s\n; RUN: FileCheck %s < llc.txt"
    assert read(lines, "arm-none-eabi") == [
        f"llc -mtriple={each}" for each in ("arm-none-eabi", "thumb-none-eabi", "avr")
    ]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("sed s/iXLen/i32/ %s | llc", "comes from sed"),
        ("opt -O2 %s | llvm-dis | llc", "comes from opt"),
        ("split-file %s %t && llc %t/a.ll", "another command writes"),
        ("llc < %S/Inputs/a.ll", "another file"),
        ("llc -version", "does not read"),
        ("llc -run-pass=greedy %s", "part of the pipeline"),
        ("llc -stop-after=legalizer %s", "before selection"),
        ("llc -stop-before=x86-isel %s", "before selection"),
        ("llc -mcpu=native %s", "machine to machine"),
        ("llc '%s", "quote"),
        ("llc %s\n; REQUIRES: system-darwin", "REQUIRES: system-darwin"),
        ("llc %s\n; UNSUPPORTED: target={{x86.*}}", "UNSUPPORTED"),
        ("%if ptxas %{ llc %s %}", "%if"),
        ("llc %s @flags", "names a file"),
        ("llc %s other.ll", "names a file"),
        ("llc %s -mtriple=-load", "-mtriple"),
        ("llc %s '-mcpu=a -load=b'", "-mcpu"),
        ("llc %s '-fast-isel=1 -load=b'", "may name a file"),
        ("llc %s -basic-block-sections=list", "may name a file"),
        *(
            (f"llc %s {flag}", "not among the flags")
            for flag in (
                "-load=1",
                "--load-pass-plugin a.so",
                "-x86-lvi-load-opt-plugin=1",
                "-I.",
                "-view-isel-dags",
            )
        ),
    ],
)
def test_a_line_that_cannot_be_used_says_why(line, reason):
    [said] = read(f"; RUN: {line}\n")
    assert reason in said and not said.startswith("llc")


def test_a_typed_line_is_held_to_the_same_list():
    with pytest.raises(InputError, match="-load is not among"):
        parse_target("llc -mtriple=x86_64 -load=a.so")


def test_an_engines_own_flags_beat_a_lines():
    line = parse_target("llc -mtriple=aarch64 -O0 -global-isel=0 -fast-isel")
    assert line.under(["-O2", "--global-isel"]).options == ("-O0", "-fast-isel")
    assert "-O0" not in line.under(["-O3"]).options


@pytest.mark.parametrize("llc", ["llc-14", "llc-19", "llc-22"])
def test_no_listed_flag_takes_a_string(llc):
    listed = {name.rstrip("=") for name in LIST.read_text().split()}
    flags = declared(need(llc))
    assert len(listed & flags.keys()) > 500
    assert {kind for name in listed for kind, _ in flags.get(name, ())} <= CLOSED_TYPES


def test_a_call_through_another_program_is_counted():
    text = "; RUN: sh -c 'llc < %s'\n; RUN: valgrind llc < %s | grep llc\n"
    assert read(text) == ["it calls llc through sh", "it calls llc through valgrind"]


@pytest.mark.parametrize("piece", ["(", "!", "{{", "a || "])
def test_a_condition_without_end_does_not_hold(piece):
    [line] = read_run_lines(f"; REQUIRES: {piece * 50_000}\n; RUN: llc < %s\n")
    assert line.obstacle.startswith("REQUIRES: ")
