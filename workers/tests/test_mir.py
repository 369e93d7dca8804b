import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iselwatch_workers.ir.mir import read_mir
from iselwatch_workers.ir.symbols import Symbols

BODY = """  bb.0.entry:
    successors: %bb.1(0x80000000)
    liveins: $edi

    %0:gr32 = COPY $edi
    %1:gr32 = nsw ADD32ri %0, 5, implicit-def dead $eflags
    MOV32mr %stack.0.x, 1, $noreg, 0, $noreg, killed %1 :: (store (s32) into %ir.x)
    JMP_1 %bb.1

  bb.1 (%ir-block.7):
    RET 0"""

HEAD = """fixedStack:
  - { id: 0, offset: 16, size: 8, alignment: 16, isImmutable: true }
  - { id: 1, offset: 8, size: 8, alignment: 8, isImmutable: true }
stack:
  - { id: 0, name: 'x, size: 1', size: 20,
      alignment: 4 }
constants:
  - id:              0
    value:           '<2 x double> <double 3.250000e+00, double 3.250000e+00>'
    alignment:       16
  - id:              1
    value:           '<2 x i8*> <i8* @g, i8* undef>'
    alignment:       16
jumpTable:
  kind:            block-address
  entries:
    - id:              0
      blocks:          [ '%bb.1', '%bb.0',
                         '%bb.1' ]
"""
DETAILED = """  bb.0:
    %0:gr64 = MOV64rm %fixed-stack.0, 1, $noreg, 0, $noreg :: (load syncscope("agent") acquire (s64) from @g)
    %1:gr64 = SUBREG_TO_REG 0, %0, %subreg.sub_32bit
    %2:fr64 = MULSDrr %3, %3, implicit $mxcsr
    INLINEASM &"a, imm", 1 /* attdialect */, 9 /* reguse:GR32 */, %1, 12 /* clobber */, implicit-def $df
    $rdi = COPY %0
    CALL64pcrel32 @g, csr_64, implicit $rsp, implicit $rdi
  bb.1:
    PseudoTAIL @g, implicit $rdi"""


def read_listing(body, head=""):
    document = f"--- |\n...\n---\nname: f\n{head}body: |\n{body}\n...\n"
    return read_mir(document.encode(), Symbols(b""))["f"].listing


def edited(old, new):
    assert old in HEAD + DETAILED
    return read_listing(DETAILED.replace(old, new), HEAD.replace(old, new)).canonical


def without_details(canonical):
    return "\n".join(filter(None, (line.partition("\t")[0] for line in canonical.split("\n"))))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("offset: 16", "offset: 24"),
        ("size: 20", "size: 24"),
        ("alignment: 4", "alignment: 32"),
        ("3.250000e+00", "9.000000e+00"),
        ("'%bb.1', '%bb.0'", "'%bb.0', '%bb.1'"),
        ("$rsp, implicit $rdi", "$rsp"),
        ("@g, implicit $rdi", "@g"),
        ("csr_64", "csr_64_allregs"),
        ("acquire", "monotonic"),
        ('"agent"', '"wavefront"'),
        ("(load", "(volatile load"),
        ("implicit-def $df", "implicit-def $rbx"),
    ],
)
def test_what_is_no_operand_but_changes_the_code_is_a_detail(old, new):
    assert edited(old, new) != edited("", "")
    assert without_details(edited(old, new)) == without_details(edited("", ""))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<double 3.250000e+00, double 3.250000e+00>", "splat (double 3.250000e+00)"),
        ("<2 x i8*> <i8* @g, i8* undef>", "<2 x ptr> <ptr @g, ptr poison>"),
        ("'x, size: 1'", "other"),
        ("offset: 8", "offset: 0"),  # nothing reads it
        ("implicit $mxcsr", "implicit $mxcsr, implicit $fpcr"),
        ("PseudoTAIL @g", "PseudoTAIL @g, csr_ilp32d_lp64d"),
        ("reguse:GR32", "reguse:GR32_NOREX2"),
        ("  bb.1:", "    JUMP_TABLE_DEBUG_INFO 0\n  bb.1:"),
        ("SUBREG_TO_REG 0, ", "SUBREG_TO_REG "),
        (
            "1 /* attdialect */, 9 /* reguse:GR32 */, %1, 12 /* clobber */",
            "attdialect, reguse:GR32, %1, clobber",
        ),
    ],
)
def test_another_releases_spelling_is_no_change(old, new):
    assert edited(old, new) == edited("", "")


