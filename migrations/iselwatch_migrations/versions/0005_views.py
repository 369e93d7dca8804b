"""Views with names in place of ids, for users' own queries. Their columns are public."""

from alembic import op

revision = "0005"
down_revision = "0004"

_OF_EXECUTION = "('miscompile', 'abi-change')"


def _stage(signature: str, late: str) -> str:
    return f"""CASE WHEN {signature} IS NULL THEN NULL WHEN {late} IS NULL THEN 'selection'
        WHEN {late} IN {_OF_EXECUTION} THEN 'execution' ELSE 'finish' END"""


def _target_name(run: str, spec: str) -> str:
    return f"(SELECT min(t.name) FROM run_targets t WHERE t.run_id = {run} AND t.target = {spec})"


_RESULTS = f"""
SELECT runs.id AS run, runs.engine_name AS engine, corpora.name AS corpus, corpora.version AS corpus_version,
    runs.branch, runs."commit" AS commit_label, runs."release" AS release_label, runs.pull_request,
    {_target_name("runs.id", "shards.target")} AS target,
    m.path AS module, f.name AS function, coalesce(f.demangled, f.name) AS demangled, f.source,
    coalesce(r.late, r.outcome) AS outcome, {_stage("r.signature", "r.late")} AS stage,
    r.signature, s.summary, o.owner,
    r.instructions, f.ir_instructions, r.select_us, r.bytes, r.frame_bytes, r.spills, r.needs
FROM runs
JOIN corpora ON corpora.id = runs.corpus_id
JOIN job_owners j ON j.kind = 'run' AND j.owner_id = runs.id
JOIN shards ON shards.id = j.job_id
JOIN corpus_modules m ON m.corpus_id = runs.corpus_id AND m.module_id = shards.module_id
JOIN results r ON r.shard_id = shards.id
LEFT JOIN functions f ON f.module_id = shards.module_id AND f.ordinal = r.ordinal
LEFT JOIN signatures s ON s.signature = r.signature
LEFT JOIN signature_owners o ON o.signature = r.signature
"""


def _in_one_corpus(side: str, other: str) -> str:
    """Each result of one side, with the other side's shard of the same functions."""
    return f"""
    SELECT c.id AS comparison, m.path, s.target, s.module_id, r.ordinal, s.id AS own, (
        SELECT max(o.id) FROM shards o
        JOIN job_owners oj ON oj.kind = 'run' AND oj.owner_id = c.{other}_run_id AND oj.job_id = o.id
        WHERE o.module_id = s.module_id AND o.target = s.target AND o."first" = s."first") AS other
    FROM comparisons c
    JOIN runs ON runs.id = c.head_run_id
    JOIN job_owners j ON j.kind = 'run' AND j.owner_id = c.{side}_run_id
    JOIN shards s ON s.id = j.job_id
    JOIN corpus_modules m ON m.corpus_id = runs.corpus_id AND m.module_id = s.module_id
    JOIN results r ON r.shard_id = s.id
    WHERE NOT c.by_name"""


_PLACES = f"""
SELECT comparison, path, target, module_id, ordinal AS place, other IS NULL AS is_alone,
    other AS base_id, ordinal AS base_ordinal, own AS head_id, ordinal AS head_ordinal
FROM ({_in_one_corpus("head", "base")}) h
UNION ALL
SELECT comparison, path, target, module_id, ordinal, TRUE, own, ordinal, NULL, NULL
FROM ({_in_one_corpus("base", "head")}) b
WHERE NOT EXISTS (SELECT 1 FROM results r WHERE r.shard_id = b.other AND r.ordinal = b.ordinal)
UNION ALL
SELECT p.comparison_id, coalesce(p.path, p.base_path), coalesce(p.target, p.base_target),
    coalesce(p.module_id, p.base_module_id), coalesce(p.ordinal, p.base_ordinal),
    p.id IS NULL OR p.base_id IS NULL, p.base_id, p.base_ordinal, p.id, p.ordinal
FROM counterparts p
"""


