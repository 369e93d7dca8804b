"""Cutting a function's text, with LLVM's verifier as the judge."""

import re

import llvmlite.binding as llvm
import pytest

from iselwatch_testing.burying import bury, count_instructions
from iselwatch_workers.ir.body import operand_types, without_comments
from iselwatch_workers.ir.names import name_all_globals
from iselwatch_workers.ir.naming import as_searched, as_written
from iselwatch_workers.ir.text import split_entities
from iselwatch_workers.jobs.reduce.cutting import cut_down
from iselwatch_workers.jobs.reduce.goals import crash_site
from iselwatch_workers.jobs.reduce.tidying import cause_of, with_short_names, without_intrinsic_attributes

NEEDLE = "define half @f(half %x, half %y) {\n  %q = fdiv half %x, %y\n  ret half %q\n}\n"
AWKWARD = r"""
%pair = type { i32, <2 x half> }
@text = constant [5 x i8] c"; %1\00"
declare i32 @may_throw(ptr, ...)
declare i32 @personality(...)
define win64cc signext i32 @"odd (name)"(i32 %0, ptr byval(%pair) %1, ...) personality ptr @personality {
  %3 = load %pair, ptr %1
  %4 = extractvalue %pair %3, 1
  switch i32 %0, label %5 [
    i32 1, label %"the end"
    i32 2, label %9
  ]
5:
  %6 = invoke i32 (ptr, ...) @may_throw(ptr @text, <2 x half> %4) to label %9 unwind label %7
7:
  %8 = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %8
9:
  %10 = phi i32 [ %0, %2 ], [ %6, %5 ]
  %"a b" = phi i32 [ 1, %2 ], [ 2, %5 ]
  %11 = sdiv i32 %10, %"a b"
  ret i32 %11
"the end":
  ret i32 0
}
"""


def printed(text):
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    return without_comments(str(module))


def keeps(*patterns):
    def is_interesting(text):
        try:
            return all(re.search(pattern, printed(text)) for pattern in patterns)
        except RuntimeError:
            return False

    return is_interesting


@pytest.mark.parametrize("seed", range(3))
def test_operands_become_arguments_and_the_result_is_returned(seed):
    asked = []
    judge = keeps("fdiv")
    cut = cut_down(printed(bury(NEEDLE, "f", seed=seed)), "f", lambda text: asked.append(text) or judge(text))
    assert re.search(r"\(half %x, half %y\) \{\n  %q = fdiv half %x, %y\n  ret half %q\n\}", cut)
    assert len(asked) < 25


@pytest.mark.parametrize("needs", ["br i1", r"phi i64 .*\.loop \]"])
def test_control_flow_stays_where_it_is_needed(needs):
    buried = printed(bury(NEEDLE, "f", seed=1))
    cut = cut_down(buried, "f", keeps("fdiv", needs))
    assert keeps("fdiv", needs, "store volatile half %q|ret half %q")(cut)
    assert count_instructions(cut, "f") <= (6 if needs == "br i1" else 60)


@pytest.mark.parametrize("needs", ["extractvalue", "switch", "landingpad", "phi", "sdiv"])
def test_numbered_values_quoted_names_and_long_instructions(needs):
    module = printed(AWKWARD)
    cut = with_short_names(cut_down(module, "odd (name)", keeps(needs)), "odd (name)")
    assert keeps(needs, "win64cc", r'c"; %1\\00"', r"\.\.\.\) personality")(cut)
    assert "%a0" in cut and count_instructions(cut, "odd (name)") < count_instructions(module, "odd (name)")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("add nsw <2 x i32> <i32 1, i32 2>, %v", "<2 x i32>"),
        ("phi { i8*, [2 x i1] } [ %v, %bb ]", "{ i8*, [2 x i1] }"),
        ("call void @f(ptr byval(%T) align 8 %v)", "ptr"),
        ("store i32 (i8*, ...)* %v, i8** @g", "i32 (i8*, ...)*"),
        ("load i8, ptr addrspace(3) %v", "ptr addrspace(3)"),
        ("extractvalue %T %v, 0", "%T"),
        ("ret <vscale x 4 x ptr> %v", "<vscale x 4 x ptr>"),
    ],
)
def test_the_type_of_an_operand(text, expected):
    assert dict(operand_types(text, {"%T"}))["%v"] == expected


def test_a_cause_leaves_out_widths_and_scaffolding():
    def cause(kind, suffix):
        return cause_of(
            f"define void @f(ptr %half) {{\n  %x = load {kind}, ptr %half\n"
            f"  %r = call {kind} @llvm.vector.reverse.{suffix}({kind} %x)\n  ret void\n}}\n",
            "f",
        )

    assert cause("<vscale x 6 x i16>", "nxv6i16") == cause("<vscale x 3 x i32>", "nxv3i32")
    assert cause("<3 x bfloat>", "v3bf16") == "llvm.vector.reverse on vectors, bfloat"


def test_only_an_intrinsics_attributes_are_dropped():
    text = printed("declare half @llvm.fabs.f16(half)\ndefine void @f() optsize {\n  ret void\n}\n")
    assert re.findall(r"attributes .*", without_intrinsic_attributes(text)) == ["attributes #1 = { optsize }"]


@pytest.mark.parametrize(
    "frame", ["{n}  {library} 0x0000{address} {symbol}", "/lib/{library}({symbol}+0x1)[0x{address}]"]
)
def test_a_crash_site_does_not_depend_on_where_the_library_was_loaded(frame):
    def trace(base, culprit):
        frames = [("libLLVM.so", 0x111), ("libc.so.6", 0x222), ("libLLVM.so", culprit), ("libLLVM.so", 0x444)]
        return "\n".join(
            frame.format(n=n, library=library, address=f"{base + offset:x}", symbol="f")
            for n, (library, offset) in enumerate(frames)
        )

    assert crash_site(trace(0x7F0000, 0x333)) == crash_site(trace(0x7A1000, 0x333)) == ["333", "444"]
    assert crash_site(trace(0x7F0000, 0x334)) != ["333", "444"]


def test_a_reduced_module_gets_its_own_names_back_and_can_be_taken_up_again():
    original = '@3 = global i8 0\ndeclare void @"a\\0A\\FF"()\ndefine ptr @7() {\n  ret ptr @3 ; @7\n}\n'
    renamed = name_all_globals(original)
    symbol = next(entity.symbol for entity in split_entities(renamed) if entity.is_definition)
    text, function = as_written(renamed, symbol)
    assert function == "1" and text == original.replace("@3", "@0").replace("@7(", "@1(")
    assert as_written(as_searched(text, function, symbol), symbol) == (text, function)
