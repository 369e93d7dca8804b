"""Our own readers of IR text and bitcode."""

import struct
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from iselwatch_services.targets import PRESETS
from iselwatch_testing.shards import assemble
from iselwatch_workers.ir.bitcode import Bitcode, DamagedBitcodeError
from iselwatch_workers.ir.retarget import retarget_bitcode
from iselwatch_workers.ir.slices import Skip, TextModule
from iselwatch_workers.ir.text import split_entities
from iselwatch_workers.jobs.outline import cut_into_shards

TEXT = """target triple = "x86_64-pc-linux-gnu"
@unused = global i32 1
@used = global i32 2
declare void @external()
define internal i32 @callee(i32 %a) #0 {
  switch i32 %a, label %out [
    i32 1, label %out
  ]
out:
  call void @external()
  ret i32 %a
}
define i32 @caller() {
  %v = load i32, i32* @used
  %r = call i32 @callee(i32 %v)
  ret i32 %r
}
define available_externally void @elsewhere() { ret void }
attributes #0 = { "target-cpu"="haswell" }
"""


def test_instructions_are_counted():
    assert {e.symbol: e.instruction_count for e in split_entities(TEXT) if e.is_compiled} == {
        "callee": 3,
        "caller": 3,
    }


def test_a_signature_is_taken_apart_and_put_together():
    text = (
        'define internal dso_local fastcc noundef range(i32 0, 2) { i32, %"a)" }* @"f(,"(i8 addrspace(1)* '
        "byval([2 x i8]) align 4 %p, void (i32, ...)* %0, %T, <vscale x 2 x i1> %m, ...) unnamed_addr "
        'addrspace(1) #0 section "comdat" comdat($c) personality ptr @p !dbg !3'
    )
    (function,) = split_entities(text.replace(" #0", " ; (\n #0") + " {\n ret void\n}")
    header = function.header
    assert (header.linkage, header.convention, header.result) == ("internal", "fastcc", '{ i32, %"a)" }*')
    assert [(each.type, each.attributes, each.name) for each in header.parameters] == [
        ("i8 addrspace(1)*", "byval([2 x i8]) align 4", "%p"),
        ("void (i32, ...)*", "", "%0"),
        ("%T", "", ""),
        ("<vscale x 2 x i1>", "", "%m"),
    ]
    assert (header.is_variadic, header.attributes) == (True, '#0 section "comdat"')
    assert header.spelt("define") == text


def test_a_type_in_braces_is_no_instruction():
    (function,) = split_entities('define void @f() {\n %"a{=" = alloca { %T, i8 } ; x = 1\n ret void\n}')
    assert function.instruction_count == 2


def test_an_unclosed_comment_runs_to_the_end():
    assert TextModule("define void @f() { ret void }\n/* define void @g() { ret void }").functions == ["f"]


def test_llvm_23s_module_asm_stays_whole_in_a_slice():
    assembly = 'module asm(target_features: "+d")\n    "define:"\n    "nop"\n'
    assert assembly in TextModule(assembly + TEXT).slice(["caller"], Skip.DECLARATION).decode()


def test_a_slice_holds_what_the_function_needs_and_no_more():
    cut = TextModule(TEXT).slice(["caller"], Skip.DECLARATION).decode()
    assert "declare dso_local i32 @callee(i32 %a) #0" in cut
    assert "@used" in cut
    assert not any(name in cut for name in ("@unused", "@external", "@elsewhere"))
    assert assemble(cut)


def test_bitcode_is_read_bare_and_in_a_wrapper():
    bare = assemble(TEXT)
    wrapped = struct.pack("<5I", 0x0B17C0DE, 0, 20, len(bare), 0) + bare
    for content in (bare, wrapped):
        bitcode = Bitcode(content)
        assert (bitcode.triple, bitcode.function_names()) == ("x86_64-pc-linux-gnu", [b"callee", b"caller"])
        assert bitcode.attribute_values("target-cpu") == {"haswell"}
        assert Bitcode(bitcode.without(["target-cpu"])).attribute_values("target-cpu") == set()


def test_damaged_bitcode_raises_only_its_own_error():
    sound = assemble(TEXT)
    flipped = [
        sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :] for at in range(4, len(sound), 3)
    ]
    read = 0
    for content in flipped + [sound[:end] for end in range(4, len(sound), 40)]:
        with suppress(DamagedBitcodeError):
            retarget_bitcode(content, PRESETS["aarch64"])
            read += len(Bitcode(content).function_names()) == 2
    assert 0 < read < len(flipped)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, len(TEXT)), st.integers(0, 30), st.text('{}";@%=()\\ \n/*define', max_size=8))
def test_damaged_text_can_still_be_cut(position, length, damage):
    module = TextModule(TEXT[:position] + damage + TEXT[position + length :])
    for skip in Skip:
        assert module.slice(module.functions[-1:], skip).endswith(b"\n")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from([1, 50, 40_000]), max_size=20), st.integers(1, 60))
def test_shards_cover_each_function_once(sizes, repeats):
    functions = sizes * repeats
    covered = [
        ordinal for first, count in cut_into_shards(functions) for ordinal in range(first, first + count)
    ]
    assert covered == list(range(len(functions)))
