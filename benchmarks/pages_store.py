"""A large store for `pages.py`, filled by SQL inside PostgreSQL. No engine runs.

Listings, opcodes and failures are made up. The schema and its indexes are the real ones.
"""

import json
import random
from collections import Counter, defaultdict

from sqlalchemy import insert, text

from iselwatch_services.corpora.catalog import store_corpus
from iselwatch_services.queue.types import PIPELINE_VERSION
from iselwatch_services.results.listings import pack_listing, unpack_body
from iselwatch_services.results.records import Listing
from iselwatch_services.results.totals import TIME_BUCKETS_US, Totals
from iselwatch_services.store import blobs, schema
from iselwatch_services.store.bulk import copy_rows
from iselwatch_services.store.database import now
from iselwatch_services.targets import PRESETS

PER_MODULE = 125
LISTINGS = 20_000
SIGNATURES = 200
OPCODES = [f"OP{number}" for number in range(600)]
RARE_OPCODE = "RARE"
OUTCOMES = ("cannot-select", "legalize-error", "crash")

# In each version, 0.4% of the functions fail, a tenth of those anew, and 5% get other code.
_RESULTS = f"""
INSERT INTO results (shard_id, ordinal, outcome, signature, listing, code, instructions, suspect, select_us,
                     detail, finished, bytes, frame_bytes, spills)
SELECT id, ordinal,
       CASE WHEN fails THEN (ARRAY{list(OUTCOMES)})[1 + kind % 3] ELSE 'ok' END,
       CASE WHEN fails THEN lpad(to_hex(kind), 16, '0') END,
       CASE WHEN NOT fails THEN int4send(code) END, CASE WHEN NOT fails THEN code END,
       CASE WHEN NOT fails THEN 10 + code % 60 END, false,
       CASE WHEN NOT fails THEN 40 + 4000000 / (1 + (h + :run * 7) % 20011) END,
       CASE WHEN NOT fails THEN code END, CASE WHEN NOT fails THEN int4send(code) END,
       CASE WHEN NOT fails THEN 40 + 4 * (code * 37 % 101) END, CASE WHEN NOT fails THEN 16 END,
       CASE WHEN NOT fails THEN 0 END
FROM (SELECT id, ordinal, h, (h / 2500 + :run) % {SIGNATURES} AS kind,
             h % 2500 < 9 OR h % 2500 = 9 + :run AS fails,
             (h / 7 + (:run + h % 20) / 20) % {LISTINGS} AS code
      FROM (SELECT id, ordinal, hashtext(module_id || target || ordinal) & 1073741823 AS h
            FROM shards, generate_series(0, {PER_MODULE - 1}) ordinal
            WHERE id BETWEEN :first AND :last) hashed
     ) decided
ORDER BY id, ordinal
"""
_SUMS = f"""
SELECT target, outcome, signature, width_bucket(select_us - 1, ARRAY{list(TIME_BUCKETS_US)}::bigint[]),
       count(*), sum(instructions), sum(select_us)
FROM results JOIN shards ON id = shard_id WHERE shard_id BETWEEN :first AND :last GROUP BY 1, 2, 3, 4
"""
_EXECUTIONS = """
CREATE TEMPORARY TABLE differing ON COMMIT DROP AS SELECT module_id, target, ordinal
FROM results JOIN shards ON shards.id = shard_id JOIN job_owners ON job_id = shard_id AND kind = 'run'
     JOIN comparisons ON comparisons.id = {comparison} AND owner_id IN (base_run_id, head_run_id)
GROUP BY 1, 2, 3 HAVING count(DISTINCT finished) = 2;
CREATE TEMPORARY TABLE batches ON COMMIT DROP AS SELECT nextval(pg_get_serial_sequence('jobs', 'id')) id, *
FROM (SELECT DISTINCT module_id, target FROM differing) places;
INSERT INTO jobs (id, kind, payload, state, turn, attempt, created_at)
SELECT id, 'execute', '{{}}', 'done', id, 1, now() FROM batches;
INSERT INTO job_owners SELECT 'comparison', {comparison}, id, false FROM batches;
INSERT INTO check_results (job_id, ordinal, module_id, target, outcome, finding)
SELECT id, ordinal, module_id, target, 'agrees', '{finding}'
FROM batches JOIN differing USING (module_id, target);
ANALYZE jobs, job_owners, check_results
"""


def fill(db, runs, modules):
    """Each run has `modules` * 125 functions on four targets, and shares no shard with another."""
    corpus = store_corpus(db, "large", [(f"src/m{index:04}.ll", b"; %d" % index) for index in range(modules)])
    with db.write() as conn:
        _add_content(conn)
        for run in range(1, runs + 1):
            _add_run(conn, run, corpus)
        conn.execute(text("SELECT setval(pg_get_serial_sequence('jobs', 'id'), max(id)) FROM jobs"))
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as conn:
        conn.execute(text("VACUUM ANALYZE"))


