"""Reports as DataFrames, from the local store or from a server."""

from typing import TYPE_CHECKING, Any, Self

from iselwatch.arguments import checked
from iselwatch.backend import Backend, connect
from iselwatch_services.reports.catalog import REPORTS
from iselwatch_services.reports.tables import Table
from iselwatch_services.settings import load_settings

if TYPE_CHECKING:
    import pandas as pd


def fetch_table(backend: Backend, name: str, /, **parameters: Any) -> Table:
    return backend.get_table(name, checked(REPORTS[name].query, **parameters))


class Reports:
    """Reads where the commands read: the server in ISELWATCH_SERVER, or else the database in ISELWATCH_DB.

    Each frame has its `title` and `notes` in `attrs`. `series` is corpus, branch, selector and target.
    """

    def __init__(self, _source: "Backend | None" = None) -> None:
        self._source = _source or connect(load_settings())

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

    def calling(self, run: int, symbol: str, *, target: str | None = None) -> "pd.DataFrame":
        """The functions whose code calls a library routine, or any that fits a glob."""
        return self._frame("calling", run=run, symbol=symbol, target=target)

    def opcode_changes(self, comparison: int, *, target: str | None = None) -> "pd.DataFrame":
        return self._frame("opcode_changes", comparison=comparison, target=target)

    def support(self, run: int, *, forms: bool = False, **filters: str) -> "pd.DataFrame":
        """A sweep's operations by type. `filters` are target, operation, type, shape and support."""
        return self._frame("support", run=run, forms=forms, **filters)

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

    def signatures(self, **filters: str) -> "pd.DataFrame":
        """When each was first seen, fixed or back. Filters: `series`, status, outcome, changed_in, search."""
        return self._frame("signatures", **filters)

    def signature(self, signature: str, **series: str) -> "pd.DataFrame":
        """One signature in each version."""
        return self._frame("signature", signature=signature, **series)

    def _frame(self, name: str, /, **parameters: Any) -> "pd.DataFrame":
        return fetch_table(self._source, name, **parameters).frame()
