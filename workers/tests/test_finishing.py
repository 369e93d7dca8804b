"""The second stage: late failures, and what is known of each function's object code."""

import subprocess
from contextlib import closing

import pytest

from iselwatch_services.results.totals import failure_of
from iselwatch_services.targets import parse_target
from iselwatch_testing.engines import faulty_llc, plain_functions
from iselwatch_testing.programs import need
from iselwatch_testing.shards import CASES, assemble, select
from iselwatch_workers.jobs import outline
from iselwatch_workers.sandbox.process import Sandboxes

pytestmark = pytest.mark.xdist_group("finishing")

CORTEX_M4 = "thumbv7em-none-eabihf:cortex-m4"


@pytest.fixture(scope="module")
def finish():
    def run(content, spec="llc-22", target="x86_64"):
        found = select(content, spec, target, finish=True, shared=sandboxes)
        return {name: result.finish for name, result in found.items()}

    with closing(Sandboxes()) as sandboxes:  # its readers are slow to start
        yield run


def case(name):
    return next(CASES.glob(f"*/{name}.ll")).read_text()


def plain_sizes(text, target):
    flags = [*parse_target(target).flags, "-filetype=obj", "-o", "-"]
    code = subprocess.check_output([need("llc-22"), *flags], input=text.encode())
    lines = subprocess.check_output([need("llvm-nm-22"), "-S", "-"], input=code).decode().splitlines()
    return {words[3]: int(words[1], 16) for words in map(str.split, lines) if words[2:3] in (["t"], ["T"])}


@pytest.mark.parametrize(
    ("name", "spec", "target", "outcome", "words"),
    [
        (
            "x86-strict-inline-asm",
            "llc-19",
            "x86_64",
            "invalid-mir",
            "Expected implicit register after groups",
        ),
        ("x86-far-symbol-offset", "llc-22", "x86_64-linux-gnu::::pic", "diagnostic", "too large for field"),
        ("avr-pointer-store-registers", "llc-22", "avr:atmega328p", "diagnostic", "ran out of registers"),
        ("late-failure-bpf", "llc-19", "bpfel", "diagnostic", "XADD"),
    ],
)
def test_a_late_failure_costs_its_own_function(finish, name, spec, target, outcome, words):
    found = finish(plain_functions("a") + case(name) + plain_functions("z"), spec, target)
    assert found.pop("a").bytes and found.pop("z").bytes
    (failure,) = found.values()
    if outcome == "invalid-mir":
        assert failure.bytes == 1
        failure = failure.refusal
    assert (failure.signature.outcome, failure.signature.stage, failure.flaky) == (outcome, "finish", False)
    assert words in failure.message
    assert failure.case.count(b"define ") == 1
    flags = (
        ["-verify-machineinstrs", "-stop-after=finalize-isel"]
        if outcome == "invalid-mir"
        else ["-filetype=obj"]
    )
    again = subprocess.run(
        [spec, *parse_target(target).flags, *flags], input=failure.case, capture_output=True
    )
    assert words.encode() in again.stderr


@pytest.mark.parametrize(("name", "target"), [("\\01Lf", "arm64-apple-macos"), (".Lf", "x86_64")])
def test_a_name_that_the_assembler_drops_is_no_crash(finish, name, target):
    found = finish(plain_functions(["a", f'"{name}"']), target=target)
    assert found.pop("a").bytes and list(found.values()) == [None]


def test_a_late_failure_keeps_its_signature_across_releases(finish):
    old, new = (
        finish(case("avr-pointer-store-registers"), spec, "avr:atmega328p")["attach"]
        for spec in ("llc-16", "llc-22")
    )
    assert old.signature == new.signature


def test_a_failure_at_each_stage_in_one_module(tmp_path):
    late = 'case "$*" in *filetype=obj*) if selects b; then kill -SEGV $$; fi;; esac'
    text = plain_functions("abc") + 'define void @d() {\n  call void asm "bogus", ""()\n  ret void\n}\n'
    text += 'define i32 @e() {\n  %r = call i32 asm "", "=q"()\n  ret i32 %r\n}\n'
    found = select(text, faulty_llc(tmp_path / "llc", late), "aarch64", finish=True)
    assert found.outcomes == {**dict.fromkeys("abcd", "ok"), "e": "diagnostic"}
    assert [found[name].finish.signature.outcome for name in "bd"] == ["crash", "diagnostic"]
    assert [found[name].finish.bytes for name in "ac"] == [8, 8]


