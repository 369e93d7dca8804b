"""Which x86-64 instructions are chosen. test_x86_64_execution.py runs them."""

import re
from pathlib import Path

import pytest

from engine_support.toolchain import StepFailed, Toolchain
from iselwatch_engine.patterns import load_description
from iselwatch_engine.targets import x86_64
from iselwatch_testing.programs import need

GLOBALS = "@table = dso_local global [64 x i32] zeroinitializer\n@outside = external global i64\n"
GLOBALS += "@own = dso_local thread_local global i64 0\n"
BOOKKEEPING = re.compile(r"COPY|IMPLICIT_DEF|INSERT_SUBREG|SUBREG_TO_REG|ADJCALLSTACK\w+|RET")


@pytest.fixture
def select(tmp_path):
    def instructions(result, body, *flags, relocation="static"):
        """The real instructions of a function, with `%` for each virtual register."""
        parameters = "ptr %p, i64 %a, i64 %b, i32 %n, i32 %m, <4 x i32> %v"
        ir = f"{GLOBALS}define {result} @f({parameters}) {{\n{body.replace('; ', chr(10))}\n}}"
        mir = Toolchain("x86_64", tmp_path, relocation=relocation).select(ir, "-verify-dag", *flags)
        found = re.findall(r"^    (?:\S+ = )?([A-Z]\w*)(.*?)(?:,? implicit.*| ::.*)?$", mir, re.MULTILINE)
        return [name + re.sub(r"%\d+", "%", rest) for name, rest in found if not BOOKKEEPING.fullmatch(name)]

    return instructions


# fmt: off
CASES = {
    "every part of an address": (
        "i32", "%q = getelementptr [8 x i32], ptr %p, i64 1, i64 %a; %x = load i32, ptr %q; ret i32 %x",
        ["MOV32rm %, 4, %, 32, $noreg"],
    ),
    "an indexed symbol is absolute": (
        "i32", "%q = getelementptr i32, ptr @table, i64 %a; %x = load i32, ptr %q; ret i32 %x",
        ["MOV32rm $noreg, 4, %, @table, $noreg"],
    ),
    "a symbol alone is relative": (
        "i32", "%x = load i32, ptr getelementptr (i32, ptr @table, i64 3); ret i32 %x",
        ["MOV32rm $rip, 1, $noreg, @table + 12, $noreg"],
    ),
    "the address of a thread's variable": (
        "ptr", "ret ptr @own",
        ["MOV64rm $noreg, 1, $noreg, 0, $fs", "MOV64ri32 target-flags(x86-tpoff) @own", "ADD64rr %, %"],
    ),
    "an offset beyond 32 bits": (
        "i8", "%q = getelementptr i8, ptr %p, i64 u0x100000000; %x = load i8, ptr %q; ret i8 %x",
        ["MOV64ri 4294967296", "MOV8rm %, 1, %, 0, $noreg"],
    ),
    "arithmetic by LEA": (
        "i32", "%x = mul i32 %n, 9; %y = add i32 %x, -7; ret i32 %y", ["LEA64_32r %, 8, %, -7, $noreg"],
    ),
    "a folded load": (
        "i64", "%x = load i64, ptr %p; %y = add i64 %x, %a; ret i64 %y",
        ["ADD64rm %, %, 1, $noreg, 0, $noreg"],
    ),
    "read, modify and write": (
        "void", "%x = load i16, ptr %p; %y = or i16 %x, 5; store i16 %y, ptr %p; ret void",
        ["OR16mi %, 1, $noreg, 0, $noreg, 5"],
    ),
    "a compare with memory sets the flags once": (
        "i64", "%x = load i8, ptr %p; %c = icmp ult i8 %x, 9; %y = select i1 %c, i64 %a, i64 %b; ret i64 %y",
        ["CMP8mi %, 1, $noreg, 0, $noreg, 9", "CMOV64rr %, %, 2"],
    ),
    "no load moves past a store": (
        "i1", "%x = load i32, ptr %p; store i32 %n, ptr %p; %c = icmp eq i32 %x, 9; ret i1 %c",
        ["MOV32rm %, 1, $noreg, 0, $noreg", "MOV32mr %, 1, $noreg, 0, $noreg, %", "CMP32ri %, 9", "SETCCr 4"],
    ),
    "a load that an address reads is not folded as well": (
        "ptr", "%x = load ptr, ptr %p; %q = getelementptr i8, ptr %x, i64 %a; store i8 0, ptr %q; ret ptr %q",
        ["MOV64rm %, 1, $noreg, 0, $noreg", "MOV8mi %, 1, %, 0, $noreg, 0", "ADD64rr %, %"],
    ),
    "only an aligned vector is folded": (
        "<4 x i32>",
        "%x = load <4 x i32>, ptr %p, align 4; %y = add <4 x i32> %v, %x; "
        "%z = load <4 x i32>, ptr @table, align 16; %w = sub <4 x i32> %y, %z; ret <4 x i32> %w",
        ["MOVUPSrm %, 1, $noreg, 0, $noreg", "PADDDrr %, %", "PSUBDrm %, $rip, 1, $noreg, @table, $noreg"],
    ),
    "one division for quotient and remainder": (
        "i32", "%q = sdiv i32 %n, %m; %r = srem i32 %n, %m; %x = xor i32 %q, %r; ret i32 %x",
        ["CDQ", "IDIV32r %", "XOR32rr %, %"],
    ),
    "a shift masks its own count": (
        "i64", "%c = and i64 %b, 63; %x = shl i64 %a, %c; ret i64 %x", ["SHL64rCL %"],
    ),
    "32-bit results are extended already": (
        "i64", "%x = sub i32 %n, %m; %y = zext i32 %x to i64; ret i64 %y", ["SUB32rr %, %"],
    ),
    "32-bit arguments are not": ("i64", "%y = zext i32 %n to i64; ret i64 %y", ["MOV32rr %"]),
    "a mask as an integer": (
        "i4", "%c = icmp sgt <4 x i32> %v, zeroinitializer; %x = bitcast <4 x i1> %c to i4; ret i4 %x",
        ["V_SET0", "PCMPGTDrr %, %", "MOVMSKPSrr %"],
    ),
    "only seq_cst needs a barrier": (
        "void",
        "store atomic i32 %n, ptr %p release, align 4; fence acquire; "
        "store atomic i32 %n, ptr %p seq_cst, align 4; fence seq_cst; ret void",
        ["MOV32mr %, 1, $noreg, 0, $noreg, %", "MEMBARRIER", "XCHG32rm %, %, 1, $noreg, 0, $noreg", "MFENCE"],
    ),
}
# fmt: on


