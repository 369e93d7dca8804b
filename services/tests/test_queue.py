"""Claims, leases and fencing, on both databases."""

import time

import pytest
from sqlalchemy import select

from iselwatch_services.corpora.catalog import store_corpus
from iselwatch_services.corpora.outlines import FunctionOutline, ModuleOutline, store_outline
from iselwatch_services.errors import NotFoundError, UnavailableError
from iselwatch_services.fleet.context import Context, OwnWorker
from iselwatch_services.fleet.engines import EngineIdentity, register_engine
from iselwatch_services.fleet.workers import announce, withdraw
from iselwatch_services.operations import Service
from iselwatch_services.queue import leases
from iselwatch_services.queue.jobs import Owner, enqueue
from iselwatch_services.queue.types import JobSpec
from iselwatch_services.retention import PruneRequest
from iselwatch_services.runs.results import ResultQuery
from iselwatch_services.scheduler import Scheduler
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import end_stalled_transactions
from iselwatch_services.store.schema import jobs
from iselwatch_services.store.upgrade import open_database
from iselwatch_services.submissions import ComparisonRequest, RunRequest

EXPIRED = -1
ENGINES = {name: EngineIdentity(name, name, "llc", "22", "", name) for name in ("e", "pr", "base", "head")}


def service_on(db):
    return Service(Context(db, Settings(), OwnWorker("command", ENGINES)))


def server(service, **settings):
    return Scheduler(Context(service.db, Settings().model_copy(update=settings)))


@pytest.fixture
def service(db_url):
    db = open_database(db_url)
    yield service_on(db)
    db.close()


def claim(service, *engines, seconds=60):
    return leases.claim(service.db, "worker", engines or ["e"], seconds)


def submit(service, name, modules=1, engine="e"):
    """A run whose shards are queued. Each module has two functions."""
    store_corpus(
        service.db, name, [(f"{index}.ll", f"; {name} {index}".encode()) for index in range(modules)]
    )
    run = service.submit_run(RunRequest(corpus=name, engine=engine, targets=["x86_64"]))
    while service.get_run(run.id).state != "selecting":
        job = leases.claim(service.db, "worker", [engine], 60, [run.owner])
        with service.db.write() as conn:
            leases.finish(conn, job, {})
            if job.kind == "list":
                store_outline(
                    conn,
                    job.payload["module"],
                    ModuleOutline([FunctionOutline("f"), FunctionOutline("g")], [(0, 2)]),
                )
        server(service).plan()
    return run


def test_a_job_is_claimed_once_and_only_with_its_engine(service):
    submit(service, "c")
    assert claim(service, "other") is None
    assert claim(service).attempt == 1
    assert claim(service) is None


def test_a_stale_holder_is_fenced_out(service):
    submit(service, "c")
    stale = claim(service, seconds=EXPIRED)
    server(service).sweep()
    fresh = claim(service)
    assert (fresh.id, fresh.attempt) == (stale.id, 2)
    assert not leases.renew(service.db, stale, 60)
    with service.db.write() as conn:
        assert [leases.finish(conn, job) for job in (stale, fresh, fresh)] == [False, True, False]


def test_a_renewed_lease_is_not_swept(service):
    submit(service, "c")
    job = claim(service, seconds=EXPIRED)
    assert leases.renew(service.db, job, 60)
    server(service).sweep()
    assert claim(service) is None


def test_attempts_are_capped_and_a_lost_shard_can_be_retried(service):
    run = submit(service, "c")
    for _ in range(2):
        claim(service, seconds=EXPIRED)
        server(service, max_attempts=2).sweep()
    assert claim(service) is None
    server(service).plan()
    rows = service.list_results(run.id, ResultQuery()).items
    assert [(row.function, row.outcome) for row in rows] == [("f", "lost"), ("g", "lost")]
    assert service.retry_run(run.id).state == "selecting"
    assert service.list_results(run.id, ResultQuery()).items == []
    assert claim(service).attempt == 1


