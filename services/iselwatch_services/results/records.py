"""What a worker hands to the store."""

import builtins
import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from iselwatch_services.results.outcomes import Outcome

UNLISTED = -1
"""The ordinal of the one result of a module whose functions are unknown."""

INPUT_NAME = "<module>"
"""Stands for the module's path in stored messages: one module may have many paths."""

DETAIL = "\t"
"""In a line of a canonical listing, it starts what is no opcode or explicit operand: an implicit register, an
atomic ordering, or a whole line on a stack object, a constant or a jump table."""


@dataclass(frozen=True)
class Signature:
    outcome: Outcome
    architecture: str
    pass_name: str
    summary: str
    vague: bool = False
    stage: str = "selection"  # or "finish", or "execution"

    @cached_property
    def key(self) -> str:
        # Releases change the case and the closing punctuation of one and the same message.
        wording = self.summary.lower().rstrip(".! ")
        stage = [] if self.stage == "selection" else [self.stage]  # policy files hold keys without one
        described = json.dumps([self.outcome, self.architecture, self.pass_name, wording, *stage])
        return hashlib.sha256(described.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Failure:
    signature: Signature
    message: str
    stderr: str = ""
    case: bytes | None = None  # the input on which the engine fails so
    flaky: bool = False
    varies: bool = False
    command: str | None = None  # that shows it again, if running the engine on `case` does not


@dataclass(frozen=True)
class Listing:
    mir: str
    canonical: str  # without register numbers, IR names, metadata and flags; see `DETAIL`
    opcodes: list[str]
    instructions: int  # real ones: no copies, PHIs or other pseudos
    libcalls: list[str]


@dataclass(frozen=True)
class Finished:
    """A function's object code. A figure that the target or the engine cannot give is None."""

    bytes: int | None
    frame_bytes: int | None
    spills: int | None
    needs: list[str]  # undefined symbols that the code refers to, and the module does not name
    digest: builtins.bytes  # 16 bytes; of the code, and of the constants and tables that it refers to
    text: str  # for a diff: a line for each instruction and constant, with `bb.N:` labels
    refusal: Failure | None = None  # by the machine verifier, which plain llc does not ask


@dataclass(frozen=True)
class Selected:
    listing: Listing
    select_us: int | None
    profile: dict[str, Any] | None = None
    fell_back: bool = False  # GlobalISel gave the function to SelectionDAG
    suspect: Failure | None = None  # the engine did not know an llvm.* intrinsic, and made it a call
    finish: Finished | Failure | None = None  # None if it was not asked for
    miscompile: Failure | None = None
    execution: dict[str, Any] | None = None  # what running its code showed


@dataclass
class ShardOutput:
    results: dict[int, Selected | Failure] = field(default_factory=dict)  # by ordinal
    warnings: list[str] = field(default_factory=list)
