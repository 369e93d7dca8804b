"""The DAG after each phase, pinned as text; and the checks that guard the phases."""

import os
import re
from pathlib import Path

import pytest

from engine_support.running import llc
from iselwatch_engine import combine, pipeline
from iselwatch_engine.dag import isd
from iselwatch_engine.errors import InvariantError
from iselwatch_engine.legalize import expansions
from iselwatch_engine.mir.checks import check_dominance, check_function
from iselwatch_engine.mir.description import COPY, Instruction, Operand, RegisterClass
from iselwatch_engine.mir.function import MachineFunction, MachineInstr

DATA = Path(__file__).parent / "data/phases"
TIMES_EIGHT = "define i32 @f(i32 %a) {\n%r = mul i32 %a, 8\nret i32 %r\n}"
ABS = "define i32 @f(i32 %a) {\n%r = call i32 @llvm.abs.i32(i32 %a, i1 false)\nret i32 %r\n}"


def renumbered(dump):
    """Node numbers depend on how many nodes were made and dropped, which is nobody's concern."""
    blocks = []
    for block in dump.split("\n\n"):
        numbers = {}
        blocks.append(
            re.sub(r"\bt\d+\b", lambda m, seen=numbers: f"t{seen.setdefault(m[0], len(seen))}", block)
        )
    return "\n\n".join(blocks)


@pytest.mark.parametrize("phase", [name for name in pipeline.PHASE_NAMES if name != "schedule"])
def test_golden(phase):
    outcome = llc("riscv64", DATA / "scale.ll", "-verify-dag", f"-dump-after={phase}")
    golden = DATA / f"scale.{phase}.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(renumbered(outcome.errors))
    assert renumbered(outcome.errors) == golden.read_text(), (
        "if this is right: UPDATE_GOLDEN=1 pytest " + __file__
    )


def test_a_combine_that_changes_the_value_is_caught(monkeypatch):
    monkeypatch.setitem(combine.RULES, isd.MUL, lambda dag, node: dag.binary(isd.SHL, node.ops[0], 2))
    errors = llc("dsp", TIMES_EIGHT, "-evaluate-dag").errors
    assert errors.startswith("LLVM ERROR: The phase combine1 changed what a block does\nIn function: f\n")


def test_an_expansion_that_relies_on_undefined_bits_is_caught(monkeypatch):
    def careless(dag, node):
        return dag.resize(dag.resize(node.ops[0], dag.target.boolean), node.vt)

    monkeypatch.setitem(expansions._FROM_OTHER_OPERATIONS, isd.ABS, careless)
    assert "The phase legalize-ops changed" in llc("dsp", ABS, "-evaluate-dag").errors


def test_an_ill_typed_node_is_caught(monkeypatch):
    def mixed(dag, node):
        return dag.node(isd.SHL, node.vt, node.ops[0], dag.constant(3, dag.target.boolean))

    monkeypatch.setitem(combine.RULES, isd.MUL, mixed)
    assert "LLVM ERROR: Ill-typed node: " in llc("dsp", TIMES_EIGHT, "-verify-dag").errors


@pytest.mark.parametrize(
    ("phase", "ir", "complaint"),
    [
        ("legalize-types", TIMES_EIGHT, "Illegal type"),
        ("legalize-ops", ABS, "Illegal operation"),
        ("select", ABS, "Unselected"),
    ],
)
def test_a_phase_that_leaves_its_work_undone_is_caught(monkeypatch, phase, ir, complaint):
    lazy = [each._replace(run=lambda dag: None) if each.name == phase else each for each in pipeline.PHASES]
    monkeypatch.setattr(pipeline, "PHASES", lazy)
    assert f"LLVM ERROR: {complaint}" in llc("riscv64", ir, "-verify-dag").errors


def machine_function(blocks):
    function = MachineFunction("f")
    function.blocks = [function.new_block(None) for _ in range(blocks)]
    return function, function.new_register(RegisterClass("gpr", (), frozenset()))


def test_an_immediate_that_does_not_fit_is_caught():
    function, register = machine_function(1)
    move = Instruction("MOVE", ins=(Operand("imm", values=range(4096)),))
    function.blocks[0].instructions.append(MachineInstr(move, [register], [4097]))
    with pytest.raises(InvariantError, match=r"4097 does not fit \$imm"):
        check_function(function)


def test_a_second_definition_is_caught():
    function, register = machine_function(1)
    function.blocks[0].instructions += [MachineInstr(COPY, [register], ["$x0"])] * 2
    with pytest.raises(InvariantError, match="defined twice"):
        check_function(function)


def test_a_use_that_its_definition_does_not_dominate_is_caught():
    function, register = machine_function(3)
    entry, side, join = function.blocks
    entry.successors, side.successors = [side, join], [join]
    side.instructions.append(MachineInstr(COPY, [register], ["$x0"]))
    join.instructions.append(MachineInstr(COPY, ["$x1"], [register]))
    with pytest.raises(InvariantError, match="does not dominate"):
        check_dominance(function)


def test_a_long_chain_of_values_needs_no_recursion():
    lines = [f"%v{n + 1} = {('add', 'xor')[n % 2]} i32 %v{n}, %b" for n in range(3000)]
    ir = "\n".join(["define i32 @f(i32 %v0, i32 %b) {", *lines, "ret i32 %v3000", "}"])
    assert llc("riscv64", ir).opcodes.count("XOR") == 1500


@pytest.mark.parametrize(("step", "tables"), [(1, 1), (1000, 0)])
def test_dense_switches_become_tables_and_sparse_ones_trees(step, tables):
    cases = " ".join(f"i32 {n * step}, label %b{n}" for n in range(16))
    blocks = [f"b{n}:\nret i32 {n * n}" for n in range(17)]
    opcodes = llc(
        "riscv64",
        "\n".join(["define i32 @f(i32 %a) {", f"switch i32 %a, label %b16 [{cases}]", *blocks, "}"]),
    ).opcodes
    assert opcodes.count("PseudoBRIND") == tables
    assert tables or {"BLT", "BGE"} & set(opcodes)