@pytest.mark.parametrize(
    ("name", "target", "good", "bad", "symbol"),
    [
        ("thumbv6m-atomic-load", "thumbv6m-none-eabi", "llc-14", "llc-22", "__atomic_load_4"),
        ("aarch64-checked-multiply-i128", "aarch64", "llc-22", "llc-19", "__muloti4"),
    ],
)
def test_a_symbol_that_the_code_needs(finish, name, target, good, bad, symbol):
    assert [code.needs for spec in (good, bad) for code in finish(case(name), spec, target).values()] == [
        [],
        [symbol],
    ]


def test_growth_that_selection_does_not_show(finish):
    old, new = (
        finish(case("size-misses-unchanged"), spec, CORTEX_M4)["zcfree"] for spec in ("llc-16", "llc-22")
    )
    assert (old.bytes, new.bytes) == (6, 14)
    assert old.digest != new.digest and "push" in new.text


def test_nvptx_is_finished_to_text(finish):
    old, new = (
        finish(case("nvptx-maximum-old-gpu"), spec, "nvptx64-nvidia-cuda:sm_75")["larger"]
        for spec in ("llc-16", "llc-22")
    )
    assert ("max.NaN.f32" in old.text, "max.NaN.f32" in new.text, new.bytes) == (True, False, None)


NEIGHBOUR = """@word.{0} = private unnamed_addr constant [3 x i8] c"n{0}\\00"
define void @neighbour.{0}() {{
  call void @take(double 1.{0}7, ptr @word.{0})
  ret void
}}
"""
SUBJECT = """declare void @take(double, ptr)
@counter = internal global i32 0
@word = private unnamed_addr constant [4 x i8] c"abc\\00"
@table = internal constant [3 x i32] [i32 1, i32 2, i32 77]
define void @f(double %a, i32 %n) {
  %r = frem double %a, 3.2512345
  call void @take(double %r, ptr @word)
  store volatile i32 1, ptr @counter
  call void @local()
  switch i32 %n, label %z [ i32 0, label %p  i32 1, label %q  i32 2, label %s  i32 3, label %t
    i32 4, label %p  i32 5, label %s  i32 6, label %q  i32 7, label %t  i32 8, label %p
    i32 9, label %t  i32 10, label %p  i32 11, label %q  i32 12, label %s  i32 13, label %t ]
p:
  call void @take(double %a, ptr @table)
  br label %z
q:
  store volatile i32 2, ptr @counter
  br label %z
s:
  call void @take(double %a, ptr @local)
  br label %z
t:
  call void @local()
  br label %z
z:
  ret void
}
"""
LOCAL = "define private void @local() {\n  call void @take(double 0.0, ptr null)\n  ret void\n}\n"
EDITS = [("3.2512345", "3.2512346"), ("abc", "abd"), ("77", "78"), ("5, label %s", "5, label %q")]


@pytest.mark.parametrize(
    "target",
    [
        *("x86_64", "x86_64-linux-gnu::::pic", "i686-linux-gnu", "aarch64", "riscv64", "mips64el"),
        *(
            "mips-linux-gnu",
            CORTEX_M4,
            "x86_64-apple-macos",
            "arm64-apple-macos",
            "x86_64-windows-msvc",
            "wasm32",
        ),
    ],
)
def test_the_digest_covers_what_the_code_refers_to_and_no_neighbour(finish, target):
    def digest(text):
        found = finish(text, "llc-22", target)
        assert "fmod" in found["f"].needs and "take" not in found["f"].needs and found["local"].bytes
        return found["f"].digest

    alone = digest(SUBJECT + LOCAL)
    assert digest(NEIGHBOUR.format(1) + SUBJECT + NEIGHBOUR.format(2) + LOCAL) == alone
    for old, new in EDITS:
        assert digest(SUBJECT.replace(old, new) + LOCAL) != alone, old


