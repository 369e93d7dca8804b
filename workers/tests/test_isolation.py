"""A failure costs only its own function, and leaves the results of its neighbours as they were."""

import subprocess

import pytest

from iselwatch_testing.engines import calls, faulty_llc, plain_functions
from iselwatch_testing.shards import CASES, select

NAMES = [f"f{index}" for index in range(12)]


def only(name, outcome):
    return {**dict.fromkeys(NAMES, "ok"), name: outcome}


@pytest.mark.parametrize(
    ("fault", "outcome", "message"),
    [
        ("kill -SEGV $$", "crash", "signal 11 (SIGSEGV)"),
        ("echo 'LLVM ERROR: no reason' >&2; exit 1", "crash", "LLVM ERROR: no reason"),
        ("echo 'error: disliked' >&2", "diagnostic", "error: disliked"),
        ("exit 0", "crash", "the engine reported no error, but printed no MIR for the function"),
        (
            r"printf '\n---\nname: f7\nbody: |\n...\n'; exit 0",
            "crash",
            "the engine reported no error, but printed no MIR for the function",
        ),
        ("exec yes 'error: again' >&2", "out-of-memory", "the engine passed the limit on its output"),
        ("exec yes", "out-of-memory", "the engine passed the limit on its output"),
    ],
)
def test_a_fault_that_names_no_function(tmp_path, monkeypatch, fault, outcome, message):
    monkeypatch.setattr("iselwatch_workers.engines.driver._OUTPUT_LIMIT", 1 << 20)
    found = select(plain_functions(NAMES), faulty_llc(tmp_path / "llc", f"if selects f7; then {fault}; fi"))
    assert found.outcomes == only("f7", outcome)
    assert (found["f7"].message, found["f7"].flaky) == (message, False)


@pytest.mark.parametrize("spec", ["llc-19", "bundled"])
def test_a_hang_costs_one_function(spec):
    text = plain_functions("a") + (CASES / "failures/huge-multiply.ll").read_text() + plain_functions("z")
    assert select(text, spec, timeout=1.5).outcomes == {"a": "ok", "huge_multiply": "timeout", "z": "ok"}


def test_a_function_past_the_memory_limit():
    text = plain_functions("a") + (CASES / "failures/huge-multiply.ll").read_text()
    assert select(text, "llc-19", timeout=120, memory_mib=330).outcomes == {
        "a": "ok",
        "huge_multiply": "out-of-memory",
    }


def test_a_slow_shard_is_no_timeout(tmp_path):
    slow_unless_watched = 'case "$*" in *Executions*) ;; *) spin 60;; esac'
    found = select(plain_functions(NAMES), faulty_llc(tmp_path / "llc", slow_unless_watched), timeout=1.5)
    assert set(found.outcomes.values()) == {"ok"}


def test_a_failure_that_does_not_repeat_is_flaky(tmp_path):
    once = """if mkdir "$0.failed" 2>/dev/null; then
        printf 'LLVM ERROR: once\\nIn function: f3\\n' >&2; exit 1; fi"""
    found = select(plain_functions(NAMES), faulty_llc(tmp_path / "llc", once))
    assert found.outcomes == only("f3", "crash")
    assert found["f3"].flaky


def test_a_failure_that_needs_a_neighbour_keeps_it_in_the_case(tmp_path):
    pair = (
        """if selects f3 && selects f5; then printf 'LLVM ERROR: both\\nIn function: f5\\n' >&2; exit 1; fi"""
    )
    found = select(plain_functions(NAMES), faulty_llc(tmp_path / "llc", pair))
    assert found.outcomes == only("f5", "crash")
    assert not found["f5"].flaky
    assert b"@f3(" in found["f5"].case


