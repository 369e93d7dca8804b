"""What a comparison's finished code takes: bytes, stack and symbols."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, func, select

from iselwatch_services.checks.check import SIDES
from iselwatch_services.comparisons.copies import Copies
from iselwatch_services.comparisons.models import NewSymbol, SizeChange, TargetSize
from iselwatch_services.comparisons.one_sided import Leftovers
from iselwatch_services.comparisons.pairs import Pairs, base, head, new_symbols
from iselwatch_services.comparisons.policy import Policy
from iselwatch_services.comparisons.tallies import EXTREMES, LISTED_FUNCTIONS, Leaders
from iselwatch_services.results.functions import FunctionRef

UNFINISHED = "an engine cannot finish it"
_FIGURES = ("bytes", "frame_bytes", "spills")


class Sizes:
    """It is given each pair that differs, and has SQL add up all."""

    def __init__(self, pairs: Pairs, ref: Callable[[Any], FunctionRef]) -> None:
        self._pairs, self._ref = pairs, ref
        self._grown: defaultdict[str, Leaders] = defaultdict(lambda: Leaders(EXTREMES))
        self._steepest: defaultdict[str, Leaders] = defaultdict(lambda: Leaders(1))
        self._shrank: Counter[str] = Counter()
        self._symbols: defaultdict[tuple[str, str], Leaders] = defaultdict(lambda: Leaders(LISTED_FUNCTIONS))

    def add(self, row: Any) -> None:
        for symbol in new_symbols(row) if self._pairs.are_finished else ():
            self._symbols[symbol, row.target].add(row)
        if row.base_bytes is None or row.head_bytes is None:
            return
        self._shrank[row.target] += row.head_bytes < row.base_bytes
        if row.head_bytes > row.base_bytes:
            self._grown[row.target].add(row, row.head_bytes - row.base_bytes)
            self._steepest[row.target].add(row, row.head_bytes / max(1, row.base_bytes))

    def by_target(self, conn: Connection, copies: Copies, leftovers: Leftovers) -> list[TargetSize]:
        pairs = self._pairs
        if not pairs.are_finished:
            return []
        both = {
            name: base.c[name].is_not(None) & head.c[name].is_not(None) for name in (*_FIGURES, "finished")
        }
        good = ~pairs.base_fails & ~pairs.head_fails
        query = select(
            pairs.shards.c.target.label("spec"),
            func.count().filter(both["bytes"]).label("functions"),
            func.count().filter(both["finished"] & ~both["bytes"]).label("as_text"),
            func.count().filter(good & ~both["finished"]).label("unfinished"),
            *(
                func.sum(side.c[name]).filter(both[name]).label(f"{side.name}_{name}")
                for side in (base, head)
                for name in _FIGURES
            ),
        )
        found = conn.execute(query.select_from(pairs.joined).group_by(pairs.shards.c.target))
        sums = {
            row.spec: {key: value for key, value in row._asdict().items() if value is not None}
            for row in found
        }
        for group in copies.groups:
            _take_back(sums[group.target], group)
        for side in SIDES:
            for spec, moved in leftovers.moved(side, "bytes").items():
                sums[spec][f"{side}_only_bytes"] = moved
        return [self._target(t.name, sums[t.target]) for t in pairs.head_run.targets if t.target in sums]

    def symbols(self, policy: Policy) -> list[NewSymbol]:
        """The forbidden first."""
        found = [
            NewSymbol(
                target=self._pairs.head_run.target_name(spec),
                symbol=symbol,
                forbidden=policy.forbids(symbol),
                count=members.count,
                functions=list(map(self._ref, members.rows())),
            )
            for (symbol, spec), members in sorted(self._symbols.items())
        ]
        return sorted(found, key=lambda each: (not each.forbidden, -each.count))

    def _target(self, name: str, sums: dict[str, Any]) -> TargetSize:
        spec = sums["spec"]
        reasons = {"the target has no object code": sums["as_text"], UNFINISHED: sums["unfinished"]}
        return TargetSize(
            **sums,
            target=name,
            unmeasured=+Counter(reasons),
            grew=self._grown[spec].count,
            shrank=self._shrank[spec],
            most_grown=list(map(self._change, self._grown[spec].rows())),
            steepest_growth=next(map(self._change, self._steepest[spec].rows()), None),
        )

    def _change(self, row: Any) -> SizeChange:
        return SizeChange(**dict(self._ref(row)), base_bytes=row.base_bytes, head_bytes=row.head_bytes)


def _take_back(sums: dict[str, Any], group: Any) -> None:
    """All copies of an inline function but one."""
    for name in _FIGURES:
        figures = {key: getattr(group, key) for key in (f"base_{name}", f"head_{name}")}
        if None not in figures.values():
            for key, figure in (figures | {"functions": name == "bytes"}).items():
                sums[key] -= (group.modules - 1) * figure
