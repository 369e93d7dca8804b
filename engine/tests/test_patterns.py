"""Patterns: what they match, what they build, and the mistakes that loading them reports."""

from types import SimpleNamespace

import pytest

from iselwatch_engine.dag import condcodes, isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem
from iselwatch_engine.dag.types import CHAIN, GLUE, f32, i8, i16, i32
from iselwatch_engine.errors import TargetError
from iselwatch_engine.mir.description import COPY, Register
from iselwatch_engine.patterns import Matcher, cache, compiler, load_description

HEADER = """include "Target.td"
foreach n = 0...3 in def R # n : Register;
def F0 : Register; def FLAGS : Register; def low : SubRegIndex;
def GPR : RegisterClass<[i32], (sequence "R%u", 0, 3)>;
def HALF : RegisterClass<[i16], (sub GPR, R3)>;
def FPR : RegisterClass<[f32], (add F0)>;
def simm8 : Immediate<i32, -128, 127>;
def Addr : ComplexPattern<i32, 2, "address">;
def ADD : Inst<(outs GPR:$d), (ins GPR:$a, GPR:$b), [(set GPR:$d, (add GPR:$a, GPR:$b))]>;
def ADDI : Inst<(outs GPR:$d), (ins GPR:$a, simm8:$b), [(set GPR:$d, (add GPR:$a, simm8:$b))]>;
"""
FIRST_LINE = HEADER.count("\n") + 1


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


class Toy:
    def __init__(self, folder, text, features=()):
        (folder / "toy.td").write_text(HEADER + text)
        self.description = load_description(folder / "toy.td")
        target = SimpleNamespace(
            pointer=i32, features=features, address=self.address, description=self.description
        )
        self.dag = DAG(target, None)
        self.matcher = Matcher(self.description, target)

    def address(self, dag, node, parent):
        return node, dag.target_constant(0)

    def value(self, name, vt=i32):
        return self.dag.node(isd.COPY_FROM_REG, vt, attr=name)

    def load(self, address, chain=None, mem=None):
        return self.dag.load(i32, chain or self.dag.entry, address, mem or Mem(i32, 4))

    def select(self, node):
        selected = self.matcher.select(self.dag, node)
        return selected and shown(selected.node)


def shown(node):
    if node.op == isd.MACHINE:
        return f"{node.attr.instruction.name}({', '.join(map(shown, node.ops))})"
    return node.op if node.attr is None or node.ops else str(node.attr)


@pytest.fixture
def toy(tmp_path):
    return lambda text="", **options: Toy(tmp_path, text, **options)


def test_the_larger_pattern_wins_and_immediates_must_fit(toy):
    t = toy()
    assert t.select(t.dag.binary(isd.ADD, t.value("x"), -128)) == "ADDI(x, -128)"
    assert t.select(t.dag.binary(isd.ADD, t.value("x"), 128)) == "ADD(x, 128)"
    assert t.description.instructions["ADDI"].ins[1].values == range(-128, 128)


def test_added_complexity_and_predicates(toy):
    text = """def Fast : Predicate<[{ "fast" in target.features }]>;
    let AddedComplexity = 9 in def : Pat<(add GPR:$a, GPR:$b), (ADD $b, $a)>, Requires<[Fast]>;"""
    for features, expected in (((), "ADDI(x, 1)"), (("fast",), "ADD(1, x)")):
        t = toy(text, features=features)
        assert t.select(t.dag.binary(isd.ADD, t.value("x"), 1)) == expected


