"""Workers and queues."""

from fastapi import Response

from iselwatch_dashboards.pages.visit import TheVisit, page_router
from iselwatch_services.engines.fleet import list_workers
from iselwatch_services.metrics.operations import recent_shards
from iselwatch_services.queue.status import list_queues

router = page_router()


@router.get("/workers")
def workers_page(visit: TheVisit) -> Response:
    with visit.read() as conn:
        workers, queues, shards = list_workers(conn), list_queues(conn), recent_shards(conn)
    offered = {engine.digest for worker in workers for engine in worker.engines}
    return visit.page("workers.html", workers=workers, queues=queues, shards=shards, offered=offered)
