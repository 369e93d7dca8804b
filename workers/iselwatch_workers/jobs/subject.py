"""Finding one function in an uploaded module, and what an engine makes of it."""

from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy import select

from iselwatch_services.corpora.catalog import load_module
from iselwatch_services.errors import InputError
from iselwatch_services.results.records import Failure, Finished, Selected
from iselwatch_services.runs.results import with_path
from iselwatch_services.store.database import Database
from iselwatch_services.store.schema import modules
from iselwatch_services.triage.models import TriageRequest
from iselwatch_services.triage.requests import find_function
from iselwatch_workers.engines.driver import Attempt, Driver, RefusedError, T, UnfinishableError
from iselwatch_workers.engines.finishing import Finisher
from iselwatch_workers.ir.slices import Skip
from iselwatch_workers.jobs.outline import outline_module
from iselwatch_workers.jobs.probe import probe
from iselwatch_workers.jobs.source import Source


@dataclass(frozen=True)
class Subject:
    symbol: str  # what the engine calls the function
    forms: list[str]  # modules that hold it, from the function alone to the whole


def load_subject(db: Database, request: TriageRequest, drivers: list[Driver]) -> Subject:
    """The first driver's engine is the oldest, so it is the one that turns bitcode into text."""
    with db.read() as conn:
        module_id = conn.scalar(select(modules.c.id).where(modules.c.digest == request.module_digest))
        if module_id is None:
            raise InputError(f"{request.module} was pruned")
        content = load_module(conn, module_id)
    for driver in drivers:
        name = driver.engine.identity.name
        if reason := probe(driver).objection(request.options.allow_unknown_features):
            raise InputError(f"engine {name!r} cannot serve target {request.target!r}: {reason}")
        source = Source(content, driver)
        if refusal := source.refusal:
            reason = with_path(refusal.message, request.module)
            raise InputError(f"engine {name!r} cannot read the module: {reason}")
    source = Source(content, drivers[0])
    try:
        module = source.module
    except RefusedError as error:
        raise InputError(with_path(error.failure.message, request.module)) from None
    symbol = request.function
    if symbol not in module.functions:  # it is demangled, or a numbered or unprintable name was replaced
        listed = outline_module(content, drivers[0].sandboxes).functions
        ordinal = find_function(request.module, symbol, [(each.name, each.demangled) for each in listed])
        symbol = source.symbol(ordinal, listed[ordinal].name)
    forms = [
        module.slice([symbol], Skip.DECLARATION),
        module.slice([symbol], Skip.STUB),
        module.whole([symbol], Skip.DEAD_BODY),
        module.whole(module.functions, Skip.DEAD_BODY),
    ]
    return Subject(symbol, [form.decode("latin-1") for form in dict.fromkeys(forms)])


def observe(driver: Driver, module: str, symbol: str, *, finish: bool = False) -> Selected | Failure | None:
    """None if the function is gone, or another one stopped the engine. So is `Selected.finish`."""
    content, finisher = module.encode("latin-1"), Finisher(driver)
    result = _result((finisher.selection if finish else driver.selection).attempt(content, True), symbol)
    if not (finish and isinstance(result, Selected)):
        return result
    late: Finished | Failure | None = finisher.refused.get(symbol)
    with suppress(UnfinishableError):
        late = late or _result(finisher.emission.attempt(content, True), symbol)
    return replace(result, finish=late)


def _result(attempt: Attempt[T], symbol: str) -> T | Failure | None:
    return attempt.selected.get(symbol) or attempt.failures.get(symbol) or attempt.failures.get(None)
