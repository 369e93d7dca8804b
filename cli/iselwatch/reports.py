"""Reports as DataFrames, from the local store or from a server."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError

from iselwatch.remote import Remote
from iselwatch_services.errors import InputError
from iselwatch_services.reports.catalog import REPORTS, build_table
from iselwatch_services.reports.tables import Table
from iselwatch_services.settings import load_settings
from iselwatch_services.store.database import Database
from iselwatch_services.store.upgrade import open_database
from iselwatch_services.text import describe_problem

if TYPE_CHECKING:
    import pandas as pd


def open_source() -> Remote | Database:
    settings = load_settings()
    return (
        Remote(settings.server, settings.token, settings) if settings.server else open_database(settings.db)
    )


def fetch_table(source: Remote | Database, name: str, /, **parameters: Any) -> Table:
    try:
        query = REPORTS[name].query.model_validate(parameters)
    except ValidationError as error:
        raise InputError(describe_problem(error.errors()[0])) from None
    if isinstance(source, Remote):
        return source.get(f"/reports/{name}", Table, query)
    return build_table(source, name, query)


class Reports:
    """Reads where the commands read: the server in ISELWATCH_SERVER, or else the database in ISELWATCH_DB.

    Each frame has its `title` and `notes` in `attrs`. `series` is corpus, branch, selector and target.
    """

    def __init__(self, _source: Remote | None = None) -> None:
        self._source = _source or open_source()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._source.close()

    def targets(self, run: int, *, target: str | None = None) -> "pd.DataFrame":
        """Outcomes, instructions and selection times per target."""
        return self._frame("targets", run=run, target=target)

    def opcodes(self, run: int, *, target: str | None = None) -> "pd.DataFrame":
        return self._frame("opcodes", run=run, target=target)

    def libcalls(self, run: int, *, target: str | None = None) -> "pd.DataFrame":
        return self._frame("libcalls", run=run, target=target)

    def slowest(self, run: int, *, target: str | None = None, limit: int = 20) -> "pd.DataFrame":
        return self._frame("slowest", run=run, target=target, limit=limit)

    def selecting(
        self, run: int, opcode: str, *, target: str | None = None, limit: int = 1000, offset: int = 0
    ) -> "pd.DataFrame":
        """The functions that select an opcode."""
        return self._frame("selecting", run=run, opcode=opcode, target=target, limit=limit, offset=offset)

    def series(self) -> "pd.DataFrame":
        return self._frame("series")

    def trend(self, *, last: int = 30, **series: str) -> "pd.DataFrame":
        """A row per target and version, the oldest first."""
        return self._frame("trend", last=last, **series)

    def function(
        self, name: str, *, module: str | None = None, last: int = 30, **series: str
    ) -> "pd.DataFrame":
        """One function across targets and versions."""
        return self._frame("function", function=name, module=module, last=last, **series)

    def signatures(self, **series: str) -> "pd.DataFrame":
        """When each signature was first seen, was fixed and came back."""
        return self._frame("signatures", **series)

    def signature(self, signature: str, **series: str) -> "pd.DataFrame":
        """One signature in each version."""
        return self._frame("signature", signature=signature, **series)

    def _frame(self, name: str, /, **parameters: Any) -> "pd.DataFrame":
        return fetch_table(self._source, name, **parameters).frame()