@pytest.mark.parametrize(("result", "body", "expected"), CASES.values(), ids=CASES)
def test_instructions(select, result, body, expected):
    assert select(result, body) == expected


def test_position_independent_code_has_no_absolute_address(select):
    body = "%i = load i64, ptr @outside; %q = getelementptr i32, ptr @table, i64 %i; "
    body += "store i32 0, ptr %q; ret void"
    assert sorted(select("void", body, relocation="pic")) == [
        "LEA64r $rip, 1, $noreg, @table, $noreg",
        "MOV32mi %, 4, %, 0, $noreg, 0",
        "MOV64rm $rip, 1, $noreg, target-flags(x86-gotpcrel) @outside, $noreg",
        "MOV64rm %, 1, $noreg, 0, $noreg",
    ]


def test_a_load_stays_whole_if_its_inverted_bit_is_both_tested_and_kept(select):
    body = "%x = load i8, ptr %p; %t = trunc i8 %x to i1; %c = xor i1 %t, true; "
    body += "br i1 %c, label %yes, label %no; no:; ret i1 false; yes:; ret i1 %c"
    assert [each for each in select("i1", body) if "$noreg" in each] == ["MOV8rm %, 1, $noreg, 0, $noreg"]


def test_long_double_and_fp128_have_their_own_library_functions(select):
    body = "%x = load x86_fp80, ptr %p; %y = frem x86_fp80 %x, %x; %z = fpext x86_fp80 %y to fp128; "
    body += "%r = frem fp128 %z, %z; ret fp128 %r"
    assert re.findall(r"&(\w+)", " ".join(select("fp128", body))) == ["fmodl", "__extendxftf2", "fmodf128"]


def test_popcnt_needs_its_feature(select):
    body = "%x = call i32 @llvm.ctpop.i32(i32 %n); ret i32 %x"
    assert select("i32", body, "-mattr=+popcnt") == ["POPCNT32rr %"]
    assert "POPCNT32rr %" not in select("i32", body)


@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("-mattr=+avx2", "vectors that are passed in AVX registers"),
        ("-mattr=-sse2", "without SSE2"),
        ("-mtriple=x86_64-pc-windows-msvc", "the ABI of windows"),
    ],
)
def test_other_calling_conventions_are_refused(select, flag, named):
    with pytest.raises(StepFailed, match=named):
        select("<8 x i32>", "ret <8 x i32> zeroinitializer", flag)


def test_llvm_verifies_each_instruction_with_an_address(tmp_path):
    need("llc-22")
    description = load_description(Path(x86_64.__file__).with_name("x86_64.td"))
    lines, numbers = [], iter(range(10**6))
    for each in description.instructions.values():
        if each.uses_custom_inserter or all(operand.name != "segment" for operand in each.ins):
            continue
        operands = [
            f"undef %{next(numbers)}:{operand.register_class.name}"
            if operand.register_class
            else {"segment": "$noreg"}.get(operand.name, "1")
            for operand in each.ins
        ]
        operands += [f"implicit-def {register}" for register in each.defs]
        operands += [f"implicit undef {register}" for register in each.uses]
        result = "".join(f"%{next(numbers)}:{out.register_class.name} = " for out in each.outs)
        lines.append(f"  bb.{len(lines)}:\n    {result}{each.name} {', '.join(operands)}\n")
    assert len(lines) > 200
    mir = f"---\nname: f\ntracksRegLiveness: true\nbody: |\n{''.join(lines)}...\n"
    Toolchain("x86_64", tmp_path).llc(mir, "-x=mir", "-run-pass=none", "-verify-machineinstrs")
