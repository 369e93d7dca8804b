"""The gate's policy: which failures are known, and how much worse the code may get."""

from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.checks.check import Check
from iselwatch_services.checks.fields import with_fields
from iselwatch_services.paging import Phrase
from iselwatch_services.signatures.narrowing import Glob, Link, Narrowed, Reason

Percent = Annotated[float, Field(ge=0, le=1e6, strict=True)]


class KnownFailure(Narrowed):
    model_config = ConfigDict(extra="forbid", frozen=True)

    signature: Annotated[
        str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^\s*[0-9a-fA-F]{16}\s*$")
    ]
    reason: Reason
    link: Link | None = None


@with_fields(
    (key, Percent | None, Field(None, description=limit.description))
    for check in CHECKS
    for key, limit in check.limits.items()
)
class Limits(BaseModel):
    """The growth from base to head, in percent, past which the gate fails."""

    model_config = ConfigDict(extra="forbid")

    instructions_percent: Percent | None = Field(None, description="Of one target's total.")
    function_instructions_percent: Percent | None = Field(None, description="Of any one function.")
    bytes_percent: Percent | None = Field(None, description="Of one target's object code.")
    function_bytes_percent: Percent | None = Field(None, description="Of any one function's.")
    frame_bytes_percent: Percent | None = Field(None, description="Of one target's stack frames together.")
    unreadable_percent: Percent | None = Field(
        None, description="No growth, but the share of all functions that base may be unable to read."
    )


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid")

    known_failure: list[KnownFailure] = Field([], max_length=10_000)
    forbidden_calls: list[Glob] = Field(
        [], max_length=10_000, description="No function may newly need these."
    )
    limits: Limits = Limits()

    def forbids(self, symbol: str) -> bool:
        """Apple's linker shows one more underscore."""
        return any(
            fnmatchcase(symbol, glob) or (glob.startswith("___") and fnmatchcase(f"_{symbol}", glob))
            for glob in self.forbidden_calls
        )

    @field_validator("forbidden_calls")
    @classmethod
    def _as_symbols(cls, entries: list[str]) -> list[str]:
        words = (word.removeprefix("@") for entry in entries for word in entry.replace(",", " ").split())
        return list(filter(None, words))

    @field_validator("known_failure")
    @classmethod
    def _each_once(cls, entries: list[KnownFailure]) -> list[KnownFailure]:
        seen = set()
        for entry in entries:
            if (key := (entry.signature, entry.module, entry.function, entry.target)) in seen:
                raise ValueError(f"signature {entry.signature} is listed twice")
            seen.add(key)
        return entries


@with_fields((check.name, bool, Field(check.is_default, description=check.help)) for check in CHECKS)
class Checks(BaseModel):
    """What a comparison does beyond pairing results."""

    model_config = ConfigDict(extra="forbid")

    policy: Policy | None = Field(None, description="By default, the one that is stored with head's corpus.")
    policy_name: Phrase | None = Field(None, description="What the report calls it.")
    size: bool = Field(False, description="Sizes are reported with or without it.")

    def wants(self, check: Check[Any, Any]) -> bool:
        limits = (self.policy or Policy()).limits
        return getattr(self, check.name) or any(getattr(limits, key) is not None for key in check.limits)
