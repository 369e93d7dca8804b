"""The gate's policy: which failures are known, and how much worse the code may get."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

Percent = Annotated[float, Field(ge=0, le=1e6, strict=True)]


class KnownFailure(BaseModel):
    model_config = ConfigDict(extra="forbid")

    signature: Annotated[
        str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^\s*[0-9a-fA-F]{16}\s*$")
    ]
    reason: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000, pattern=r"^[^\x00]*$")
    ]
    link: Annotated[str, StringConstraints(max_length=2000, pattern=r"^https?://[^\s\x00]+$")] | None = None


class Limits(BaseModel):
    """The growth from base to head, in percent, past which the gate fails."""

    model_config = ConfigDict(extra="forbid")

    instructions_percent: Percent | None = Field(None, description="Of one target's total.")
    function_instructions_percent: Percent | None = Field(None, description="Of any one function.")
    bytes_percent: Percent | None = Field(None, description="Of one target's changed functions together.")
    time_percent: Percent | None = Field(
        None, description="Of one target's total, at the low end of its interval."
    )
    function_time_percent: Percent | None = Field(None, description="Of any one function, likewise.")


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid")

    known_failure: list[KnownFailure] = Field([], max_length=10_000)
    limits: Limits = Limits()

    @field_validator("known_failure")
    @classmethod
    def _each_once(cls, entries: list[KnownFailure]) -> list[KnownFailure]:
        seen = set()
        for entry in entries:
            if entry.signature in seen:
                raise ValueError(f"signature {entry.signature} is listed twice")
            seen.add(entry.signature)
        return entries


class Checks(BaseModel):
    """What a comparison does beyond pairing results. A limit on bytes or time turns its measurement on."""

    model_config = ConfigDict(extra="forbid")

    size: bool = Field(False, description="Finish the changed functions to object code.")
    timing: bool = Field(False, description="Measure selection time again, base and head in turn.")
    policy: Policy = Policy()

    @property
    def wants_size(self) -> bool:
        return self.size or self.policy.limits.bytes_percent is not None

    @property
    def wants_timing(self) -> bool:
        limits = self.policy.limits
        return self.timing or limits.time_percent is not None or limits.function_time_percent is not None
