"""The newest witness that a comparison found for a signature. No run holds it."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from iselwatch_services.results.functions import FunctionRef, names_in
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.results import of_function
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import (
    check_results,
    comparisons,
    corpus_modules,
    failures,
    functions,
    job_owners,
    runs,
    wrong_code,
)


class Witnessed(NamedTuple):
    comparison: int
    base_run: int
    head_run: int
    function: FunctionRef
    lines: str
    command: str | None


def known_wrong(conn: Connection, result: AnyRow) -> str | None:
    """The signature, if a comparison found this result's code wrong."""
    its_code = {name: getattr(result, name) for name in ("module_id", "target", "ordinal", "finished")}
    signature: str | None = conn.scalar(select(wrong_code.c.signature).filter_by(**its_code))
    return signature


def newest_witness(conn: Connection, signature: str, of: AnyRow | None = None) -> Witnessed | None:
    """`of` narrows it to the function of a result."""
    found = check_results.c
    its_comparison = (job_owners.c.kind == "comparison") & (comparisons.c.id == job_owners.c.owner_id)
    its_path = (corpus_modules.c.corpus_id == runs.c.corpus_id) & (
        corpus_modules.c.module_id == found.module_id
    )
    row = conn.execute(
        select(*comparisons.c["id", "base_run_id", "head_run_id"], corpus_modules.c.path, found.target)
        .add_columns(*functions.c["name", "demangled", "source"], *failures.c["message", "command"])
        .join_from(check_results, job_owners, job_owners.c.job_id == found.job_id)
        .join(comparisons, its_comparison)
        .join(runs, runs.c.id == comparisons.c.head_run_id)
        .join(corpus_modules, its_path)
        .join(functions, of_function(functions, check_results, check_results))
        .join(failures, (failures.c.shard_id == found.job_id) & (failures.c.ordinal == found.ordinal))
        .where(func.coalesce(found.head_signature, found.base_signature) == signature)
        .where(*(found[name] == getattr(of, name) for name in ("module_id", "target", "ordinal") if of))
        .order_by(found.head_signature.is_(None), comparisons.c.id.desc(), functions.c.ir_instructions)
        .limit(1)
    ).first()
    if row is None:
        return None
    function = FunctionRef(**names_in(row), target=get_run(conn, row.head_run_id).target_name(row.target))
    return Witnessed(row.id, row.base_run_id, row.head_run_id, function, row.message, row.command)