def _side(name: str, own: str, other: str) -> str:
    """A late failure counts if the other side had that stage too. What a check found goes before it."""
    counts = f"""p.is_alone OR {own}.late IS NULL OR (
        br.finish AND hr.finish AND {own}.late NOT IN {_OF_EXECUTION}
        AND ({other}.finished IS NOT NULL OR {other}.signature IS NOT NULL OR {other}.ordinal IS NULL))"""
    found = f"""
        FROM check_results k
        JOIN job_owners j ON j.kind = 'comparison' AND j.owner_id = c.id AND j.job_id = k.job_id
        JOIN signatures s ON s.signature = k.{name}_signature
        WHERE k.module_id = p.module_id AND k.target = p.target AND k.ordinal = p.head_ordinal"""
    return f"""
        coalesce((SELECT max(s.signature) {found}), CASE WHEN {counts} THEN {own}.signature END)
            AS {name}_signature,
        coalesce((SELECT max(s.outcome) {found}), CASE WHEN {counts} THEN {own}.late END) AS {name}_late,
        {own}.outcome AS {name}_selected, {own}.finished AS {name}_finished,
        {own}.instructions AS {name}_instructions, {own}.bytes AS {name}_bytes"""


_PAIRS = f"""
SELECT c.id AS comparison, c.base_run_id, c.head_run_id, p.path, p.target, p.module_id, p.place, p.is_alone,
    br.engine_name AS base_engine, hr.engine_name AS head_engine,
    coalesce(b.code <> h.code OR coalesce(b.detail <> h.detail, FALSE), FALSE) AS selection_differs,
    coalesce(b.finished <> h.finished, FALSE) AS code_differs,
    {_side("base", "b", "h")}, {_side("head", "h", "b")}
FROM ({_PLACES}) p
JOIN comparisons c ON c.id = p.comparison AND c.state = 'finished'
JOIN runs br ON br.id = c.base_run_id
JOIN runs hr ON hr.id = c.head_run_id
LEFT JOIN results b ON b.shard_id = p.base_id AND b.ordinal = p.base_ordinal
LEFT JOIN results h ON h.shard_id = p.head_id AND h.ordinal = p.head_ordinal
"""


def _compiles(side: str) -> str:
    refused = f"coalesce({side}_late, '') = 'invalid-mir' AND {side}_finished IS NOT NULL"
    return f"({side}_signature IS NULL OR ({refused}))"


_BASE = "coalesce(base_late, base_selected, CASE WHEN NOT is_alone THEN 'ok' END)"
_HEAD = "coalesce(head_late, head_selected)"
_UNCOMPARED = f"(is_alone OR {_BASE} IN ('lost', 'parse-error') OR {_HEAD} = 'lost')"
_LATE = "(CASE WHEN head_signature IS NULL THEN base_late ELSE head_late END)"

_CHANGES = f"""
SELECT comparison, base_run_id AS base_run, head_run_id AS head_run, base_engine, head_engine,
    coalesce({_target_name("p.head_run_id", "p.target")}, {_target_name("p.base_run_id", "p.target")})
        AS target,
    p.path AS module, f.name AS function, coalesce(f.demangled, f.name) AS demangled, f.source,
    CASE
        WHEN {_UNCOMPARED} THEN 'not_compared'
        WHEN {_HEAD} IN {_OF_EXECUTION} AND {_BASE} NOT IN {_OF_EXECUTION} THEN 'new_failure'
        WHEN {_compiles("base")} AND NOT {_compiles("head")} THEN 'new_failure'
        WHEN base_signature IS NOT NULL AND head_signature IS NOT NULL THEN 'still_failing'
        WHEN base_signature IS NOT NULL THEN 'fixed'
        WHEN head_signature IS NOT NULL THEN 'new_failure'
        WHEN selection_differs OR code_differs THEN 'changed'
        ELSE 'unchanged'
    END AS change,
    CASE WHEN is_alone OR NOT {_UNCOMPARED}
        THEN {_stage("coalesce(head_signature, base_signature)", _LATE)} END AS stage,
    selection_differs, code_differs, {_BASE} AS base_outcome, {_HEAD} AS head_outcome,
    base_signature, head_signature, base_instructions, head_instructions, base_bytes, head_bytes
FROM ({_PAIRS}) p
LEFT JOIN functions f ON f.module_id = p.module_id AND f.ordinal = p.place
"""


def upgrade() -> None:
    op.execute(f"CREATE VIEW named_results AS {_RESULTS}")
    op.execute(f"CREATE VIEW named_changes AS {_CHANGES}")
