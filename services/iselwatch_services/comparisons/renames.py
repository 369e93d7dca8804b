"""Finding the opcodes that head only calls by another name.

Such an opcode is gone from all of head's run, and where base had it, head mostly has more of one other. That
could be a real change too, so some function must show it with the same instructions in its finished code.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from sqlalchemy import Connection, select

from iselwatch_services.comparisons.pairs import OTHER_SELECTION, Pairs, base, head, with_opcodes
from iselwatch_services.results.listings import load_code, opcode_growth

_SAMPLE, _WITNESSES = 20_000, 8
_WIDTH = re.compile(r"(?<=[A-Z])\d+")
_WIDTH_OF_OPERAND = re.compile(r"(?<=[rm]i)\d+$")


def find_renames(conn: Connection, pairs: Pairs) -> dict[str, dict[str, str]]:
    """By target: head's name for each."""
    before, after = (
        {t.target: t.totals.opcodes.keys() for t in run.targets if t.totals}
        for run in (pairs.base_run, pairs.head_run)
    )
    gone = {spec: before[spec] - after[spec] for spec in before.keys() & after.keys()}
    sample = with_opcodes(
        select(pairs.shards.c.target, base.c.finished.label("base"), head.c.finished.label("head"))
        .select_from(pairs.joined)
        .where(OTHER_SELECTION, pairs.shards.c.target.in_([spec for spec in gone if gone[spec]]))
    )
    losers: defaultdict[tuple[str, str], list[tuple[Counter[str], Any]]] = defaultdict(list)
    if any(gone.values()):
        for row in conn.execute(sample.order_by(head.c.instructions, *pairs.order).limit(_SAMPLE)):
            growth = opcode_growth(row.base_counts, row.head_counts)
            for opcode in gone[row.target] & growth.keys():
                losers[row.target, opcode].append((+growth, row))
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for (spec, opcode), functions in sorted(losers.items()):
        if heir := _heir(conn, opcode, functions):
            found[spec][opcode] = heir
    return dict(found)


def _heir(conn: Connection, opcode: str, functions: Sequence[tuple[Counter[str], Any]]) -> str | None:
    """`functions` have lost it, and gained others; the smallest is first."""
    votes = Counter(other for gained, _ in functions for other in gained)
    usual = [other for other, count in sorted(votes.items()) if 2 * count > len(functions)]
    heir = max(usual, key=lambda other: SequenceMatcher(None, opcode, other).ratio(), default="")
    finished = [row for gained, row in functions if heir in gained and row.base and row.head]
    if _WIDTH_OF_OPERAND.sub("", opcode) == _WIDTH_OF_OPERAND.sub("", heir):
        return heir  # x86's encoder chooses the width of an immediate
    is_as_wide = _WIDTH.findall(opcode) == _WIDTH.findall(heir)  # which a mnemonic does not show
    is_shown = any(row.base == row.head for row in finished) or any(
        _mnemonics(conn, row.base) == _mnemonics(conn, row.head)
        for row in finished[: _WITNESSES * is_as_wide]
    )
    return heir if is_shown else None


def _mnemonics(conn: Connection, digest: bytes) -> Counter[str]:
    return Counter(word for line in load_code(conn, digest).splitlines() for word in line.split()[:1])
