"""Units: which module of a corpus is compiled for which target, with which flags."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from iselwatch_services.errors import InputError
from iselwatch_services.runs.models import Run
from iselwatch_services.targets import Target, parse_target
from iselwatch_services.triples import check_triple


class Unit(NamedTuple):
    module_id: int | None  # None stands for one unit for each module of the corpus
    target: Target
    name: str  # of the target, as the user knows it


def checked_target(name: str, allow_unknown: bool) -> Target:
    target = parse_target(name)
    if not allow_unknown:
        check_triple(target.triple)
    return target


def every_module_on(names: Iterable[str], allow_unknown: bool) -> list[Unit]:
    return [Unit(None, checked_target(name, allow_unknown), name) for name in names]


def units_of(run: Run) -> list[Unit]:
    return [
        Unit(module_id, Target.of(target.target), target.name)
        for target in run.targets
        for module_id in ([None] if target.modules is None else target.modules)
    ]


def by_target(units: Iterable[Unit]) -> list[dict[str, Any]]:
    """The rows of `run_targets`."""
    names: dict[str, str] = {}
    modules: dict[str, set[int | None]] = {}
    for unit in units:
        names.setdefault(unit.target.spec, unit.name)
        modules.setdefault(unit.target.spec, set()).add(unit.module_id)
    if not names:
        raise InputError("a run needs at least one target")
    return [
        {
            "position": position,
            "name": names[spec],
            "target": spec,
            "modules": None if None in ids else sorted(filter(None, ids)),
        }
        for position, (spec, ids) in enumerate(modules.items())
    ]