@pytest.mark.parametrize("target", ["x86_64", "mips64el", CORTEX_M4])
def test_bytes_are_those_of_plain_llc(finish, target):
    text = (
        SUBJECT
        + LOCAL.replace("private", "internal")
        + "define void @jump() {\n  tail call void @local()\n  ret void\n}\n"
    )
    assert {name: code.bytes for name, code in finish(text, "llc-22", target).items()} == plain_sizes(
        text, target
    )


@pytest.mark.parametrize("target", ["x86_64", "arm64-apple-macos", "i686-windows-msvc", "wasm32"])
def test_functions_are_found_whatever_their_symbols_are_called(finish, target):
    text = plain_functions(
        ["a_long_name", "has_a_long_name", "_a_long_name", '"\\01raw"', '"?cxx@@YAHH@Z"', "0"]
    )
    text += "define weak void @weak() {\n  ret void\n}\n"
    if "i686" in target:
        text += "define x86_stdcallcc void @std(i32 %a) {\n  ret void\n}\n"
    assert all(code.bytes for code in finish(text, "llc-22", target).values())


def test_a_private_function_in_bitcode_has_bytes(finish):
    assert finish(assemble(SUBJECT + LOCAL, 22))["local"].bytes == finish(SUBJECT + LOCAL)["local"].bytes > 0


@pytest.mark.parametrize("spec", ["llc-14 -opaque-pointers", "llc-22", "bundled", "builtin"])
def test_frame_and_spills(finish, spec):
    text = """declare double @g()
define double @f(double %a) {
  %b = call double @g()
  %r = fadd double %a, %b
  ret double %r
}
"""
    found = finish(text + plain_functions("h"), spec)
    assert [(code.frame_bytes, code.spills) for code in found.values()] == [(8, 1), (0, 0)]
    assert "call g" in found["f"].text


def test_builtin_without_its_finisher_loses_only_that_stage(finish, monkeypatch):
    monkeypatch.setattr("iselwatch_workers.engines.adapters.FINISHER", "llc-none")
    failure = finish(plain_functions("f"), "builtin")["f"]
    assert (failure.signature.outcome, "needs llc-" in failure.message) == ("lost", True)


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(outline, "WHOLE_FUNCTIONS", 2)
    monkeypatch.setattr(outline, "SHARD_FUNCTIONS", 2)


def test_shards_merge_globals_as_the_whole_module_does(small_shards):
    text = "".join(f"@{name} = internal global i32 0\n" for name in "abcd") + "".join(
        f"define void @{x}{y}(i32 %v) {{\n store i32 %v, ptr @{x}\n store i32 %v, ptr @{y}\n  ret void\n}}\n"
        for x, y in ("ab", "bc", "cd", "dd")
    )
    cut = select(text, "llc-22", "aarch64", finish=True)
    assert cut.shards == 2
    assert {name: result.finish.bytes for name, result in cut.items()} == plain_sizes(text, "aarch64")


@pytest.mark.parametrize("is_finished", [False, True])
def test_a_crash_on_the_uncut_module_alone_is_seen(small_shards, tmp_path, is_finished):
    llc = faulty_llc(tmp_path / "llc", "[[ $* != *stop-before* ]] && selects a && selects d && kill -SEGV $$")
    found = select(plain_functions("abcd"), llc, finish=is_finished)
    results = {name: result.finish if is_finished else result for name, result in found.items()}
    assert [name for name, result in results.items() if hasattr(result, "signature")] == ["a"]
    assert results["a"].case.decode() == plain_functions("abcd")


def test_a_function_is_not_blamed_for_what_a_later_one_does_to_the_printer():
    culprit = (CASES / "llvm-22/wasm-maximum-fp128.ll").read_text()
    module = plain_functions(["first", "second"]) + culprit + plain_functions(["last"])
    found = select(module, "llc-22", "wasm32-unknown-unknown", finish=True)
    assert [name for name, result in found.items() if failure_of(result)] == ["f"]
