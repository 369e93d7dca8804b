"""Every report by name. The command line, the API and Python all come through here."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from pydantic import BaseModel
from sqlalchemy import Connection

from iselwatch_services.reports import queries
from iselwatch_services.reports.tables import Table
from iselwatch_services.store.database import Database


class Kind(NamedTuple):
    module: str  # holds a function of the report's name; imported on first use, since pandas comes with it
    query: type[BaseModel]
    summary: str
    file_query: type[BaseModel] | None = None  # for its CSV over HTTP, if that takes another

    @property
    def csv_query(self) -> type[BaseModel]:
        return self.file_query or self.query


REPORTS = {
    "targets": Kind("statistics", queries.OfRun, "Outcomes, instructions and selection times per target"),
    "opcodes": Kind("statistics", queries.OpcodesQuery, "How often each opcode was selected"),
    "libcalls": Kind("statistics", queries.OfRun, "How many functions make each library call"),
    "slowest": Kind("statistics", queries.SlowestQuery, "The functions that took longest to select"),
    "selecting": Kind(
        "statistics", queries.OpcodeQuery, "The functions that select an opcode", queries.OpcodeFileQuery
    ),
    "calling": Kind("statistics", queries.SymbolQuery, "The functions whose code calls a library routine"),
    "opcode_changes": Kind("changes", queries.OfComparison, "The opcodes that a comparison gains and loses"),
    "support": Kind("support", queries.SupportQuery, "What became of each operation of a sweep, by type"),
    "series": Kind("trends", queries.ReportQuery, "The series of versions that there are"),
    "trend": Kind("trends", queries.TrendQuery, "Each target over a series of versions"),
    "function": Kind("trends", queries.FunctionQuery, "One function across targets and versions"),
    "signatures": Kind("trends", queries.SignaturesQuery, "When each signature appeared, went and came back"),
    "signature": Kind("trends", queries.SignatureQuery, "One signature in each version"),
}


def build_table(db: Database, name: str, query: BaseModel) -> Table:
    module = import_module(f"iselwatch_services.reports.{REPORTS[name].module}")
    build: Callable[[Connection, BaseModel], Table] = getattr(module, name)
    with db.read() as conn:
        return build(conn, query)