def add_executions(db, comparison):
    """As if each function whose code differs had been run, and agreed."""
    finding = json.dumps({"outcome": "agrees", "inputs": 120})
    with db.write() as conn:
        for statement in _EXECUTIONS.format(comparison=comparison, finding=finding).split(";"):
            conn.exec_driver_sql(statement)


def _add_content(conn):
    each = f"FROM modules, generate_series(0, {PER_MODULE - 1}) n"
    conn.execute(text(f"INSERT INTO functions SELECT id, n, 'function_' || id || '_' || n, 5 + n {each}"))
    conn.execute(text(f"UPDATE modules SET function_count = {PER_MODULE}, parts = '[[0, {PER_MODULE}]]'"))
    ir = blobs.pack(b"define i32 @f(i32 %a) {\n" + b"  %b = add i32 %a, 1\n" * 60 + b"}")
    conn.execute(text(f"INSERT INTO function_sources SELECT id, n, :ir {each}"), {"ir": ir})
    rows = []
    for code in range(LISTINGS):
        opcodes = random.Random(code).choices(OPCODES[:60], k=10 + code % 60)
        mir = "\n".join(f"    %{n + 1} = {opcode} %{n}, {code}" for n, opcode in enumerate(opcodes))
        opcodes += [RARE_OPCODE] * (code == 0)
        rows.append((code.to_bytes(4), *pack_listing(Listing(mir, mir, opcodes, len(opcodes), []))))
    copy_rows(conn, schema.listings, rows)
    copy_rows(conn, schema.codes, [(row[0], blobs.pack(unpack_body(row[-1]).mir.encode())) for row in rows])
    signatures = [
        (f"{kind:016x}", OUTCOMES[kind % 3], "x86_64", "isel", f"No node {kind}", False, "selection")
        for kind in range(SIGNATURES)
    ]
    copy_rows(conn, schema.signatures, signatures)


def _add_run(conn, run, corpus):
    engine = {"digest": f"{run:064x}", "kind": "llc", "version": f"{run}.0.0", "flags": "-O2"}
    conn.execute(insert(schema.engines).values(**engine, created_at=now()))
    conn.execute(
        insert(schema.runs).values(
            corpus_id=corpus.id,
            engine_id=run,
            engine_name=f"llc-{run}",
            engine_command=f"llc-{run}",
            timeout=30,
            memory_mib=4096,
            use_cache=True,
            allow_unknown_features=False,
            pipeline=PIPELINE_VERSION,
            finish=True,
            state="finished",
            created_at=now(),
            finished_at=now(),
        )
    )
    size = corpus.module_count * len(PRESETS)
    values = {
        "run": run,
        "first": (run - 1) * size + 1,
        "last": run * size,
        "specs": [target.spec for target in PRESETS.values()],
        "totals": json.dumps({"opcodes": dict.fromkeys(OPCODES[:150], 40)}),
    }
    ids = "generate_series(CAST(:first AS int), CAST(:last AS int)) id"
    for statement in (
        "INSERT INTO jobs (id, kind, engine_id, payload, state, turn, attempt, created_at) "
        f"SELECT id, 'select', :run, '{{}}', 'done', id, 1, now() FROM {ids}",
        f"INSERT INTO job_owners SELECT 'run', :run, id, false FROM {ids}",
        "INSERT INTO shards (id, module_id, target, first, count, totals) SELECT id, 1 + (id - :first) / 4, "
        f"(CAST(:specs AS text[]))[1 + id % 4], 0, {PER_MODULE}, CAST(:totals AS json) FROM {ids}",
        _RESULTS,
        "INSERT INTO failures SELECT shard_id, ordinal, 'Cannot select', '', NULL, false, false, true "
        "FROM results WHERE signature IS NOT NULL AND shard_id BETWEEN :first AND :last",
        f"UPDATE shards SET totals = replace(CAST(totals AS text), 'OP149', '{RARE_OPCODE}')::json "
        "WHERE id IN (SELECT shard_id FROM results WHERE code = 0 AND shard_id BETWEEN :first AND :last)",
    ):
        conn.execute(text(statement), values)
    totals = defaultdict(lambda: Totals(opcodes=Counter([*OPCODES, RARE_OPCODE])))
    for target, outcome, signature, bucket, count, instructions, time in conn.execute(text(_SUMS), values):
        part = Totals(functions=count, outcomes={outcome: count})
        if signature:
            part.signatures = {signature: count}
        else:
            part.instructions = part.ir_instructions = instructions
            part.select_us, part.time_buckets = int(time), {bucket: count}
        totals[target].add(part)
    for position, (name, target) in enumerate(PRESETS.items()):
        sums = totals[target.spec].model_dump(exclude_defaults=True)
        row = {"run_id": run, "position": position, "name": name, "target": target.spec, "totals": sums}
        conn.execute(insert(schema.run_targets), row)
