import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iselwatch_workers.ir.mir import read_listing, read_mir

BODY = """  bb.0.entry:
    successors: %bb.1(0x80000000)
    liveins: $edi

    %0:gr32 = COPY $edi
    %1:gr32 = nsw ADD32ri %0, 5, implicit-def dead $eflags
    MOV32mr %stack.0.x, 1, $noreg, 0, $noreg, killed %1 :: (store (s32) into %ir.x)
    JMP_1 %bb.1

  bb.1 (%ir-block.7):
    RET 0"""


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
    assert list(read_mir(whole.encode())) == ["it's"]


@settings(derandomize=True, deadline=None)
@given(st.integers(0, len(BODY)), st.binary(max_size=8), st.text(max_size=12))
def test_damaged_mir_never_raises(position, damage, name):
    body = BODY.encode()[:position] + damage + BODY.encode()[position:]
    assert len(read_mir(b'\n---\nname: "\\%s"\nbody: |\n%s\n...\n' % (name.encode(), body))) <= 1
