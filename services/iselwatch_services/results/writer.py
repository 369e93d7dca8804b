"""Storing a shard's results."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, bindparam, update

from iselwatch_services.corpora.outlines import FunctionOutline
from iselwatch_services.queue.jobs import stop_reuse
from iselwatch_services.results.listings import pack_listing
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import Failure, Selected, ShardOutput
from iselwatch_services.results.totals import Totals, outcome_of, time_bucket
from iselwatch_services.store import blobs, schema
from iselwatch_services.store.bulk import copy_missing_rows, copy_rows
from iselwatch_services.store.database import Lock, share_lock


class ShardRows:
    """A shard's rows, hashed and compressed before the transaction that stores them begins."""

    def __init__(self, shard_id: int, output: ShardOutput, outline: Mapping[int, FunctionOutline]) -> None:
        self._shard_id = shard_id
        self._rows: dict[Any, list[tuple[Any, ...]]] = {table: [] for table in _BY_CONTENT + _BY_SHARD}
        self._cases: dict[bytes, str] = {}  # the functions of an unreadable module share one case
        for ordinal, result in output.results.items():
            if isinstance(result, Selected):
                self._add_selected(ordinal, result)
            else:
                self._add_failure(ordinal, result)
        self._flaky = any(isinstance(result, Failure) and result.flaky for result in output.results.values())
        self._totals = _totals(output, outline).model_dump(exclude_defaults=True)

    def store(self, conn: Connection) -> None:
        share_lock(conn, Lock.CONTENT)
        for table in _BY_CONTENT:
            copy_missing_rows(conn, table, self._rows[table])
        for table in _BY_SHARD:
            copy_rows(conn, table, self._rows[table])
        conn.execute(_SET_TOTALS, {"shard": self._shard_id, "totals": self._totals})
        if self._flaky:
            stop_reuse(conn, self._shard_id)

    def _add_selected(self, ordinal: int, result: Selected) -> None:
        listing = result.listing
        # One body may come with other constants and stack objects.
        digest = hashlib.sha256(
            "\0".join([listing.mir, listing.canonical, *listing.libcalls]).encode()
        ).digest()[:16]
        code = int.from_bytes(hashlib.sha256(listing.canonical.encode()).digest()[:8], signed=True)
        self._rows[schema.listings].append((digest, *pack_listing(listing)))
        self._rows[schema.results].append(
            (
                self._shard_id,
                ordinal,
                Outcome.OK.value,
                None,
                digest,
                code,
                listing.instructions,
                result.suspect is not None,
                result.select_us,
            )
        )
        if result.profile is not None:
            self._rows[schema.profiles].append(
                (self._shard_id, ordinal, blobs.pack(json.dumps(result.profile).encode()))
            )

    def _add_failure(self, ordinal: int, failure: Failure) -> None:
        signature = failure.signature
        outcome = signature.outcome.value
        case = None if failure.case is None else self._add_case(failure.case)
        self._rows[schema.signatures].append(
            (
                signature.key,
                outcome,
                signature.architecture,
                signature.pass_name,
                signature.summary,
                signature.vague,
            )
        )
        self._rows[schema.results].append(
            (self._shard_id, ordinal, outcome, signature.key, None, None, None, False, None)
        )
        self._rows[schema.failures].append(
            (
                self._shard_id,
                ordinal,
                failure.message,
                failure.stderr,
                case,
                failure.flaky,
                failure.varies,
                False,
            )
        )

    def _add_case(self, content: bytes) -> str:
        if content not in self._cases:
            self._cases[content] = hashlib.sha256(content).hexdigest()[:20]
            self._rows[schema.cases].append((self._cases[content], blobs.pack(content)))
        return self._cases[content]


_SET_TOTALS = update(schema.shards).where(schema.shards.c.id == bindparam("shard"))
_BY_CONTENT = (schema.listings, schema.signatures, schema.cases)
_BY_SHARD = (schema.results, schema.failures, schema.profiles)


def _totals(output: ShardOutput, outline: Mapping[int, FunctionOutline]) -> Totals:
    selected = {ordinal: result for ordinal, result in output.results.items() if isinstance(result, Selected)}
    listings = [result.listing for result in selected.values()]
    times = [result.select_us for result in selected.values() if result.select_us is not None]
    opcodes: Counter[str] = Counter()
    for listing in listings:
        opcodes.update(listing.opcodes)
    return Totals(
        functions=len(output.results),
        outcomes=Counter(outcome_of(result).value for result in output.results.values()),
        signatures=Counter(r.signature.key for r in output.results.values() if isinstance(r, Failure)),
        suspects=sum(result.suspect is not None for result in selected.values()),
        instructions=sum(listing.instructions for listing in listings),
        ir_instructions=sum(outline[ordinal].ir_instructions or 0 for ordinal in selected),
        select_us=sum(times),
        time_buckets=Counter(map(time_bucket, times)),
        opcodes=opcodes,
        libcalls=Counter(name for listing in listings for name in listing.libcalls),
        warnings=dict.fromkeys(output.warnings, 1),
    )