def test_a_module_that_nobody_can_list_is_one_lost_row(service):
    store_corpus(service.db, "c", [("m.ll", b"")])
    run = service.submit_run(RunRequest(corpus="c", engine="e", targets=["x86_64"]))
    while service.get_run(run.id).is_open:
        leases.give_back(service.db, claim(service), "no luck", 1)
        server(service).plan()
    assert [(row.function, row.outcome) for row in service.list_results(run.id, ResultQuery()).items] == [
        (None, "lost")
    ]


def test_a_small_run_takes_turns_with_a_large_one(service):
    nightly = submit(service, "nightly", modules=20)
    for _ in range(3):
        claim(service)
    small = submit(service, "small", modules=3, engine="pr")
    assert [claim(service, "e", "pr").owners for _ in range(6)] == [[nightly.owner], [small.owner]] * 3


def test_cancelling_spares_what_another_run_waits_for(service):
    first, second = submit(service, "c", modules=2), submit(service, "c", modules=2)
    running = claim(service)
    assert sorted(running.owners) == [first.owner, second.owner]
    service.cancel_run(first.id)
    assert leases.renew(service.db, running, 60)
    service.cancel_run(second.id)
    assert not leases.renew(service.db, running, 60)
    assert claim(service) is None


def test_work_that_no_worker_can_do_is_given_up(service):
    run = submit(service, "c")
    server(service, worker_absence_seconds=0).give_up()  # the command that submitted it is still there
    withdraw(service.db, "command")
    server(service, worker_absence_seconds=3600).give_up()
    assert service.run_progress(run.id).waiting_for == ["e"]
    server(service, worker_absence_seconds=0).give_up()
    server(service).plan()
    assert service.get_run(run.id).targets[0].outcomes == {"lost": 2}


def test_work_for_two_engines_is_given_up_unless_one_worker_has_both(service):
    base, head = ENGINES["base"], ENGINES["head"]
    with service.db.write() as conn:
        for engine in (base, head):
            announce(conn, f"only {engine.name}", 1, [engine], 60)
        ids = [register_engine(conn, engine) for engine in (head, base)]
        enqueue(
            conn,
            Owner("reduction", 1),
            [JobSpec("reduce", ids[0], {}, partner) for partner in (ids[1], None)],
        )
    server(service, worker_absence_seconds=0).give_up()
    with service.db.read() as conn:
        assert conn.scalars(select(jobs.c.state).order_by(jobs.c.id)).all() == ["lost", "queued"]


def test_a_process_frozen_in_a_transaction_does_not_stop_the_sweeper(postgres):
    db = open_database(postgres.new_database())
    service = service_on(db)
    submit(service, "c")
    stale = claim(service, seconds=EXPIRED)
    with pytest.raises(UnavailableError), db.write() as frozen:
        assert leases.finish(frozen, stale)
        time.sleep(1.1)
        end_stalled_transactions(db, 1)
        server(service).sweep()
    assert claim(service).attempt == 2


def test_going_back_to_older_content_makes_it_the_newest_version(service):
    versions = [
        store_corpus(service.db, "c", [("m.ll", content)]).version for content in (b"a", b"a", b"b", b"a")
    ]
    assert versions == [1, 1, 2, 3]


def test_pruning_spares_an_old_run_that_a_newer_comparison_uses(service):
    old, compared, _ = runs = [submit(service, "c") for _ in range(3)]
    with service.db.write() as conn:
        conn.exec_driver_sql("UPDATE runs SET state = 'finished', finished_at = '2001-01-01 00:00:00'")
    service.submit_comparison(ComparisonRequest(base_run=compared.id, head_run=runs[2].id))
    assert service.prune(PruneRequest(older_than_days=30)).runs == 1
    with pytest.raises(NotFoundError):
        service.get_run(old.id)