def test_commuted_forms_and_repeated_names(toy):
    t = toy("""def MADD : Inst<(outs GPR:$d), (ins GPR:$a, GPR:$b, GPR:$c),
                               [(set GPR:$d, (add (mul GPR:$a, GPR:$b), GPR:$c))]>;
    def square : PatFrag<(ops node:$x), (mul node:$x, node:$x)>;
    def SQ : Inst<(outs GPR:$d), (ins GPR:$a), [(set GPR:$d, (square GPR:$a))]>;""")
    x, y, z = map(t.value, "xyz")
    product = t.dag.binary(isd.MUL, x, y)
    assert t.select(t.dag.binary(isd.ADD, product, z)) == "MADD(x, y, z)"
    assert t.select(t.dag.binary(isd.ADD, z, product)) == "MADD(x, y, z)"
    assert t.select(t.dag.binary(isd.MUL, x, x)) == "SQ(x)"
    assert t.select(product) is None


def test_transforms_defaults_registers_and_nested_outputs(toy):
    t = toy("""def negated : ImmLeaf<i32, [{ Imm == 128 }], SDNodeXForm<imm, [{ -Imm }]>>;
    def mode : OperandWithDefaultOps<i32, (ops 7)>;
    def SUB : Inst<(outs GPR:$d), (ins GPR:$a, mode:$m, GPR:$b)>;
    def : Pat<(add GPR:$a, negated:$n), (SUB $a, (ADDI R0, $n))>;""")
    assert t.select(t.dag.binary(isd.ADD, t.value("x"), 128)) == "SUB(x, 7, ADDI($r0, -128))"


def test_attributes_and_glue(toy):
    t = toy("""def cmp : SDNode<"TOY::CMP", SDTypeProfile<0, 2>, [SDNPOutGlue]>;
    def flag : SDNode<"TOY::FLAG", SDTIntLeaf, [SDNPInGlue, SDNPAttribute]>;
    let Defs = [FLAGS] in def CMP : Inst<(outs), (ins GPR:$a, GPR:$b), [(cmp GPR:$a, GPR:$b)]>;
    let Uses = [FLAGS] in def SET : Inst<(outs GPR:$d), (ins i32imm:$cc), [(set GPR:$d, (flag i32imm:$cc))]>;
    def : Pat<(setlt GPR:$a, GPR:$b), (ADD $a, $b)>;
    def : Pat<(sext_inreg GPR:$a, i8), (ADDI $a, 8)>;""")
    x, y = t.value("x"), t.value("y")
    compare = t.dag.node("TOY::CMP", GLUE, x, y)
    assert t.matcher.select(t.dag, compare).node.vts == (GLUE,)
    assert t.select(t.dag.node("TOY::FLAG", i32, compare, attr=3)) == "SET(3, TOY::CMP)"
    assert t.select(t.dag.setcc(x, y, condcodes.LT, i32)) == "ADD(x, y)"
    assert t.select(t.dag.setcc(x, y, condcodes.ULT, i32)) is None
    assert t.select(t.dag.extend_in_register(x, i8, isd.SIGN_EXTEND)) == "ADDI(x, 8)"
    assert t.select(t.dag.extend_in_register(x, i16, isd.SIGN_EXTEND)) is None


def test_fixed_registers(toy):
    t = toy(
        """let Uses = [R0], Defs = [R0, R1] in
    def REM : Inst<(outs), (ins GPR:$b), [(set R1, (urem R0, GPR:$b))]>;"""
    )
    node = t.matcher.select(t.dag, t.dag.binary(isd.UREM, t.value("x"), t.value("y"))).node
    assert shown(node) == "REM(y, x)"
    assert (node.attr.copy_in, node.attr.copy_out) == ((Register("r0"),), (Register("r1"),))


def test_the_chain_goes_to_the_inner_load(toy):
    t = toy("""def LDB : Inst<(outs HALF:$d), (ins GPR:$base, simm8:$offset)> { let mayLoad = 1; }
    def : Pat<(i32 (zextloadi8 Addr:$p)), (SUBREG_TO_REG 0, (LDB $p), low)>;""")
    mem = Mem(i8, 1, isd.ZERO_EXTEND)
    value, chain = t.matcher.select(t.dag, t.load(t.value("p"), mem=mem)).node.ops
    assert shown(value) == "SUBREG_TO_REG(0, LDB(p, 0, EntryToken), %subreg.low)"
    assert chain.ops[0] is value.ops[1]
    assert (value.ops[1].vts, value.ops[1].attr.mem) == ((i16, CHAIN), mem)


