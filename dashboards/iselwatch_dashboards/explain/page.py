"""One function's trace as one HTML page that needs nothing else."""

import base64
import hashlib
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from iselwatch_dashboards.explain import layout
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.results import Failed
from iselwatch_services.triage.explain.traces import Block, Phase, Trace
from iselwatch_services.triage.models import Explanation

LARGEST_GRAPH = 400
"""A DAG with more nodes is only listed: its drawing would be a tangle."""


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_STYLE, _SCRIPT = _asset("page.css"), _asset("page.js")
POLICY = f"default-src 'none'; style-src {_source(_STYLE)}; script-src {_source(_SCRIPT)}"
"""The page's Content-Security-Policy."""


@dataclass(frozen=True)
class _Column:
    index: int
    phase: Phase
    fresh: set[str]
    drawing: layout.Drawing | None
    idle_after: list[str]  # the phases that followed and changed nothing


@dataclass(frozen=True)
class Stored:
    """What a run made of the function, perhaps with another engine, and in later stages too."""

    run: Run
    failure: Failed | None
    address: str


def render(explanation: Explanation, trace: Trace, stored: Stored | None = None) -> str:
    templates = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return templates.from_string(_asset("page.html")).render(
        about=explanation,
        trace=trace,
        stored=stored,
        columns=[_columns(block) for block in trace.blocks],
        data=trace.model_dump(mode="json", include={"ir", "blocks"}),
        box_height=layout.HEIGHT,
        policy=POLICY,
        style=Markup(_STYLE),
        script=Markup(_SCRIPT),
    )


def _columns(block: Block) -> list[_Column]:
    columns: list[_Column] = []
    for index, phase in enumerate(block.phases):
        earlier = block.phases[index - 1] if index else None
        if earlier and phase.is_like(earlier):
            columns[-1].idle_after.append(phase.name)
        else:
            drawing = layout.draw(phase.nodes) if len(phase.nodes) <= LARGEST_GRAPH else None
            columns.append(_Column(index, phase, phase.made_since(earlier), drawing, []))
    return columns
