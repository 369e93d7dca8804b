"""Which of the built-in engine's patterns a run used, and which account for a comparison's changes."""

import json
from collections import Counter
from collections.abc import Mapping

from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from iselwatch_services.comparisons.models import Comparison
from iselwatch_services.comparisons.pairs import OTHER_SELECTION, Pairs, base, head
from iselwatch_services.errors import ConflictError
from iselwatch_services.runs.models import Run, RunState
from iselwatch_services.runs.results import of_result, results_of
from iselwatch_services.store import blobs
from iselwatch_services.store.bulk import insert_or_ignore
from iselwatch_services.store.schema import engines, profiles, results, shards
from iselwatch_services.store.triage_schema import pattern_lists

PatternList = Mapping[str, list[str]]
"""The forms of each pattern, by FILE:LINE. A multiclass or an alternative gives one line several."""


class PatternUse(BaseModel):
    location: str
    text: str
    uses: int
    functions: int


class Coverage(BaseModel):
    target: str
    total: int = Field(description="Patterns that the target's features allow, one for each line.")
    used: int
    patterns: list[PatternUse] = Field(description="All of them, the most used first.")


class PatternChange(BaseModel):
    text: str
    base_location: str | None = Field(description="Null for a new pattern.")
    head_location: str | None = Field(description="Null for one that is gone.")
    base_uses: int = Field(0, description="In the functions that use it more or less often now.")
    head_uses: int = 0
    functions: int = 0
    instructions: int = Field(0, description="What those functions gained in all; patterns share functions.")


class PatternChanges(BaseModel):
    target: str
    changed: int
    unexplained: int = Field(description="Changed functions that use the same patterns as often as before.")
    patterns: list[PatternChange] = Field(description="The one that touches the most functions first.")


def store_pattern_list(conn: Connection, digest: str, target: str, patterns: PatternList) -> None:
    engine_id = conn.scalar(select(engines.c.id).where(engines.c.digest == digest))
    packed = blobs.pack(json.dumps(patterns).encode())
    conn.execute(
        insert_or_ignore(conn, pattern_lists).values(engine_id=engine_id, target=target, patterns=packed)
    )


def coverage(conn: Connection, run: Run) -> list[Coverage]:
    """How often a run of the built-in engine used each pattern."""
    return [coverage_on(conn, run, target.target) for target in run.targets]


def coverage_on(conn: Connection, run: Run, target: str) -> Coverage:
    texts = _texts(conn, run, target)
    uses, users = Counter[str](), Counter[str]()
    query = select(profiles.c.profile).select_from(
        results_of(run).join(profiles, of_result(profiles, results))
    )
    for profile in conn.scalars(query.where(shards.c.target == target).execution_options(yield_per=1000)):
        counts = _counts(profile)
        uses.update(counts)
        users.update(counts.keys())
    # A function's own features may allow patterns that the target's do not.
    patterns = [
        PatternUse(location=at, text=texts.get(at, ""), uses=uses[at], functions=users[at])
        for at in {**texts, **uses}
    ]
    patterns.sort(key=lambda pattern: -pattern.uses)
    return Coverage(target=run.target_name(target), total=len(patterns), used=len(uses), patterns=patterns)


def pattern_changes(conn: Connection, comparison: Comparison) -> list[PatternChanges]:
    """The patterns that account for the changes between two versions of the built-in engine."""
    return [changes_on(conn, comparison, target) for target in shared_targets(comparison)]


def shared_targets(comparison: Comparison) -> list[str]:
    in_base = {target.target for target in comparison.base.targets}
    return [target.target for target in comparison.head.targets if target.target in in_base]


def changes_on(conn: Connection, comparison: Comparison, target: str) -> PatternChanges:
    """Patterns are matched by their text, since one added line moves all that follow."""
    old, new = _texts(conn, comparison.base, target), _texts(conn, comparison.head, target)
    old_places, new_places = ({text: at for at, text in texts.items()} for texts in (old, new))
    pairs = Pairs(comparison)
    before, after = profiles.alias("base_profile"), profiles.alias("head_profile")
    query = (
        select(before.c.profile, after.c.profile, head.c.instructions - base.c.instructions)
        .select_from(pairs.joined.join(before, of_result(before, base)).join(after, of_result(after, head)))
        .where(pairs.shards.c.target == target, OTHER_SELECTION)
    )
    changes: dict[str, PatternChange] = {}
    changed = unexplained = 0
    for base_profile, head_profile, growth in conn.execute(query.execution_options(yield_per=1000)):
        was, now = _by_text(base_profile, old), _by_text(head_profile, new)
        changed += 1
        unexplained += was == now
        for text in (was - now) + (now - was):
            if text not in changes:
                changes[text] = PatternChange(
                    text=text, base_location=old_places.get(text), head_location=new_places.get(text)
                )
            change = changes[text]
            change.base_uses += was[text]
            change.head_uses += now[text]
            change.functions += 1
            change.instructions += growth

    def rank(change: PatternChange) -> tuple[int, bool, str]:
        return -change.functions, bool(change.base_location and change.head_location), change.text

    return PatternChanges(
        target=comparison.head.target_name(target),
        changed=changed,
        unexplained=unexplained,
        patterns=sorted(changes.values(), key=rank),
    )


def _texts(conn: Connection, run: Run, target: str) -> dict[str, str]:
    """Each pattern's forms, a line each."""
    if run.engine.kind != "builtin":
        raise ConflictError(f"run {run.id} used {run.engine.name!r}; only `builtin` reports its patterns")
    if run.state != RunState.FINISHED:
        raise ConflictError(f"run {run.id} is {run.state}, not finished")
    query = select(pattern_lists.c.patterns).join_from(pattern_lists, engines)
    blob = conn.scalar(query.where(engines.c.digest == run.engine.digest, pattern_lists.c.target == target))
    if blob is None:
        raise ConflictError(f"the engine of run {run.id} did not list its patterns for that target")
    return {location: "\n".join(forms) for location, forms in json.loads(blobs.unpack(blob)).items()}


def _counts(profile: bytes) -> dict[str, int]:
    counts: dict[str, int] = json.loads(blobs.unpack(profile))["patterns"]
    return counts


def _by_text(profile: bytes, texts: Mapping[str, str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for location, uses in _counts(profile).items():
        counts[texts.get(location, location)] += uses
    return counts
