"""The grid of a sweep's run: what became of each operation on each type."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from sqlalchemy import Connection, case, func, select

from iselwatch_services.corpora.sweep_names import Subject, shape_of, subject_of, type_order
from iselwatch_services.errors import ConflictError
from iselwatch_services.opcodes import is_pseudo
from iselwatch_services.reports.queries import Support, SupportQuery
from iselwatch_services.reports.tables import Cell, Table
from iselwatch_services.results.listings import unpack_body
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.models import Run, RunState
from iselwatch_services.runs.results import results_of
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import (
    corpus_modules,
    functions,
    listings,
    results,
    shards,
    signatures,
    wrong_code,
)
from iselwatch_services.text import plural

COLUMNS = [
    *("target", "operation", "type", "form", "support", "instructions", "libcalls"),
    *("cause", "signature", "module", "function"),
]
_WORST_FIRST = (Support.MISCOMPILED, Support.FAILS, Support.LOST)
_LONGEST_NATIVE = 32  # with all that builds its constants, and its other arguments; spares reading the rest
_PASSING = Subject("pass", "i32")

# These test a condition, or first bring an operand into range.
_TAKES_TWO = re.compile(
    r"(select|br|masked\..*|(vp\.)?(shl|[la]shr)|[su]shl\.sat)__|(vp\.)?[su](div|rem)__(nx)?v"
)
_INSTRUCTION = re.compile(
    r"^ {4,}(?:([%$][^=\n]*) = )?(?:[a-z-]+ (?=[A-Za-z]))*([A-Za-z]\w*)(?![:\w])(.*)", re.M
)
_REGISTER = re.compile(r"(implicit-def )?(?:dead |killed )*(%\d+|\$\w+)")


def support(conn: Connection, query: SupportQuery) -> Table:
    run = get_run(conn, query.run)
    if run.state != RunState.FINISHED:
        raise ConflictError(f"run {run.id} is {run.state}; only a finished run has statistics")
    only = None if query.target is None else run.target_spec(query.target)
    rows: list[dict[str, Cell]] = []
    notes, is_any = [], False
    for target in (each for each in run.targets if only in (None, each.target)):
        found = [(subject_of(row.function), row) for row in _results(conn, run, target.target)]
        swept = [(subject, row) for subject, row in found if subject]
        cells = [{"target": target.name, **cell} for cell in _cells(swept, query)]
        rows, is_any = rows + cells, is_any or bool(swept)
        if others := len(found) - len(swept):
            notes.append(f"{target.name}: left out are {plural(others, 'result')} of no sweep.")
        notes += (f"{target.name}: {note}" for note in _hidden(swept))
    if not is_any:
        raise ConflictError(
            f"run {run.id} is not of a sweep; `iselwatch sweep -o FOLDER` writes such a corpus"
        )
    if not rows:
        notes.append("No operation fits the filters.")
    if not run.options.execute:
        notes.append("The run had no --execute, so only miscompiles that a comparison found are shown.")
    title = f"Support in run {run.id}, {run.engine.name} on {run.corpus.name}@{run.corpus.version}"
    return Table(title=title, notes=notes, columns=COLUMNS, rows=rows)


def is_sweep(conn: Connection, run: Run) -> bool:
    """By the first functions of its first modules."""
    names = (
        select(functions.c.name)
        .join(corpus_modules, corpus_modules.c.module_id == functions.c.module_id)
        .where(corpus_modules.c.corpus_id == run.corpus.id, corpus_modules.c.position < 8)
        .where(functions.c.ordinal == 0)
    )
    return any(map(subject_of, conn.scalars(names)))


def _results(conn: Connection, run: Run, target: str) -> Iterable[AnyRow]:
    its_code = (
        (wrong_code.c.module_id == shards.c.module_id)
        & (wrong_code.c.target == shards.c.target)
        & (wrong_code.c.ordinal == results.c.ordinal)
        & (wrong_code.c.finished == results.c.finished)
    )
    joined = (
        results_of(run)
        .outerjoin(listings, listings.c.digest == results.c.listing)
        .outerjoin(wrong_code, its_code)
        .outerjoin(
            signatures, signatures.c.signature == func.coalesce(results.c.signature, wrong_code.c.signature)
        )
    )
    query = select(
        corpus_modules.c.path.label("module"),
        functions.c.name.label("function"),
        *results.c["instructions", "needs"],
        *signatures.c["signature", "outcome", "summary"],
        listings.c.libcalls,
        case((results.c.instructions <= _LONGEST_NATIVE, listings.c.body)).label("body"),
    )
    order = (corpus_modules.c.position, results.c.ordinal)
    return conn.execute(query.select_from(joined).where(shards.c.target == target).order_by(*order))


def _cells(swept: list[tuple[Subject, AnyRow]], query: SupportQuery) -> Iterator[dict[str, Cell]]:
    """A cell shows its worst failure. Without one, it shows the form whose operands are all arguments."""
    # On a stack machine, even to return a value takes an instruction.
    passing = next((_work(row.body) for subject, row in swept if subject == _PASSING and row.body), 0)
    groups: defaultdict[Subject, list[tuple[Subject, AnyRow]]] = defaultdict(list)
    for subject, row in swept:
        if _fits(subject, query):
            groups[subject if query.forms else subject._replace(form="")].append((subject, row))
    for key in sorted(groups, key=lambda key: (key.operation, type_order(key.type), key.form)):
        subject, row = min(groups[key], key=lambda each: (_rank(each[1]), bool(each[0].form)))
        calls = sorted({*(row.libcalls or "").split(), *(row.needs or "").split()})
        found = _failure(row) or (Support.LIBRARY_CALL if calls else _inline(subject, row, passing))
        if query.support in (None, found):
            yield {
                **subject._asdict(),
                "support": found.value,
                "instructions": row.instructions,
                "libcalls": " ".join(calls) or None,
                "cause": row.summary,
                **{name: getattr(row, name) for name in ("signature", "module", "function")},
            }


def _fits(subject: Subject, query: SupportQuery) -> bool:
    globs = ((subject.operation, query.operation), (subject.type, query.type))
    return query.shape in (None, shape_of(subject.type)) and all(
        fnmatchcase(name, glob.strip().lower().removeprefix("llvm.")) for name, glob in globs if glob
    )


def _failure(row: AnyRow) -> Support | None:
    special = {Outcome.MISCOMPILE: Support.MISCOMPILED, Outcome.LOST: Support.LOST}
    return special.get(row.outcome, Support.FAILS) if row.signature else None


def _rank(row: AnyRow) -> int:
    return (*_WORST_FIRST, None).index(_failure(row))


def _inline(subject: Subject, row: AnyRow, passing: int) -> Support:
    allowed = 1 + passing + bool(_TAKES_TWO.match(f"{subject.operation}__{subject.type}"))
    return Support.NATIVE if row.body and _work(row.body) <= allowed else Support.EXPANDED


def _work(body: bytes) -> int:
    """How many instructions read a value that comes from an argument.

    That leaves out those that fetch an argument, build a constant, or turn flags into a number.
    """
    mir = unpack_body(body).mir
    derived = {name for line in re.findall("liveins:.*", mir) for name in re.findall(r"\$\w+", line)}
    count = 0
    for written, opcode, rest in _INSTRUCTION.findall(mir):
        operands = _REGISTER.findall(rest.partition(" :: ")[0])
        read = derived.intersection(name for is_written, name in operands if not is_written)
        count += not is_pseudo(opcode) and any(name[0] == "%" for name in read)
        if read or "stack." in rest or (opcode == "COPY" and "$" in rest):
            derived.update(name for _, name in _REGISTER.findall(written))
            derived.update(name for is_written, name in operands if is_written)
    return count


def _hidden(swept: list[tuple[Subject, AnyRow]]) -> Iterator[str]:
    """Where a type cannot even be passed, its other failures of that kind say nothing new."""
    blocked = {
        (subject.type, row.signature)
        for subject, row in swept
        if subject.operation == "pass" and _failure(row) == Support.FAILS
    }
    if count := sum((subject.type, row.signature) in blocked for subject, row in swept):
        types = sorted({name for name, _ in blocked}, key=type_order)
        listed = ", ".join(types[:8]) + f" and {len(types) - 8} more" * (len(types) > 8)
        yield f"{plural(count, 'function')} fail as `pass` does, which only returns an argument: {listed}."
