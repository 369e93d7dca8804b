"""The workers that are alive, and the engines that they offer."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Set
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, and_, delete, func, insert, select, update

from iselwatch_services.errors import IselwatchError
from iselwatch_services.fleet.engines import EngineIdentity, register_engine
from iselwatch_services.queue.jobs import JobState, in_state
from iselwatch_services.store.bulk import insert_or_ignore
from iselwatch_services.store.database import Database, clock, now
from iselwatch_services.store.schema import comparisons, engines, jobs, runs, worker_engines, workers

T = TypeVar("T")

IS_PUBLIC = ~workers.c.private


class OfferedEngine(BaseModel):
    name: str
    digest: str


class WorkerInfo(BaseModel):
    name: str
    slots: int
    busy: int
    started_at: datetime
    engines: list[OfferedEngine]


def announce(
    conn: Connection,
    name: str,
    slots: int,
    offered: Iterable[EngineIdentity],
    seconds: float,
    *,
    private: bool = False,
) -> None:
    """Say that this worker lives for so many more seconds. A private one takes no work of others."""
    alive_until = clock(conn) + seconds
    if not conn.execute(
        update(workers).where(workers.c.name == name).values(alive_until=alive_until)
    ).rowcount:
        row = {"name": name, "slots": slots, "started_at": now(), "private": private}
        conn.execute(insert(workers).values(**row, alive_until=alive_until))
    conn.execute(delete(worker_engines).where(worker_engines.c.worker == name))
    for engine in sorted(offered, key=lambda engine: engine.digest):
        row = {"worker": name, "name": engine.name, "command": engine.command}
        conn.execute(
            insert_or_ignore(conn, worker_engines).values(**row, engine_id=register_engine(conn, engine))
        )


def withdraw(db: Database, name: str) -> None:
    with suppress(IselwatchError), db.write() as conn:  # else its announcement runs out
        conn.execute(delete(workers).where(workers.c.name == name))


def forget_dead_workers(db: Database) -> None:
    with db.write() as conn:
        conn.execute(delete(workers).where(workers.c.alive_until < clock(conn) - 3600))


def engine_ids_by_worker(conn: Connection, which: ColumnElement[bool] = IS_PUBLIC) -> list[set[int]]:
    return _by_worker(conn, engines.c.id, which)


def digests_by_worker(conn: Connection) -> list[set[str]]:
    return _by_worker(conn, engines.c.digest, IS_PUBLIC)


def can_run(by_worker: Iterable[Set[T]], *needed: T | None) -> bool:
    """Whether one worker has all of these engines. None stands for no engine."""
    return any(set(needed) - {None} <= offered for offered in by_worker)


def stranded_jobs(
    conn: Connection, by_worker: Iterable[Set[int]], *conditions: ColumnElement[bool]
) -> dict[tuple[int | None, int | None], ColumnElement[bool]]:
    """For each engine and partner that no one worker has, a condition on the jobs that need them."""
    needs = conn.execute(select(jobs.c.engine_id, jobs.c.partner_id).where(*conditions).distinct())
    return {
        (engine, partner): and_(jobs.c.engine_id == engine, jobs.c.partner_id == partner, *conditions)
        for engine, partner in needs
        if not can_run(by_worker, engine, partner)
    }


def _by_worker(conn: Connection, column: ColumnElement[T], which: ColumnElement[bool]) -> list[set[T]]:
    query = select(workers.c.name, column).select_from(workers.outerjoin(worker_engines).outerjoin(engines))
    offered = defaultdict(set)
    for worker, engine in conn.execute(query.where(workers.c.alive_until > clock(conn), which)):
        offered[worker].add(engine)
    return [each - {None} for each in offered.values()]


def list_workers(conn: Connection) -> list[WorkerInfo]:
    running = (
        select(jobs.c.worker, func.count().label("jobs"))
        .where(in_state(JobState.RUNNING))
        .group_by(jobs.c.worker)
    )
    busy = {row.worker: row.jobs for row in conn.execute(running)}
    alive = {
        row.name: WorkerInfo(
            name=row.name, slots=row.slots, busy=busy.get(row.name, 0), started_at=row.started_at, engines=[]
        )
        for row in conn.execute(
            select(workers).where(workers.c.alive_until > clock(conn), IS_PUBLIC).order_by(workers.c.name)
        )
    }
    offers = select(worker_engines.c.worker, worker_engines.c.name, engines.c.digest).join(engines)
    for worker, name, digest in conn.execute(offers.order_by(worker_engines.c.name)):
        if worker in alive:
            alive[worker].engines.append(OfferedEngine(name=name, digest=digest))
    return list(alive.values())


def engine_demand(conn: Connection, digests: Collection[str], after_run: int) -> tuple[bool, bool]:
    """Whether a run later than this one has used these engines, and whether anything still needs them."""
    theirs = select(runs.c.id).join(engines).where(engines.c.digest.in_(digests))
    open_comparison = select(comparisons.c.id).where(
        comparisons.c.finished_at.is_(None),
        comparisons.c.head_run_id.in_(theirs) | comparisons.c.base_run_id.in_(theirs),
    )
    needed = theirs.where(runs.c.finished_at.is_(None)).exists() | open_comparison.exists()
    used, is_needed = conn.execute(select(theirs.where(runs.c.id > after_run).exists(), needed)).one()
    return bool(used), bool(is_needed)


def newest_run_id(conn: Connection) -> int:
    return conn.scalar(select(func.max(runs.c.id))) or 0