FOLDING = """def ADDM : Inst<(outs GPR:$d), (ins GPR:$a, GPR:$base, simm8:$offset),
                             [(set GPR:$d, (add GPR:$a, (load (Addr GPR:$base, simm8:$offset))))]>;
def INCM : Inst<(outs), (ins GPR:$p), [(store (add (i32 (load GPR:$p)), 1), GPR:$p)]>;"""


def test_a_load_is_folded_with_its_chain(toy):
    t = toy(FOLDING)
    load = t.load(t.value("p"))
    t.dag.root = t.dag.binary(isd.ADD, load, t.value("x"))
    t.dag.nodes()
    selected = t.matcher.select(t.dag, t.dag.root)
    assert shown(selected.node) == "ADDM(x, p, 0, EntryToken)"
    assert (selected.folded, selected.node.vts) == ((load,), (i32, CHAIN))


def test_a_load_with_another_user_is_not_folded(toy):
    t = toy(FOLDING)
    load = t.load(t.value("p"))
    total = t.dag.binary(isd.ADD, load, t.value("x"))
    t.dag.root = t.dag.binary(isd.MUL, total, load)
    t.dag.nodes()
    assert t.select(total).startswith("ADD(")


def test_a_load_is_not_folded_past_a_store(toy):
    t = toy(FOLDING)
    p = t.value("p")
    first = t.load(p)
    stored = t.dag.store(t.dag.result(first, 1), t.value("x"), p, Mem(i32, 4))
    t.dag.root = t.dag.binary(isd.ADD, t.dag.binary(isd.XOR, t.load(p, stored), 5), first)
    t.dag.nodes()
    assert t.select(t.dag.root).startswith("ADD(")
    assert any("cannot be folded" in attempt.reason for attempt in t.matcher.explain(t.dag, t.dag.root))


@pytest.mark.parametrize(("store_between", "expected"), [(False, "INCM(p, EntryToken)"), (True, None)])
def test_read_modify_write(toy, store_between, expected):
    t = toy(FOLDING)
    load = t.load(t.value("p"))
    chain = t.dag.result(load, 1)
    if store_between:
        chain = t.dag.store(chain, t.value("x"), t.value("q"), Mem(i32, 4))
    t.dag.root = t.dag.store(chain, t.dag.binary(isd.ADD, load, 1), t.value("p"), Mem(i32, 4))
    t.dag.nodes()
    assert t.select(t.dag.root) == expected


@pytest.mark.parametrize(
    "results", ["llvm_any_ty", "llvm_i16_ty, llvm_i16_ty", "llvm_anyint_ty, LLVMMatchType<0>"]
)
def test_an_intrinsic_with_two_results(toy, results):
    t = toy(f"""def int_toy_divm : Intrinsic<[{results}], [llvm_i16_ty, llvm_i16_ty], [IntrNoMem]>;
    def DIVM : Inst<(outs HALF:$q, HALF:$r), (ins HALF:$a, HALF:$b)>;
    def : Pat<(int_toy_divm i16:$a, i16:$b), (DIVM $a, $b)>;""")
    operands = t.value("x", i16), t.value("y", i16)
    node = t.matcher.select(t.dag, t.dag.multi("llvm.toy.divm", (i16, i16), *operands)).node
    assert (shown(node), node.vts) == ("DIVM(x, y)", (i16, i16))
    for wrong in ((i16,), (i16, f32), (i16, i16, i16)):
        assert t.select(t.dag.multi("llvm.toy.divm", wrong, *operands)) is None


