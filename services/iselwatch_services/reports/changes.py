"""The reports on one comparison."""

from collections import Counter, defaultdict

from sqlalchemy import Connection, select

from iselwatch_services.comparisons.catalog import get_finished
from iselwatch_services.comparisons.pairs import OTHER_SELECTION, Pairs, with_opcodes
from iselwatch_services.reports.frames import frame_of
from iselwatch_services.reports.queries import OfComparison
from iselwatch_services.reports.tables import Table
from iselwatch_services.results.listings import opcode_growth

_COUNTS = ["gained", "lost", "functions_gaining", "functions_losing"]


def opcode_changes(conn: Connection, query: OfComparison) -> Table:
    """Over the functions that both sides selected, the greatest change first."""
    comparison = get_finished(conn, query.comparison)
    pairs = Pairs(comparison)
    changed = select(pairs.shards.c.target).select_from(pairs.joined).where(OTHER_SELECTION)
    if query.target is not None:
        changed = changed.where(pairs.shards.c.target == comparison.target_spec(query.target))
    sums: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for spec, before, after in conn.execute(with_opcodes(changed).execution_options(yield_per=2000)):
        for opcode, growth in opcode_growth(before, after).items():
            shift = (max(growth, 0), max(-growth, 0), growth > 0, growth < 0)
            sums[spec, opcode].update(dict(zip(_COUNTS, map(int, shift), strict=True)))
    rows = [
        [
            comparison.target_name(spec),
            opcode,
            change,
            *map(each.get, _COUNTS),
            comparison.renames_on(spec).get(opcode),
        ]
        for _, spec, opcode, change, each in sorted(
            (-abs(each["gained"] - each["lost"]), spec, opcode, each["gained"] - each["lost"], each)
            for (spec, opcode), each in sums.items()
        )
    ]
    sides = f"from {comparison.base.engine.name} to {comparison.head.engine.name}"
    frame = frame_of(rows, ["target", "opcode", "change", *_COUNTS, "renamed_to"])
    return Table.of(f"Opcodes gained and lost in comparison {comparison.id}, {sides}", frame)
