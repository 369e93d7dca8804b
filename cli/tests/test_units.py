"""Runs whose modules each have targets and flags of their own."""

from sqlalchemy import select

from iselwatch.local import Local
from iselwatch.waiting import wait_for_run
from iselwatch_services.corpora.catalog import store_corpus
from iselwatch_services.runs.models import Labels, RunOptions
from iselwatch_services.runs.planner import start_run
from iselwatch_services.runs.units import Unit, Units
from iselwatch_services.settings import Settings
from iselwatch_services.store.schema import corpus_modules
from iselwatch_services.submissions import RunRequest
from iselwatch_services.targets import Target
from iselwatch_testing.engines import plain_functions
from iselwatch_testing.programs import need


def test_each_unit_has_its_own_target_and_one_that_cannot_be_served_costs_only_itself(iselwatch, sqlite_url):
    local = Local(Settings(db=sqlite_url), 1)
    local.prepare_engines([llc := need("llc-22")])
    corpus = store_corpus(local.db, "c", [(f"{name}.ll", plain_functions(name).encode()) for name in "abc"])
    with local.context.planning() as conn:
        a, b, c = conn.scalars(select(corpus_modules.c.module_id).order_by(corpus_modules.c.position))
        units = [
            Unit(a, Target("aarch64-linux-gnu"), "plain"),
            Unit(b, Target("aarch64-linux-gnu", options=("-global-isel", "-global-isel-abort=1")), "gisel"),
            Unit(c, Target("aarch64-linux-gnu", "no-such-cpu"), "bad"),
        ]
        run = start_run(conn, corpus, local.engines[llc].identity, Units(units), RunOptions(), Labels())
    wait_for_run(local, run)
    local.close()
    rows = iselwatch.results(run.id)
    assert [(row["function"], row["target"], row["outcome"]) for row in rows] == [
        ("a", "plain", "ok"),
        ("b", "gisel", "ok"),
        ("c", "bad", "parse-error"),
    ]
    assert "unknown CPU 'no-such-cpu'" in rows[2]["message"]
    report = iselwatch.json("compare", "--base-run", run.id, "--head=llc-22")
    assert (report["counts"]["unchanged"], report["not_compared"]) == (2, {"unreadable": 1})


def test_a_run_may_have_hundreds_of_targets(sqlite_url):
    local = Local(Settings(db=sqlite_url))
    local.prepare_engines([llc := need("llc-22")])
    store_corpus(local.db, "c", [("m.ll", b"")])
    targets = [f"x86_64-apple-macosx{version}" for version in range(300)]
    assert len(local.submit_run(RunRequest(corpus="c", engine=llc, targets=targets)).targets) == 300
