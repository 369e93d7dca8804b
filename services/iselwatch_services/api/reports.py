"""Routes for reports: each as JSON, and with `.csv` for a spreadsheet."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from iselwatch_services.api.guard import GuardedRoute, TheService
from iselwatch_services.reports.catalog import REPORTS, Kind, build_table
from iselwatch_services.reports.tables import Table

router = APIRouter(prefix="/reports", route_class=GuardedRoute, tags=["reports"])


def csv_response(name: str, text: str) -> Response:
    # Without the byte order mark, Excel reads the file in the local code page.
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(text.encode("utf-8-sig"), media_type="text/csv", headers=headers)


def _add_routes(name: str, kind: Kind) -> None:
    def as_json(query: Any, service: TheService) -> Table:
        return build_table(service.db, name, query)

    def as_csv(query: Any, service: TheService) -> Response:
        return csv_response(name, as_json(query, service).csv())

    for endpoint, query in ((as_json, kind.query), (as_csv, kind.csv_query)):
        endpoint.__annotations__["query"] = Annotated[query, Query()]
    router.add_api_route(f"/{name}", as_json, name=f"{name}_report", summary=kind.summary)
    router.add_api_route(
        f"/{name}.csv",
        as_csv,
        name=f"{name}_report_csv",
        summary=f"{kind.summary}, as CSV",
        response_class=Response,
        responses={200: {"content": {"text/csv": {}}}},
    )


for _name, _kind in REPORTS.items():
    _add_routes(_name, _kind)
