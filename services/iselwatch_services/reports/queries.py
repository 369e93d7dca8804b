"""What each report can be asked."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from iselwatch_services.corpora.sweep_names import Shape
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.runs.series import OfSeries


class ReportQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")


class OfRun(ReportQuery):
    run: Id
    target: Phrase | None = Field(None, description="By default, each target of the run.")


class SlowestQuery(OfRun):
    limit: int = Field(20, ge=1, le=1000, description="For each target.")


class OpcodeQuery(OfRun):
    opcode: Phrase = Field(description="As MIR spells it.")
    limit: int = Field(1000, ge=1, le=100_000)
    offset: int = Field(0, ge=0, le=2**31 - 1)


class Support(StrEnum):
    NATIVE = "native"
    EXPANDED = "expanded"
    LIBRARY_CALL = "library call"
    FAILS = "fails"
    MISCOMPILED = "miscompiled"
    LOST = "lost"


class SupportQuery(OfRun):
    operation: Phrase | None = Field(None, description="A glob, such as `fptosi*`.")
    type: Phrase | None = Field(None, description="A glob, such as `v*f16`.")
    shape: Shape | None = None
    support: Support | None = None
    forms: bool = Field(False, description="A row for each form of an operation, such as `by_7`.")


class TrendQuery(OfSeries):
    last: int = Field(30, ge=1, le=1000, description="How many of the newest versions.")


class FunctionQuery(TrendQuery):
    function: Phrase
    module: Phrase | None = None


class SignatureQuery(OfSeries):
    signature: Phrase
