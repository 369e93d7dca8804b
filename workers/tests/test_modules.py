"""Modules as compilers and people write them, with a failure among their functions."""

import subprocess
from dataclasses import replace

import pytest

from iselwatch_testing.engines import plain_functions
from iselwatch_testing.programs import need
from iselwatch_testing.shards import assemble, engine, select
from iselwatch_workers.jobs import outline

CRC = "declare i32 @llvm.x86.sse42.crc32.32.32(i32, i32)\n"
FAIL = "%r = call i32 @llvm.x86.sse42.crc32.32.32(i32 %a, i32 %a)\n  ret i32 %r"

TABLE = "@table = global [1 x i8*]\n    [i8* blockaddress(@jumps, %there)]\n"
ODDITIES = rf"""
; Ünïcödé, and a comment with define void @fake() {{
$group = comdat any
%pair = type {{ i32, i32 }}
@0 = private constant [10 x i8] c"define {{;\00"
{TABLE}@other_name = alias i32 (i32), i32 (i32)* @aliased
@chosen = ifunc i32 (i32), i32 (i32)* ()* @resolver
{CRC}
define i32 @1(i32 %a) {{
  {FAIL}
}}
define i8* @2() {{ ret i8* getelementptr ([10 x i8], [10 x i8]* @0, i64 0, i64 0) }}
define i32 @"we ird'\22x"(i32 %a) {{
  {FAIL}
  }}
define i32 @true(i32 %a) {{ %r = call i32 @other_name(i32 %a) ret i32 %r }}
define i32 @"\01_pre"(i32 %a) {{ %r = call i32 @1(i32 %a) ret i32 %r }}
define i32 @"caf\C3\A9"(i32 %a) {{ ret i32 %a }}
define i32 @"bad\FF\0Aname"(i32 %a) {{ ret i32 %a }}
define linkonce_odr i32 @group(i32 %a) comdat {{
  {FAIL}
}}
define internal i32 @aliased(i32 %a) {{
  {FAIL}
}}
define i32 (i32)* @resolver() {{
  %r = call i32 @llvm.x86.sse42.crc32.32.32(i32 1, i32 2)
  %p = inttoptr i32 %r to i32 (i32)*
  ret i32 (i32)* %p
}}
define i32 @jumps(i32 %a, i8* %to) {{
  indirectbr i8* %to, [label %there]
there:
  {FAIL}
}}
define {{ i32, i32 }}
@spread_out(%pair* %p)  ; {{ not the body
    nounwind
{{
  %v = load [1 x i8*], [1 x i8*]* @table
  ret {{ i32, i32 }} zeroinitializer
}}
define available_externally i32 @elsewhere(i32 %a) {{
  {FAIL}
}}
"""
EXPECTED = {
    **dict.fromkeys(["1", "we ird'\"x", "group", "aliased", "resolver", "jumps"], "cannot-select"),
    **dict.fromkeys(["2", "true", "\x01_pre", "café", "bad\\xff\nname", "spread_out"], "ok"),
}


def oddities_as_bitcode():
    """With the table last: old parsers trip over a forward blockaddress beside unnamed functions."""
    return assemble(ODDITIES.replace(TABLE, "") + TABLE)


@pytest.mark.parametrize("spec", ["llc-14", "llc-16", "llc-22", "bundled"])
@pytest.mark.parametrize("form", ["text", "bitcode"])
def test_each_function_gets_its_own_outcome(spec, form):
    content = ODDITIES if form == "text" else oddities_as_bitcode()
    assert select(content, spec, "aarch64").outcomes == EXPECTED


def test_shards_give_the_results_of_the_whole(monkeypatch):
    whole = select(ODDITIES, "llc-19", "aarch64")
    monkeypatch.setattr(outline, "WHOLE_FUNCTIONS", 2)
    monkeypatch.setattr(outline, "SHARD_FUNCTIONS", 2)
    cut = select(ODDITIES, "llc-19", "aarch64")
    assert (whole.shards, cut.shards, cut.outcomes) == (1, 6, EXPECTED)
    assert all(cut.opcodes(name) == whole.opcodes(name) for name in EXPECTED if EXPECTED[name] == "ok")


