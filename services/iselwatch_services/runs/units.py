"""Units: which module of a corpus is compiled for which target, with which flags."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from iselwatch_services.runs.models import Run, RunLines
from iselwatch_services.targets import OWN_TARGET, Target, parse_target
from iselwatch_services.triples import check_triple


class Unit(NamedTuple):
    module_id: int | None  # None stands for one unit for each module of the corpus
    target: Target
    name: str  # of the target, as the user knows it


class Units(NamedTuple):
    """Those that a run is asked for. What the modules themselves name is known once they are listed."""

    given: Sequence[Unit] = ()
    by_module: bool = False
    run_lines: RunLines | None = None

    @property
    def is_empty(self) -> bool:
        return not any(self)

    def equals(self, other: "Units") -> bool:
        return {unit[:2] for unit in self.given} == {u[:2] for u in other.given} and self[1:] == other[1:]


def checked_target(name: str, allow_unknown: bool) -> Target:
    target = parse_target(name)
    if not allow_unknown and not target.expects:
        check_triple(target.triple)
    return target


def units_for(targets: Sequence[str], run_lines: bool, allow_unknown: bool) -> Units:
    """With RUN lines, a target is for those that name none."""
    named = [Unit(None, checked_target(name, allow_unknown), name) for name in targets if name != OWN_TARGET]
    if run_lines:
        return Units((), OWN_TARGET in targets, RunLines(default_targets=[unit.name for unit in named]))
    return Units(named, OWN_TARGET in targets)


def units_of(run: Run) -> Units:
    """As they were asked for, so that they serve for another corpus too."""
    given = [
        Unit(module_id, Target.of(target.target), target.name)
        for target in run.targets
        for module_id in ([None] if target.modules is None else target.modules)
        if module_id is None or not run.has_own_units
    ]
    return Units(
        given, run.by_module, run.run_lines and RunLines(default_targets=run.run_lines.default_targets)
    )


def by_target(units: Iterable[Unit]) -> list[dict[str, Any]]:
    """The rows of `run_targets`."""
    names: dict[str, str] = {}
    modules: dict[str, set[int | None]] = {}
    for unit in units:
        names.setdefault(spec := unit.target.spec, unit.name)
        modules.setdefault(spec, set()).add(unit.module_id)
    return [
        {
            "position": position,
            "name": names[spec],
            "target": spec,
            "modules": None if None in ids else sorted(filter(None, ids)),
        }
        for position, (spec, ids) in enumerate(modules.items())
    ]
