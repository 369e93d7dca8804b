"""What a job is: its type, what it is given, and what it answers."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection

# Part of every key. Raise it when the same engine and input would now give another stored result.
PIPELINE_VERSION = 3
KEY_PREFIX = f"{PIPELINE_VERSION}:"


class EngineJob(BaseModel):
    """The payload of a job that runs an engine."""

    target: str
    timeout: float = 60
    memory_mib: int


class Output(BaseModel):
    """What a job answers. It is kept on the job."""

    def store(self, conn: Connection, job_id: int, payload: Any) -> None:
        """Write what belongs in other tables, in the transaction that marks the job done."""


P = TypeVar("P", bound=BaseModel)
O = TypeVar("O", bound=Output)  # noqa: E741


@dataclass(frozen=True)
class JobSpec:
    kind: str
    engine_id: int | None
    payload: dict[str, Any]
    partner_id: int | None = None  # a second engine that the same worker must have
    done_as: str | None = None  # the key of a finished job that answers this one

    @property
    def key(self) -> str:
        if self.done_as:
            return self.done_as
        described = json.dumps([self.kind, self.engine_id, self.partner_id, self.payload], sort_keys=True)
        return KEY_PREFIX + hashlib.sha256(described.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class JobType(Generic[P, O]):
    name: str
    payload: type[P]
    output: type[O]
    handler: str
    """MODULE:FUNCTION, which takes a `JobContext` and the payload. Only workers import it."""
    resumable: bool = False
    """It keeps its progress, so a worker that is leaving need not finish it."""

    def spec(self, payload: P, engine_id: int | None = None, partner_id: int | None = None) -> JobSpec:
        return JobSpec(self.name, engine_id, payload.model_dump(mode="json"), partner_id)
