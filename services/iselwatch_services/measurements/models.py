"""Code size and selection time, as a report gives them."""

from pydantic import BaseModel, Field

from iselwatch_services.runs.summary import FunctionRef


class SizeChange(FunctionRef):
    base_bytes: int
    head_bytes: int


class TargetSize(BaseModel):
    """Object code of the functions whose selection changed."""

    target: str
    functions: int = 0
    base_bytes: int = 0
    head_bytes: int = 0
    grew: int = 0
    shrank: int = 0
    most_grown: list[SizeChange] = []
    unmeasured: dict[str, int] = Field({}, description="How many functions could not be measured, by reason.")


class Ratio(BaseModel):
    """Head's time over base's, with its confidence interval."""

    estimate: float
    low: float
    high: float


class Slowdown(FunctionRef):
    base_us: int = Field(description="The median of the samples.")
    head_us: int
    ratio: Ratio


class TargetTiming(BaseModel):
    target: str
    functions: int = 0
    total: Ratio | None = None
    slower: list[Slowdown] = Field([], description="The 100 worst at most.")
    slower_count: int = 0
    unmeasured: dict[str, int] = {}
