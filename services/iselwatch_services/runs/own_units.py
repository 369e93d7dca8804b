"""The units that a corpus's modules name themselves: by their triple, and by their RUN lines."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlalchemy import Connection, select

from iselwatch_services.corpora.outlines import RunLine
from iselwatch_services.errors import InputError
from iselwatch_services.runs.models import Run, RunLines, UnusedLines
from iselwatch_services.runs.units import Unit
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import corpus_modules, modules
from iselwatch_services.targets import (
    DEFAULT_TRIPLE,
    NO_TARGET,
    PRESETS,
    Target,
    is_triple,
    parse_target,
    same_triple,
    target_of_line,
)
from iselwatch_services.text import plural

_NAMED_TRIPLES = 3


def own_units(conn: Connection, run: Run) -> tuple[list[Unit], RunLines | None]:
    """By target. A module that no worker could list gets one too, so that its loss is a result."""
    found = _modules(conn, run)
    lines = run.run_lines and _Lines(run.run_lines.default_targets)
    units = [
        Unit(module.id, target, target.spec)
        for module in found
        for target in [
            *(
                [_own_target(module.triple, is_pic=module.is_pic)]
                if run.by_module or module.triple is None
                else ()
            ),
            *(lines.targets_of(module) if lines else ()),
        ]
    ]
    return sorted(units, key=lambda unit: unit.name), lines.counts() if lines else None


def why_none(units: Sequence[Unit], lines: RunLines | None, found_all: bool) -> str | None:
    if not found_all or any(unit.target != NO_TARGET for unit in units):
        return None
    if lines is None:
        return "no module names a target triple; give a --target"
    if not lines.unused:
        return "no module has a RUN line that calls llc"
    return f"none of the llc RUN lines can be used; in {lines.unused[0].example}, {lines.unused[0].reason}"


def replaced_triples(conn: Connection, run: Run) -> dict[str, str]:
    """A warning for each target that takes the place of the triple that some module names."""
    found, warnings = _modules(conn, run), {}
    named: defaultdict[int, list[str]] = defaultdict(list)
    for module in found:
        named[module.id] += filter(None, [module.triple])
    for target in run.targets:
        ours = Target.of(target.target).triple
        counted = Counter(triple for each in target.modules or named for triple in named[each])
        others = Counter(
            {triple: count for triple, count in counted.items() if not same_triple(triple, ours)}
        )
        if others:
            some = ", ".join(triple for triple, _ in others.most_common(_NAMED_TRIPLES))
            warnings[target.target] = (
                f"{ours} replaces the triple of {plural(others.total(), 'module')}: "
                f"{some}{', ...' * (len(others) > _NAMED_TRIPLES)}"
            )
    return warnings


def _modules(conn: Connection, run: Run) -> Sequence[AnyRow]:
    """Once for each path."""
    query = select(*modules.c["id", "triple", "is_pic", "run_lines"], corpus_modules.c.path).join(
        corpus_modules
    )
    ours = query.where(corpus_modules.c.corpus_id == run.corpus.id)
    return conn.execute(ours.order_by(corpus_modules.c.position)).all()


def _own_target(triple: str | None, *, is_pic: bool = False) -> Target:
    """llc does not heed the module's PIC level, and would compile a shared library as nobody ships it."""
    if not triple or not is_triple(triple):
        return NO_TARGET
    spelt = f"{triple}-unknown-unknown" if triple in PRESETS else triple  # or it would mean the preset
    return Target(spelt, relocation="pic" if is_pic else "")


class _Lines:
    def __init__(self, default_targets: list[str]) -> None:
        self._counts = RunLines(default_targets=default_targets)
        self._defaults = [parse_target(name) for name in default_targets] or [Target(DEFAULT_TRIPLE)]
        self._unused: dict[str, UnusedLines] = {}

    def targets_of(self, module: AnyRow) -> list[Target]:
        lines = [RunLine(*fields) for fields in module.run_lines or ()]
        targets = list(dict.fromkeys(target for line in lines for target in self._read(line, module)))
        self._counts.lines += len(lines)
        self._counts.units += len(targets)
        self._counts.modules_left_out += not targets
        return targets

    def counts(self) -> RunLines:
        unused = sorted(self._unused.values(), key=lambda each: -each.count)
        used = self._counts.lines - sum(each.count for each in unused)
        return self._counts.model_copy(update={"used": used, "unused": unused})

    def _read(self, line: RunLine, module: AnyRow) -> Iterator[Target]:
        try:
            if line.obstacle:
                raise InputError(line.obstacle)
            own = _own_target(module.triple)
            defaults = self._defaults if own == NO_TARGET else [replace(own, triple=module.triple)]
            yield from [target_of_line(line.words, default) for default in defaults]
        except InputError as error:
            first = UnusedLines(reason=str(error), example=f"{module.path}:{line.line}")
            self._unused.setdefault(first.reason, first).count += 1
