"""What running a function's code can show."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from iselwatch_services.checks.check import CheckJob, CheckOutput
from iselwatch_services.store.bulk import insert_or_ignore
from iselwatch_services.store.schema import wrong_code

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
    def store(self, conn: Connection, job_id: int, payload: CheckJob) -> None:
        """Code that agrees with code that is known to be wrong is wrong too: the inputs are the same."""
        super().store(conn, job_id, payload)
        known = select(wrong_code).filter_by(module_id=payload.module, target=payload.target)
        for row in [] if payload.base else conn.execute(known).all():
            before, after = payload.codes.get(row.ordinal, ("", ""))
            found = self.findings.get(row.ordinal)
            if found and found.outcome == ExecutionOutcome.AGREES and before == row.finished.hex():
                heir = row._asdict() | {"finished": bytes.fromhex(after)}
                conn.execute(insert_or_ignore(conn, wrong_code).values(heir))
