"""Workers and queues."""

from fastapi import Response

from iselwatch_dashboards.pages.context import TheContext, page_router
from iselwatch_services.fleet.queues import list_queues
from iselwatch_services.fleet.workers import list_workers
from iselwatch_services.runs.activity import recent_shards

router = page_router()


@router.get("/workers")
def workers_page(context: TheContext) -> Response:
    with context.read() as conn:
        workers, queues, shards = list_workers(conn), list_queues(conn), recent_shards(conn)
    offered = {engine.digest for worker in workers for engine in worker.engines}
    return context.page("workers.html", workers=workers, queues=queues, shards=shards, offered=offered)
