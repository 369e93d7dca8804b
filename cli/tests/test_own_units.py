"""`--target module` and `--run-lines`."""

from xml.etree import ElementTree

import pytest

from iselwatch_testing.engines import faulty_llc, plain_functions
from iselwatch_testing.programs import need

HALF = "define half @add(half %a) {\n  %r = fadd half %a, %a\n  ret half %r\n}\n"
BAD_ASM = 'define void @bad() {\n  call void asm "", "{nosuch}"(i32 1)\n  ret void\n}\n'
# The function's own CPU has no AVX, and by hand it beats -mcpu.
OWN_CPU = """define float @own(float %a) "target-cpu"="x86-64" {
  %r = fadd float %a, %a
  ret float %r
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    need("llc-22")
    (tmp_path / "c").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path / "c"


def test_each_module_runs_on_its_own_triple_and_a_replaced_one_is_told(iselwatch, folder):
    (folder / "none.ll").write_text(plain_functions("n"))
    assert "no module names a target triple" in iselwatch.error(
        "run", "c", "--engine=llc-22", "--target=module"
    )
    for name, triple in {"a": "aarch64", "b": "x86_64-pc-linux-gnu", "c": "z80-none-elf"}.items():
        (folder / f"{name}.ll").write_text(f'target triple = "{triple}"\n{plain_functions(name)}')
    summary = iselwatch.json(
        "run", "c", "--engine=llc-22", "--target=module", "--target=x86_64", "--no-finish"
    )
    assert [
        (r["function"], r["target"], r["message"] and r["message"].partition(";")[0])
        for r in iselwatch.results(2)
        if r["target"] != "x86_64"
    ] == [
        ("a", "aarch64-unknown-unknown", None),
        ("b", "x86_64-pc-linux-gnu", None),
        (
            "c",
            "z80-none-elf",
            "the engine cannot serve the target: it has no such target",
        ),
        ("n", "unknown", "the module names no target triple"),
    ]
    assert [warning for target in summary["targets"] for warning in target["warnings"]] == [
        "x86_64-linux-gnu replaces the triple of 2 modules: aarch64, z80-none-elf"
    ]


def test_run_lines_keep_their_flags_and_the_rest_is_counted(iselwatch, folder):
    (folder / "half.ll").write_text(f"""; RUN: llc -mtriple=riscv64 -mattr=+zfh,+nosuch < %s | FileCheck %s
; RUN: llc -mtriple=riscv64 -mattr=+zfh,+nosuch -filetype=obj -o %t %s
; RUN: llc -mtriple=riscv64 -load=./plugin.so < %s
{HALF}""")
    (folder / "own.ll").write_text(f"; RUN: llc -mcpu=haswell < %s\n{OWN_CPU}")
    (folder / "bad.ll").write_text(f"; RUN: not llc -O0 < %s\n{BAD_ASM}")
    (folder / "plain.ll").write_text(HALF)
    summary = iselwatch.json("run", "c", "--engine=llc-22", "--run-lines")
    lines = summary["about"]["run_lines"]
    assert [lines[key] for key in ("lines", "used", "units", "modules_left_out")] == [5, 4, 3, 1]
    assert [(each["count"], each["example"]) for each in lines["unused"]] == [(1, "half.ll:3")]
    bad, half, own = iselwatch.results(1)
    assert "FADD_H" in half["opcodes"] and half["target"] == "llc -mtriple=riscv64 -mattr=+zfh,+nosuch"
    assert "ADDSSrr" in own["opcodes"]
    assert (bad["outcome"], bad["expected"], summary["failures"][0]["expected"]) == ("diagnostic", True, 1)
    assert " -O0 " in bad["reproduce"] and "nosuch" in iselwatch.shell(bad["reproduce"]).stderr
    reduced = iselwatch.json(
        "reduce", "c/bad.ll", "--function=bad", "--engine=llc-22", "--target", bad["target"], "-o", "r.ll"
    )
    assert "diagnostic" in str(reduced)


def test_not_llc_is_expected_to_fail(iselwatch, folder, tmp_path):
    (folder / "t.ll").write_text(f"; RUN: not llc < %s\n{plain_functions('f')}")
    erring = faulty_llc(tmp_path / "erring", 'if selects f; then echo "error: no" >&2; exit 1; fi')
    crashing = faulty_llc(tmp_path / "crashing", "if selects f; then kill -SEGV $$; fi")
    for engine in ("llc-22", erring, crashing):
        iselwatch("run", "c", "--engine", engine, "--run-lines", "--no-finish")

    def compare(base, head, status):
        return iselwatch.json(
            "compare", "--base-run", base, "--head-run", head, "--junit=j.xml", status=status
        )

    assert [group["expected"] for group in compare(1, 2, 0)["new_failures"]] == [1]
    assert [group["expected"] for group in compare(1, 3, 1)["new_failures"]] == [0]
    assert [each["head"] for each in compare(2, 3, 1)["unmet_expectations"]] == ["crashes"]
    assert [each["head"] for each in compare(2, 1, 1)["unmet_expectations"]] == ["succeeds"]
    failed = [case.get("name") for case in ElementTree.parse("j.xml").iterfind(".//failure/..")]
    assert failed == ["verdict", "(expected to fail)"]


def test_the_reference_allows_what_a_lines_flags_allow(iselwatch, folder):
    need("qemu-aarch64")
    (folder / "t.ll").write_text("""; RUN: llc -mtriple=aarch64-linux-gnu -fp-contract=fast < %s
define double @f(double %a, double %b, double %c) {
  %m = fmul double %a, %b
  %r = fadd double %m, %c
  ret double %r
}
""")
    iselwatch("run", "c", "--engine=llc-22", "--run-lines", "--execute")
    [row] = iselwatch.results(1)
    assert "FMADDDrrr" in row["opcodes"] and row["execution"]["outcome"] == "agrees"


def test_a_module_that_was_built_for_a_shared_library_is_compiled_so(iselwatch, folder):
    text = 'target triple = "x86_64-linux-gnu"\n@v = thread_local global i32 0\n'
    text += "define ptr @f() {\n  ret ptr @v\n}\n"
    (folder / "plain.ll").write_text(text)
    (folder / "shared.ll").write_text(
        text + '!llvm.module.flags = !{!0}\n!0 = !{i32 8, !"PIC Level", i32 2}\n'
    )
    iselwatch("run", "c", "--engine=llc-22", "--target=module")
    assert [(row["target"], "__tls_get_addr" in row["finish"]["needs"]) for row in iselwatch.results(1)] == [
        ("x86_64-linux-gnu", False),
        ("x86_64-linux-gnu::::pic", True),
    ]
