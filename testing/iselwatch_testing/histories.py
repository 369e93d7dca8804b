"""Finished runs written straight into a store, for histories that no set of real engines has."""

from sqlalchemy import insert

from iselwatch_services.corpora.catalog import store_corpus
from iselwatch_services.fleet.engines import EngineIdentity, register_engine
from iselwatch_services.results.totals import Totals
from iselwatch_services.store import schema
from iselwatch_services.store.bulk import copy_missing_rows
from iselwatch_services.store.database import now


def add_run(db, engine, targets=None, *, version="1.0", flags="-O2", corpus="c", content=b"", **labels):
    """`targets` has each target's failures by signature, out of 100 functions. "lost" counts lost ones."""
    stored = store_corpus(db, corpus, [("m.ll", content)])
    identity = EngineIdentity(engine, engine, "llc", version, flags, engine)
    with db.write() as conn:
        values = {
            "corpus_id": stored.id,
            "engine_id": register_engine(conn, identity),
            "engine_name": engine,
            "engine_command": engine,
            "timeout": 30,
            "memory_mib": 0,
            "use_cache": True,
            "allow_unknown_features": False,
            "state": "finished",
            "created_at": now(),
            "finished_at": now(),
        }
        run = conn.scalar(insert(schema.runs).values(**values, **labels).returning(schema.runs.c.id))
        for position, (target, counts) in enumerate((targets or {"a": {}}).items()):
            known = [
                (key, "lost" if key == "lost" else "crash", target, "", key, False, "selection")
                for key in counts
            ]
            copy_missing_rows(conn, schema.signatures, known)
            failed, lost = sum(counts.values()), counts.get("lost", 0)
            outcomes = {"ok": 100 - failed, "crash": failed - lost, "lost": lost}
            totals = Totals(functions=100, outcomes=outcomes, signatures=counts).model_dump()
            row = {"run_id": run, "position": position, "name": target, "target": target, "totals": totals}
            conn.execute(insert(schema.run_targets), row)
    return run