@pytest.mark.parametrize(
    ("condition", "culprit", "flaky"),
    [
        ("selects f3 && selects f8", "f8", False),
        ("selects f0 && selects f11", "f11", False),
        ('grep -q "^; whole" "$input"', "f0", False),
        ('mkdir "$0.failed" 2>/dev/null', "f0", True),
    ],
)
@pytest.mark.parametrize("fault", ["kill -SEGV $$", "exit 0"])
def test_a_nameless_fault_that_no_function_has_alone(tmp_path, condition, culprit, flaky, fault):
    llc = faulty_llc(tmp_path / "llc", f"if {condition}; then {fault}; fi")
    found = select("; whole\n" + plain_functions(NAMES), llc)
    assert (found.outcomes, found[culprit].flaky, found.warnings) == (only(culprit, "crash"), flaky, ())
    (tmp_path / "case.ll").write_bytes(found[culprit].case)
    again = subprocess.run([llc, tmp_path / "case.ll", "-o", "-"], capture_output=True)
    assert bool(again.stdout) == flaky


def test_an_ordinary_failure_does_not_hide_one_among_neighbours(tmp_path):
    llc = faulty_llc(tmp_path / "llc", "if selects f3 && selects f8; then kill -SEGV $$; fi")
    found = select(NEIGHBOURS.format(constraint="q") + plain_functions(NAMES), llc, "aarch64")
    assert found.outcomes == {**only("f8", "crash"), "neighbour": "diagnostic", "caller": "ok"}


def test_many_failures_do_not_cost_a_rerun_each(tmp_path):
    bad = "define i32 @bad{0}(i32 %a) {{\n"
    bad += "  %r = call i32 @llvm.x86.sse42.crc32.32.32(i32 %a, i32 {0})\n  ret i32 %r\n}}\n"
    text = "declare i32 @llvm.x86.sse42.crc32.32.32(i32, i32)\n" + "".join(
        bad.format(index) + plain_functions(f"good{index}_{n}" for n in range(9)) for index in range(30)
    )
    llc = faulty_llc(tmp_path / "llc", "")
    found = select(text, llc, "aarch64")
    assert sum(outcome == "cannot-select" for outcome in found.outcomes.values()) == 30
    assert len({failure.signature.key for name, failure in found.items() if name.startswith("bad")}) == 1
    assert sum(calls(llc)) < 6 * len(text)


NEIGHBOURS = """
@a = internal global i32 0
@b = internal global i32 0
@c = internal global i32 0
define internal i32 @neighbour(i32 %x) {{
  store i32 %x, ptr @a
  store i32 %x, ptr @b
  %r = call i32 asm "", "={constraint}"()
  ret i32 %r
}}
define i32 @caller(i32 %x) {{
  store i32 %x, ptr @b
  store i32 %x, ptr @c
  %r = call i32 @neighbour(i32 %x)
  ret i32 %r
}}
"""


@pytest.mark.parametrize("target", ["riscv64", "mips64el-linux-gnuabi64:mips64r5:::pic"])
def test_neighbours_keep_their_code(target):
    """GlobalMerge sees which globals the failed function uses; MIPS PIC calls depend on its linkage."""
    sound, broken = (
        select(NEIGHBOURS.format(constraint=constraint), "llc-22", target) for constraint in "rq"
    )
    assert broken.outcomes == {"neighbour": "diagnostic", "caller": "ok"}
    assert broken["caller"].listing.canonical == sound["caller"].listing.canonical


def test_a_function_whose_arguments_cannot_be_lowered():
    found = select((CASES / "failures/mixed.ll").read_bytes(), "llc-19 -global-isel", "aarch64")
    assert [name for name, outcome in found.outcomes.items() if outcome != "ok"] == [
        "bad_intrinsic",
        "bad_scalable",
    ]


def test_the_case_holds_the_function_alone_and_fails_alone():
    failure = select((CASES / "failures/asm-constraint.ll").read_bytes(), "llc-22", "aarch64")["asm_q"]
    assert failure.case.count(b"define ") == 1
    again = subprocess.run(
        ["llc-22", "-mtriple=aarch64", "-o", "/dev/null"], input=failure.case, capture_output=True
    )
    assert failure.message in again.stderr.decode()
    assert failure.stderr.strip() == failure.message


