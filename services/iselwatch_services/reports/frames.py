"""The columns that several reports share."""

from collections.abc import Sequence

import pandas as pd

from iselwatch_services.results.outcomes import OF_RUNS
from iselwatch_services.results.totals import Totals

OUTCOMES = [outcome.value for outcome in OF_RUNS]
COUNTED = ["functions", *OUTCOMES, "instructions", "ir_instructions", "select_us", "bytes"]


def frame_of(rows: Sequence[Sequence[object]], columns: Sequence[str]) -> pd.DataFrame:
    """With types that allow gaps, or a column of integers with one gap would become floats."""
    return pd.DataFrame(list(rows), columns=list(columns), dtype=object).convert_dtypes()


def totals_row(totals: Totals) -> list[int]:
    outcomes = [totals.ends[outcome] for outcome in OUTCOMES]
    return [
        totals.functions,
        *outcomes,
        totals.instructions,
        totals.ir_instructions,
        totals.select_us,
        totals.bytes,
    ]


def with_rates(frame: pd.DataFrame) -> pd.DataFrame:
    """Lost results say nothing about an engine, so they count neither for it nor against it."""
    judged = frame["functions"] - frame["lost"]
    derived = {
        "failed": ("functions", judged - frame["ok"]),
        "success_rate": ("failed", _ratio(frame["ok"], judged)),
        "instructions_per_ir": ("ir_instructions", _ratio(frame["instructions"], frame["ir_instructions"])),
    }
    for name, (after, values) in derived.items():
        frame.insert(list(frame).index(after) + 1, name, values)
    return frame


def _ratio(part: "pd.Series[int]", whole: "pd.Series[int]") -> "pd.Series[float]":
    return (part / whole.where(whole > 0)).round(6)