def test_each_failed_attempt_names_its_line_and_its_check(toy):
    t = toy("""def Never : Predicate<[{ False }]>;
    def : Pat<(xor GPR:$a, simm8:$b), (ADDI $a, $b)>;
    def : Pat<(xor GPR:$a, GPR:$b), (ADD $a, $b)>, Requires<[Never]>;""")
    node = t.dag.binary(isd.XOR, t.value("x"), 1000)
    reasons = [(attempt.location, attempt.reason) for attempt in t.matcher.explain(t.dag, node)]
    failed_range = "fails the predicate of simm8 at toy.td:7: -128 <= Imm <= 127"
    assert reasons == [
        (f"toy.td:{FIRST_LINE + 1}", f"operand 1 of xor ({node.ops[1]!r}) {failed_range}"),
        (f"toy.td:{FIRST_LINE + 1}", f"operand 0 of xor ({node.ops[0]!r}) is not Constant"),
        (f"toy.td:{FIRST_LINE + 2}", "the target lacks Never"),
    ]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("def : Pat<(add GPR:$x, GPR:$y), (ADD $y, $x)>;", ["duplicates the one at toy.td:9"]),
        (
            "def : Pat<(sub i16:$a, i16:$b), (ADD $a, $b)>;",
            ["contradiction", "$a is i16 (as the source pattern declares)", "i32 (as $a of ADD at toy.td:9"],
        ),
        (
            "def : Pat<(sub GPR:$a, HALF:$b), (ADD $a, $a)>;",
            ["is i32", "GPR at toy.td:4", "$b is i16", "by sub"],
        ),
        ("def : Pat<(fadd GPR:$a, GPR:$b), (ADD $a, $b)>;", ["floating point (by fadd", "$a is i32"]),
        ("def : Pat<(i32 (trunc HALF:$a)), (COPY $a)>;", ["must be narrower than"]),
        ("def : Pat<(sub GPR:$a), (ADD $a, $a)>;", ["sub takes 2 operands, not 1"]),
        ("def : Pat<(sub GPR:$a, GPR:$b), (ADD $a)>;", ["ADD takes 2 operands, not 1"]),
        ("def : Pat<(sub GPR:$a, GPR:$b), (ADD $a, $c)>;", ["$c is not a name in the source"]),
        (
            "def : Pat<(uaddo GPR:$a, GPR:$b), (ADD $a, $b)>;",
            ["the source has 2 results, but the output has 1"],
        ),
        ("def : Pat<(abs GPR:$a), (COPY (COPY $a))>;", ["cannot be inferred"]),
        (
            "def bad : ImmLeaf<i32, [{ return Imm; }]>; def : Pat<(abs bad:$a), (ADDI R0, $a)>;",
            ["not a Python"],
        ),
    ],
)
def test_a_bad_pattern_fails_to_load_with_its_line(toy, text, parts):
    with pytest.raises(TargetError) as raised:
        toy(text)
    assert f"toy.td:{FIRST_LINE}: " in str(raised.value)
    for part in parts:
        assert part in str(raised.value)


def test_the_cache_is_used_until_a_file_changes(toy, tmp_path, monkeypatch):
    compiled = []
    original = compiler.compile_description
    monkeypatch.setattr(compiler, "compile_description", lambda file: compiled.append(file) or original(file))
    (tmp_path / "more.td").write_text("")
    toy('include "more.td"')
    cache._LOADED.clear()  # as in a new process
    assert toy('include "more.td"').description.instructions["COPY"] is COPY
    assert len(compiled) == 1
    (tmp_path / "more.td").write_text("def NOP : Instruction;")
    assert "NOP" in toy('include "more.td"').description.instructions
    for entry in (tmp_path / "cache").rglob("*.pickle"):
        entry.write_bytes(entry.read_bytes()[:500])
    cache._LOADED.clear()
    assert "NOP" in toy('include "more.td"').description.instructions
    assert len(compiled) == 3
