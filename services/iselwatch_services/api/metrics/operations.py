"""Metrics on the queue and the workers."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import Connection

from iselwatch_services.fleet.queues import Queue, list_queues
from iselwatch_services.fleet.workers import list_workers
from iselwatch_services.runs.activity import recent_shards
from iselwatch_services.store.database import now

MAX_QUEUES = 20
ANY_ENGINE = "(any)"
OTHER_ENGINES = "(other)"


def operation_metrics(conn: Connection) -> Iterator[Metric]:
    workers, shards = list_workers(conn), recent_shards(conn)
    lately = "in runs that are open or ended in the last 24 hours"
    for name, text, value in (
        ("workers", "Workers that are alive.", len(workers)),
        ("worker_slots", "Jobs that they can do at once.", sum(worker.slots for worker in workers)),
        ("worker_slots_busy", "Jobs that they are doing.", sum(worker.busy for worker in workers)),
        ("shard_retries", f"Attempts at a shard after its first, {lately}.", shards.retries),
        ("lost_shards", f"Shards given up and not retried, {lately}.", shards.lost),
        ("cache_hits", f"Shards that were stored already, {lately}.", shards.cache_hits),
        ("cache_misses", f"Shards that had to be selected, {lately}.", shards.cache_misses),
    ):
        yield GaugeMetricFamily(f"iselwatch_{name}", text, value)
    yield from _queue_metrics(list_queues(conn))


def _queue_metrics(queues: list[Queue]) -> Iterator[Metric]:
    by_engine: dict[str, list[Queue]] = {ANY_ENGINE: []}
    for queue in sorted(queues, key=lambda queue: -queue.queued):
        name = next(iter(queue.names), queue.digest) or ANY_ENGINE
        has_room = name in by_engine or len(by_engine) < MAX_QUEUES - 1
        by_engine.setdefault(name if has_room else OTHER_ENGINES, []).append(queue)
    depth = GaugeMetricFamily("iselwatch_queue_depth", "Jobs that wait.", labels=["engine"])
    running = GaugeMetricFamily("iselwatch_queue_running", "Jobs that a worker holds.", labels=["engine"])
    age = GaugeMetricFamily(
        "iselwatch_queue_age_seconds", "Age of the oldest job that waits.", labels=["engine"]
    )
    for name, members in by_engine.items():
        depth.add_metric([name], sum(queue.queued for queue in members))
        running.add_metric([name], sum(queue.running for queue in members))
        waits = [
            (now() - queue.oldest_queued_at).total_seconds() for queue in members if queue.oldest_queued_at
        ]
        age.add_metric([name], max(waits, default=0))
    yield from (depth, running, age)
