"""A compiled target description: all that the engine needs from the TableGen files."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from iselwatch_engine.mir.description import Instruction, RegisterClass


class Intrinsic(NamedTuple):
    name: str
    has_chain: bool
    immediate_arguments: frozenset[int]


class Pattern(NamedTuple):
    """One way to select a node. A `Pat` becomes one of these for each alternative and commuted form."""

    location: str
    text: str
    opcode: str
    types: frozenset[str] | None  # the names of those that the first result may have
    operand_opcodes: tuple[tuple[int, str], ...]  # those that the pattern fixes, by position
    predicates: tuple[str, ...]  # names in Description.predicates
    # A marshalled function of the DAG and the node. It gives the replacement and the folded nodes, or else
    # the number of the check that failed and the node that failed it.
    code: bytes
    failures: tuple[str, ...]  # what to say for each check, with `{}` for the node


@dataclass(frozen=True)
class Description:
    files: tuple[Path, ...]
    register_classes: dict[str, RegisterClass]  # by MIR name, in order of definition
    instructions: dict[str, Instruction]  # by record name
    intrinsics: dict[str, Intrinsic]
    predicates: dict[str, str]  # Python expressions, by record name
    value_types: tuple[str, ...]
    patterns: list[Pattern]  # best first
