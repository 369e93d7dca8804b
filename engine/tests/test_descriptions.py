"""Every instruction of every target exists in LLVM with the operands that its description gives."""

from pathlib import Path

import pytest

import iselwatch_engine
from engine_support.toolchain import PLATFORMS, StepFailed, Toolchain
from iselwatch_engine.mir.description import GENERIC_INSTRUCTIONS
from iselwatch_engine.patterns import load_description
from iselwatch_testing.programs import need

TARGETS = Path(iselwatch_engine.__file__).parent / "targets"
# Operands without a range that hold a symbol or a block cannot be made up.
NUMERIC = ("shift", "extension", "amount")


def function(name, instruction):
    lines, operands = [], []
    for operand in instruction.ins:
        if operand.register_class:
            operands.append(f"%{len(lines)}")
            lines.append(f"{operands[-1]}:{operand.register_class.name} = IMPLICIT_DEF")
        else:
            operands.append(str(operand.values[-1] if operand.values else 0))
    results = [
        f"{'early-clobber ' * out.early_clobber}%{len(lines) + index}:{out.register_class.name}"
        for index, out in enumerate(instruction.outs)
    ]
    operands += [f"implicit-def {register}" for register in instruction.defs]
    operands += [f"implicit undef {register}" for register in instruction.uses]
    lines.append(f"{', '.join(results)}{' = ' * bool(results)}{instruction.name} {', '.join(operands)}")
    return (
        f"---\nname: {name}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    "
        + "\n    ".join(lines)
        + "\n...\n"
    )


def is_plain(instruction):
    return (
        instruction.name not in GENERIC_INSTRUCTIONS
        and not instruction.uses_custom_inserter
        and all(each.register_class or each.values or each.name in NUMERIC for each in instruction.ins)
    )


@pytest.mark.parametrize("target", [name for name in PLATFORMS if (TARGETS / name).is_dir()])
def test_llvm_verifies_each_instruction(target, tmp_path):
    need("llc-22")
    instructions = load_description(TARGETS / target / f"{target}.td").instructions
    plain = [function(name, each) for name, each in instructions.items() if is_plain(each)]
    assert len(plain) > 50
    Toolchain(target, tmp_path).llc("".join(plain), "-x=mir", "-run-pass=none", "-verify-machineinstrs")


def test_a_wrong_register_class_is_noticed(tmp_path):
    need("llc-22")
    add = load_description(TARGETS / "aarch64/aarch64.td").instructions["ADDXrr"]
    wrong = function("wrong", add).replace("gpr64", "gpr32")
    with pytest.raises(StepFailed, match="Illegal virtual register"):
        Toolchain("aarch64", tmp_path).llc(wrong, "-x=mir", "-run-pass=none", "-verify-machineinstrs")
