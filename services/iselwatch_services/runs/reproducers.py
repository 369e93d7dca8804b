"""The input that makes an engine fail, and the command that feeds it to the engine."""

import shlex
from collections.abc import Collection

from sqlalchemy import Connection, select

from iselwatch_services.errors import NotFoundError
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.models import Run
from iselwatch_services.settings import MIB
from iselwatch_services.store import blobs
from iselwatch_services.store.schema import cases, failures, functions, shards
from iselwatch_services.targets import parse_target


def load_case(conn: Connection, digest: str) -> bytes:
    content = conn.scalar(select(cases.c.content).where(cases.c.digest == digest))
    if content is None:
        raise NotFoundError(f"no case {digest!r}")
    return blobs.unpack(content)


def shard_cases(conn: Connection, shard_id: int, ordinals: Collection[int]) -> list[tuple[int, str, str]]:
    """The ordinal, function name and case of some failures in a shard."""
    query = (
        select(failures.c.ordinal, functions.c.name, failures.c.case_digest)
        .join(shards, shards.c.id == failures.c.shard_id)
        .join(
            functions,
            (functions.c.module_id == shards.c.module_id) & (functions.c.ordinal == failures.c.ordinal),
        )
        .where(failures.c.shard_id == shard_id, failures.c.ordinal.in_(ordinals))
    )
    return [(row.ordinal, row.name, row.case_digest) for row in conn.execute(query)]


def reproduce_command(run: Run, target: str, outcome: str, case: str | None) -> str | None:
    if case is None:
        return None
    limit = {
        Outcome.TIMEOUT.value: f"timeout {run.options.timeout:g} ",
        Outcome.OUT_OF_MEMORY.value: f"prlimit --as={run.options.memory_mib * MIB or 'unlimited'} ",
    }.get(outcome, "")
    flags = shlex.join([*parse_target(target).flags, "-stop-after=finalize-isel", "-o", "/dev/null"])
    return f"iselwatch case {case} | {limit}{run.engine.command} {flags} -"
