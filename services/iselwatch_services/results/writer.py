"""Storing a shard's results."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, bindparam, update

from iselwatch_services.corpora.outlines import FunctionOutline
from iselwatch_services.queue.jobs import stop_reuse
from iselwatch_services.results.listings import pack_listing, without_details
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import Failure, Finished, Selected, ShardOutput, Signature
from iselwatch_services.results.totals import Totals, failure_of, late_failure_of, outcome_of, time_bucket
from iselwatch_services.store import blobs, schema
from iselwatch_services.store.bulk import copy_missing_rows, copy_rows
from iselwatch_services.store.database import Lock, share_lock


class Rows:
    """Rows that are hashed and compressed before the transaction that stores them begins."""

    def __init__(self, job_id: int) -> None:
        self._job_id = job_id
        self._rows: dict[Any, list[tuple[Any, ...]]] = {table: [] for table in _BY_CONTENT + BY_JOB}
        self._cases: dict[bytes, str] = {}  # the functions of an unreadable module share one case
        self._may_not_repeat = False

    def store(self, conn: Connection) -> None:
        share_lock(conn, Lock.CONTENT)
        for table in _BY_CONTENT:
            copy_missing_rows(conn, table, self._rows[table])
        for table in BY_JOB:
            copy_rows(conn, table, self._rows[table])
        if self._may_not_repeat:
            stop_reuse(conn, self._job_id)

    def add_signature(self, key: Signature) -> str:
        about = (key.outcome.value, key.architecture, key.pass_name, key.summary, key.vague, str(key.stage))
        self._rows[schema.signatures].append((key.key, *about))
        return key.key

    def add_failure(self, ordinal: int, failure: Failure) -> str:
        case = None if failure.case is None else self._add_case(failure.case)
        self._may_not_repeat |= failure.flaky or failure.signature.outcome == Outcome.LOST
        said, marks = (failure.message, failure.stderr, case), (failure.flaky, failure.varies, False)
        self._rows[schema.failures].append((self._job_id, ordinal, *said, *marks, failure.command))
        return self.add_signature(failure.signature)

    def _add_case(self, content: bytes) -> str:
        if content not in self._cases:
            self._cases[content] = hashlib.sha256(content).hexdigest()[:20]
            self._rows[schema.cases].append((self._cases[content], blobs.pack(content)))
        return self._cases[content]


class ShardRows(Rows):
    def __init__(self, shard_id: int, output: ShardOutput, outline: Mapping[int, FunctionOutline]) -> None:
        super().__init__(shard_id)
        for ordinal, result in output.results.items():
            self._add(ordinal, result)
        self._totals = _totals(output, outline).model_dump(exclude_defaults=True)

    def store(self, conn: Connection) -> None:
        super().store(conn)
        conn.execute(_SET_TOTALS, {"shard": self._job_id, "totals": self._totals})

    def _add(self, ordinal: int, result: Selected | Failure) -> None:
        failure = failure_of(result)
        row = {
            "shard_id": self._job_id,
            "ordinal": ordinal,
            "outcome": outcome_of(result).value,
            "signature": failure and self.add_failure(ordinal, failure),
            "suspect": False,
            "late": late.signature.outcome.value if (late := late_failure_of(result)) else None,
            **(self._add_selected(ordinal, result) if isinstance(result, Selected) else {}),
        }
        self._rows[schema.results].append(tuple(map(row.get, _RESULT_COLUMNS)))

    def _add_selected(self, ordinal: int, result: Selected) -> dict[str, Any]:
        listing = result.listing
        # One body may come with other constants and stack objects.
        digest = _hash("\0".join([listing.mir, listing.canonical, *listing.libcalls]))
        self._rows[schema.listings].append((digest, *pack_listing(listing)))
        if result.profile is not None:
            self._rows[schema.profiles].append(
                (self._job_id, ordinal, blobs.pack(json.dumps(result.profile).encode()))
            )
        return {
            "listing": digest,
            "code": int.from_bytes(_hash(without_details(listing.canonical))[:8], signed=True),
            "detail": int.from_bytes(_hash(listing.canonical)[:8], signed=True),
            "instructions": listing.instructions,
            "suspect": result.suspect is not None,
            "select_us": result.select_us,
            "fell_back": result.fell_back,
            "execution": result.execution and json.dumps(result.execution),
            **(self._add_finished(result.finish) if isinstance(result.finish, Finished) else {}),
        }

    def _add_finished(self, code: Finished) -> dict[str, Any]:
        self._rows[schema.codes].append((code.digest, blobs.pack(code.text.encode())))
        figures = {"bytes": code.bytes, "frame_bytes": code.frame_bytes, "spills": code.spills}
        return {"finished": code.digest, "needs": "\n".join(sorted(code.needs)) or None, **figures}


_SET_TOTALS = update(schema.shards).where(schema.shards.c.id == bindparam("shard"))
_BY_CONTENT = (schema.listings, schema.codes, schema.signatures, schema.cases)
BY_JOB = (schema.results, schema.failures, schema.profiles)
_RESULT_COLUMNS = schema.results.c.keys()


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def _totals(output: ShardOutput, outline: Mapping[int, FunctionOutline]) -> Totals:
    selected = {ordinal: result for ordinal, result in output.results.items() if isinstance(result, Selected)}
    listings = [result.listing for result in selected.values()]
    times = [result.select_us for result in selected.values() if result.select_us is not None]
    finished = [result.finish for result in selected.values() if isinstance(result.finish, Finished)]
    opcodes: Counter[str] = Counter()
    for listing in listings:
        opcodes.update(listing.opcodes)
    return Totals(
        functions=len(output.results),
        outcomes=Counter(outcome_of(result).value for result in output.results.values()),
        late_failures=Counter(
            late.signature.outcome.value for late in map(late_failure_of, output.results.values()) if late
        ),
        executions=Counter(result.execution["outcome"] for result in selected.values() if result.execution),
        bytes=sum(code.bytes or 0 for code in finished),
        needs=Counter(name for code in finished for name in code.needs),
        signatures=Counter(
            failure.signature.key for failure in map(failure_of, output.results.values()) if failure
        ),
        suspects=sum(result.suspect is not None for result in selected.values()),
        fallbacks=sum(result.fell_back for result in selected.values()),
        instructions=sum(listing.instructions for listing in listings),
        ir_instructions=sum(outline[ordinal].ir_instructions or 0 for ordinal in selected),
        select_us=sum(times),
        time_buckets=Counter(map(time_bucket, times)),
        opcodes=opcodes,
        libcalls=Counter(name for listing in listings for name in listing.libcalls),
        warnings=dict.fromkeys(output.warnings, 1),
    )
