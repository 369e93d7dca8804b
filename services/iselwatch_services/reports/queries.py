"""What each report can be asked."""

from pydantic import BaseModel, ConfigDict, Field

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


class TrendQuery(OfSeries):
    last: int = Field(30, ge=1, le=1000, description="How many of the newest versions.")


class FunctionQuery(TrendQuery):
    function: Phrase
    module: Phrase | None = None


class SignatureQuery(OfSeries):
    signature: Phrase
