"""What running a function's code can show."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field

from iselwatch_services.checks.check import CheckOutput

Side = Literal["base", "head"]


class ExecutionOutcome(StrEnum):
    AGREES = "agrees"
    MISCOMPILE = "miscompile"
    ABI_CHANGE = "abi-change"
    INCONCLUSIVE = "inconclusive"
    NOT_EXECUTED = "not-executed"


class Witness(BaseModel):
    """Inputs on which the builds do different things, or not what the IR says."""

    inputs: list[str]
    right: list[str] = Field([], description="What the IR prescribes. Empty if the reference cannot tell.")
    base: list[str] = Field([], description="What base did. Empty if there is no base.")
    head: list[str] = []
    command: str = Field("", description="Shows it again, with LLVM's tools and qemu.")

    @property
    def lines(self) -> list[str]:
        parts = {"inputs": self.inputs, "right": self.right, "base": self.base, "head": self.head}
        return [f"{label}: {'; '.join(part)}" for label, part in parts.items() if part]


class Execution(BaseModel):
    outcome: ExecutionOutcome
    reason: str | None = None
    inputs: int = Field(0, description="How many ran to their end.")
    signature: str | None = Field(None, description="The key of head's failure, or else of base's.")
    witness: Witness | None = None
    wrong: list[Side] = []
    blocks: int = Field(0, description="Of the function's IR. 0 if it was not followed.")
    blocks_run: int = 0


class Executions(CheckOutput[Execution]):
    pass