def test_without_its_details_the_form_is_what_stored_runs_hold():
    assert without_details(edited("", "")).split("\n") == [
        "  bb.0:",
        "    %0 = MOV64rm %fixed-stack.0, 1, $noreg, 0, $noreg",
        "    %1 = SUBREG_TO_REG 0, %0, %subreg.sub_32bit",
        "    %2 = MULSDrr %3, %3",
        '    INLINEASM &"a, imm", /* attdialect */, /* reguse:GR32 */, %1, /* clobber */',
        "    $rdi = COPY %0",
        "    CALL64pcrel32 @g",
        "  bb.1:",
        "    PseudoTAIL @g",
    ]


@pytest.mark.parametrize(
    "line",
    [
        *(
            "JUMP_TABLE_DEBUG_INFO 0",
            "%1 = INIT_UNDEF",
            "%1 = ARITH_FENCE %0",
            "RELOC_NONE &x",
            "Int_MemBarrier",
        ),
        *("LOCAL_ESCAPE <mcsymbol x>, %stack.0", "%1 = CONVERGENCECTRL_ENTRY", "%1 = COPY_LANEMASK %0"),
    ],
)
def test_what_leaves_no_code_is_not_counted(line):
    assert read_listing(f"  bb.0:\n    {line}\n    RET 0").instructions == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("%1", "%17"),
        ("bb.1", "bb.4"),
        (":gr32", ":gr32_norex"),
        ("nsw ", "nuw disjoint "),
        ("nsw ", ""),
        ("killed ", ""),
        ("%stack.0.x", "%stack.0.renamed"),
        ("%ir.x)", '%ir."a b", !tbaa !7)'),
        ("bb.0.entry:", "bb.0 (%ir-block.1, align 16):"),
        ("0x80000000", "0x40000000"),
        ("dead $eflags", "$eflags, implicit $ssp"),
        ("    RET 0", "    DBG_VALUE %0, $noreg, !12, !DIExpression()\n    RET 0, debug-location !14"),
    ],
)
def test_noise_is_no_change(old, new):
    assert old in BODY
    assert read_listing(BODY.replace(old, new)).canonical == read_listing(BODY).canonical


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ADD32ri", "SUB32ri"),
        (", 5,", ", 6,"),
        ("killed %1", "%0"),
        ("$edi\n    %1", "$esi\n    %1"),
        ("JMP_1 %bb.1", "JMP_1 %bb.0"),
    ],
)
def test_selection_is_a_change(old, new):
    assert old in BODY
    assert read_listing(BODY.replace(old, new)).canonical != read_listing(BODY).canonical


def test_opcodes_in_order_and_real_instructions():
    listing = read_listing(BODY)
    assert listing.opcodes == ["COPY", "ADD32ri", "MOV32mr", "JMP_1", "RET"]
    assert listing.instructions == 4


@pytest.mark.parametrize(
    ("line", "opcode"),
    [
        ("early-clobber %3:gpr64sp, %4:gpr64 = LDRXpost %2, 8", "LDRXpost"),
        ("dead %5:gr32, dead early-clobber %6:gr32 = nofpexcept PSEUDO undef %1", "PSEUDO"),
        ("undef %2.sub_32:gpr64 = COPY %1", "COPY"),
        ("%1:rgpr = nuw t2ADDri %0, 1, 14 /* CC::al */, $noreg", "t2ADDri"),
        ("tBX_RET 14 /* CC::al */, $noreg", "tBX_RET"),
        ("frame-setup nomerge BL @f, csr_aarch64_aapcs", "BL"),
        ('INLINEASM &"a = b :: c", 1 /* sideeffect attdialect */', "INLINEASM"),
    ],
)
def test_opcode_of_a_line(line, opcode):
    assert read_listing(f"  bb.0:\n    {line}").opcodes == [opcode]


def test_text_in_strings_is_compared_and_calls_nothing():
    first, second = (
        read_listing(f'  bb.0:\n    INLINEASM &"x :: {word} &y", 1 /* attdialect */') for word in "ab"
    )
    assert first.canonical != second.canonical
    assert first.libcalls == read_listing("  bb.0:\n    INLINEASM &nop, 1 /* attdialect */").libcalls == []


def test_a_document_cut_short_is_left_out():
    whole = f"--- |\n  ir\n...\n---\nname: 'it''s'\nbody: |\n{BODY}\n...\n---\nname: g\nbody: |\n{BODY}"
    assert list(read_mir(whole.encode(), Symbols(b""))) == ["it's"]


@settings(derandomize=True, deadline=None)
@given(st.integers(0, len(BODY)), st.binary(max_size=8), st.text(max_size=12))
def test_damaged_mir_never_raises(position, damage, name):
    body = BODY.encode()[:position] + damage + BODY.encode()[position:]
    assert (
        len(read_mir(b'\n---\nname: "\\%s"\nbody: |\n%s\n...\n' % (name.encode(), body), Symbols(b""))) <= 1
    )