def test_an_error_anywhere_refuses_every_shard_with_the_true_line(monkeypatch):
    monkeypatch.setattr(outline, "WHOLE_FUNCTIONS", 1)
    monkeypatch.setattr(outline, "SHARD_FUNCTIONS", 1)
    found = select(plain_functions("ab") + "define void @c() {\n  nonsense\n}\n")
    assert found.outcomes == dict.fromkeys("abc", "parse-error")
    assert found["a"].message.startswith("<module>:10:3: error: expected instruction")


def test_a_build_without_llvm_dis_prints_its_own_bitcode():
    found = select(oddities_as_bitcode(), replace(engine("llc-19"), disassembler=None), "aarch64")
    assert found.outcomes == EXPECTED


def test_debug_info_changes_neither_opcodes_nor_code():
    source = (
        b"static int total; int sum(int *p, int n) { while (n--) total += p[n]; return total; }\n"
        b'int locked(char *p) { char c = 1; __asm__("xchgb %0, %1" : "+q"(c), "+m"(*p)); return c; }\n'
    )
    clang = [need("clang-19"), "--target=x86_64-linux-gnu", "-O1", "-c", "-emit-llvm", "-xc", "-", "-o", "-"]
    plain, debug = (
        select(subprocess.check_output([*clang, *flags], input=source), "llc-19", "aarch64")
        for flags in ([], ["-g"])
    )
    assert debug.outcomes == plain.outcomes == {"sum": "ok", "locked": "diagnostic"}
    assert "DBG_" in debug["sum"].listing.mir
    assert debug["sum"].listing.canonical == plain["sum"].listing.canonical


def test_newer_bitcode_is_a_parse_error_of_each_function():
    found = select(assemble("define void @f(ptr captures(none) %p) { ret void }", 22), "llc-16")
    assert found.outcomes == {"f": "parse-error"}
    assert "Producer: 'LLVM22" in found["f"].message


def test_llvm_14_is_told_how_to_read_opaque_pointers():
    text = "define ptr @f(ptr %p) {\n  ret ptr %p\n}\n"
    assert '"llc-14 -opaque-pointers"' in select(text, "llc-14")["f"].message
    assert select(text, "llc-14 -opaque-pointers").outcomes == {"f": "ok"}


def test_invalid_bitcode_still_lists_its_functions():
    text = "define i32 @f() {\n  %r = add i32 %late, 1\n  %late = add i32 1, 1\n  ret i32 %r\n}\n"
    found = select(assemble(text + plain_functions("g"), 19, "-disable-verify"))
    assert found.outcomes == {"f": "parse-error", "g": "parse-error"}


@pytest.mark.parametrize("spec", ["llc-19", "bundled"])
def test_what_cannot_be_listed_is_one_row(spec):
    assert select("this is no IR", spec).outcomes == {None: "parse-error"}
    assert select(assemble(plain_functions("f"))[:200], spec).outcomes == {None: "parse-error"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (plain_functions("f").encode("utf-16"), "UTF-16"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "Git LFS"),
        (b"\x7fELF\x02\x01\x01" + bytes(57), "object code"),
        (plain_functions("f").encode("utf-16-le"), "UTF-16"),
        (b"", "empty"),
        (b" \n", "empty"),
    ],
    ids=["utf-16", "lfs", "elf", "utf-16-without-mark", "empty", "blank"],
)
def test_a_file_that_only_has_the_name_of_ir_is_told_apart(content, cause):
    failure = select(content)[None]
    assert (failure.signature.outcome, cause in failure.message) == ("parse-error", True)
    assert cause in failure.signature.summary


def test_a_module_without_functions_has_no_rows():
    assert select("declare void @f()\n") == {}
    assert select(assemble("@g = global i32 0\n")) == {}


def test_an_unknown_intrinsic_that_became_a_call_is_suspect():
    text = (
        "declare void @llvm.not.there()\ndefine void @f() {\n  call void @llvm.not.there()\n  ret void\n}\n"
    )
    found = select(text + plain_functions("g"), "llc-19")
    assert (found["f"].suspect.signature.outcome, found["g"].suspect) == ("cannot-select", None)
    assert found["f"].suspect.case.count(b"define ") == 1


@pytest.mark.parametrize("spec", ["llc-14", "llc-22", "llc-22 -global-isel", "bundled"])
def test_library_calls_and_selection_time(spec):
    found = select(
        "define double @f(double %a) {\n  %r = frem double %a, 3.0\n  ret double %r\n}\n", spec, "aarch64"
    )
    assert found["f"].listing.libcalls == ["fmod"]
    assert found["f"].select_us > 0