def test_a_skipped_function_that_fails_namelessly_is_not_blamed_on_the_one_left():
    text = "define tailcc void @foreign() {\n  ret void\n}\n" + plain_functions("f")
    assert select(text, "llc-22", "riscv64").outcomes == {"foreign": "crash", "f": "ok"}


def test_a_body_that_the_verifier_needs_is_kept():
    text = """
declare void @llvm.localescape(...)
declare ptr @llvm.localrecover(ptr, ptr, i32)
define void @parent() {
  %slot = alloca i32
  call void (...) @llvm.localescape(ptr %slot)
  %r = call i32 asm "", "=q"()
  ret void
}
define ptr @handler(ptr %frame) {
  %slot = call ptr @llvm.localrecover(ptr @parent, ptr %frame, i32 0)
  ret ptr %slot
}
"""
    assert select(text, "llc-22", "aarch64").outcomes == {"parent": "diagnostic", "handler": "ok"}


def test_after_diagnostics_alone_the_others_are_not_selected_again(tmp_path):
    llc = faulty_llc(tmp_path / "llc", "")
    text = NEIGHBOURS.format(constraint="q") + plain_functions(f"f{index}" for index in range(50))
    assert list(select(text, llc, "aarch64").outcomes.values()).count("ok") == 51
    assert sum(calls(llc)) < 1.5 * len(text)


def test_a_diagnostic_that_the_first_suspects_do_not_explain_is_still_found(tmp_path):
    llc = faulty_llc(tmp_path / "llc", "if selects f7; then echo 'error: disliked' >&2; fi")
    found = select(NEIGHBOURS.format(constraint="q") + plain_functions(NAMES), llc, "aarch64")
    assert found.outcomes == {**only("f7", "diagnostic"), "neighbour": "diagnostic", "caller": "ok"}


def test_a_type_too_deep_for_llvms_parser_costs_the_function_that_uses_it():
    deep = "[1 x " * 100_000 + "i8" + "]" * 100_000
    text = plain_functions("a") + f"define void @deep() {{\n  %v = alloca {deep}\n  ret void\n}}\n"
    assert select(text, "llc-22").outcomes == {"a": "ok", "deep": "crash"}


def hanging(names, code):
    """Shell code that names one of these functions as a watched llc does, and then runs `code`."""
    started = "[2026-01-01 00:00:00.0] 0x1  Executing Pass 'Instruction Selection' on Function '$name'..."
    return f'for name in {" ".join(names)}; do if selects $name; then echo "{started}" >&2; {code}; fi; done'


def test_each_hang_is_waited_out_once_and_beside_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr("iselwatch_workers.engines.driver.usable_cores", lambda: 2)
    code = 'spin 1; echo $name >> "$0.long"; spin 1; echo $name >> "$0.long"; spin 60'
    llc = faulty_llc(tmp_path / "llc", hanging(["f2", "f9"], code))
    found = select(plain_functions(NAMES), llc, timeout=3)
    assert found.outcomes == {**only("f2", "timeout"), "f9": "timeout"}
    assert found["f2"].message == "not selected within 3 s"
    long = (tmp_path / "llc.long").read_text().split()
    assert sorted(long[:2]) == sorted(long[2:]) == ["f2", "f9"]


def test_a_function_that_needs_most_of_its_time_passes(tmp_path):
    llc = faulty_llc(tmp_path / "llc", hanging(["f4"], "spin 0.8"))
    assert set(select(plain_functions(NAMES), llc, timeout=3).outcomes.values()) == {"ok"}


def test_a_run_of_like_failures_costs_one_process_each(tmp_path):
    bad = "define <vscale x 4 x i32> @bad{}(<vscale x 4 x i32> %a) {{\n  ret <vscale x 4 x i32> %a\n}}\n"
    llc = faulty_llc(tmp_path / "llc", "")
    found = select("".join(map(bad.format, range(30))) + plain_functions("z"), llc)
    assert found.outcomes.pop("z") == "ok"
    assert len({found[f"bad{index}"].signature for index in range(30)}) == 1
    assert all(found[f"bad{index}"].case.count(b"define") == 1 for index in range(30))
    assert len(calls(llc)) <= 35
