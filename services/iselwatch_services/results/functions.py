"""Naming a function in an answer."""

from typing import Any, Self

from pydantic import BaseModel, Field, model_validator


class NamedFunction(BaseModel):
    module: str
    function: str | None
    target: str
    demangled: str | None = Field(None, description="The same as `function` if that is not mangled.")
    source: str | None = Field(None, description="FILE:LINE. Null without line tables.")

    @model_validator(mode="after")
    def _has_a_name_to_read(self) -> Self:
        self.demangled = self.demangled or self.function
        return self

    @property
    def is_mangled(self) -> bool:
        return self.demangled != self.function

    @property
    def whereabouts(self) -> str:
        return f" at {self.source}" if self.source else ""

    def __str__(self) -> str:
        name = "" if self.function is None else f" {'@' * (not self.is_mangled)}{self.demangled}"
        return f"{self.module}{name}{self.whereabouts} [{self.target}]"


class FunctionRef(NamedFunction):
    modules: int = Field(1, description="How many define this inline function, with the same results.")

    @property
    def whereabouts(self) -> str:
        return super().whereabouts + f" in {self.modules:,} modules" * (self.modules > 1)


class DiffedFunction(FunctionRef):
    diff: str | None = Field(None, description="Of its code, or else of its selection; for the first few.")


def names_in(row: Any) -> dict[str, Any]:
    """From a row with `path` and the columns of `functions`."""
    return {"module": row.path, "function": row.name, "demangled": row.demangled, "source": row.source}
