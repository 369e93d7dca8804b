"""The reference interpreter: what LLVM IR allows a function to do on one input.

program = Program(text)
outcome = program.run("f", [1, 0x10000], World(regions=[Region(0x10000, bytes(64))]))
if outcome.ending is Ending.RETURNED:
    right = outcome.result.allows(result) and outcome.memory.read(0x10000, 64).allows(memory)
"""

from iselwatch_workers.checks.execute.reference.interface import (
    Allowed,
    Answer,
    Call,
    CannotTell,
    Concrete,
    Ending,
    Memory,
    Outcome,
    Region,
    Stop,
    Trap,
    Undefined,
    World,
)
from iselwatch_workers.checks.execute.reference.program import Program

__all__ = [
    "Allowed",
    "Answer",
    "Call",
    "CannotTell",
    "Concrete",
    "Ending",
    "Memory",
    "Outcome",
    "Program",
    "Region",
    "Stop",
    "Trap",
    "Undefined",
    "World",
]
