"""What each report can be asked."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from iselwatch_services.corpora.sweep_names import Shape
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.series import OfSeries
from iselwatch_services.signatures.history import History, Status


class ReportQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")


class OfRun(ReportQuery):
    run: Id
    target: Phrase | None = Field(None, description="By default, each target of the run.")


class OpcodesQuery(OfRun):
    search: Phrase = Field("", description="A part of the opcode, in either letter case.")

    def admits(self, opcode: str) -> bool:
        return self.search.lower() in opcode.lower()


class SlowestQuery(OfRun):
    limit: int = Field(20, ge=1, le=1000, description="For each target.")


class OpcodeFileQuery(OfRun):
    """A file has no room for a note that more follows, so it is whole unless a limit is asked for."""

    opcode: Phrase = Field(description="As MIR spells it.")
    limit: int | None = Field(None, ge=1, le=100_000)
    offset: int = Field(0, ge=0, le=2**31 - 1)


class OpcodeQuery(OpcodeFileQuery):
    limit: int = Field(1000, ge=1, le=100_000)


class SymbolQuery(OfRun):
    symbol: Phrase = Field(description="Or a glob.")


class OfComparison(ReportQuery):
    comparison: Id
    target: Phrase | None = None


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


class SignaturesQuery(OfSeries):
    status: Status | None = None
    outcome: Outcome | None = None
    changed_in: Phrase | None = Field(None, description="Only those whose status changed in this version.")
    search: Phrase = Field("", description="A part of the signature or its summary, in either letter case.")

    def admits(self, history: History) -> bool:
        about = history.about
        return (
            self.status in (None, history.status)
            and self.outcome in (None, about.outcome)
            and self.changed_in in (None, history.status != Status.FAILING and history.since)
            and self.search.lower() in f"{about.signature} {about.summary}".lower()
        )


class SignatureQuery(OfSeries):
    signature: Phrase
