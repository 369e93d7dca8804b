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
from iselwatch_services.results.records import Failure, Selected, ShardOutput
from iselwatch_services.results.totals import Totals, failure_of, outcome_of, time_bucket
from iselwatch_services.store import blobs, schema
from iselwatch_services.store.bulk import copy_missing_rows, copy_rows
from iselwatch_services.store.database import Lock, share_lock


class ShardRows:
    """A shard's rows, hashed and compressed before the transaction that stores them begins."""

    def __init__(self, shard_id: int, output: ShardOutput, outline: Mapping[int, FunctionOutline]) -> None:
        self._shard_id = shard_id
        self._rows: dict[Any, list[tuple[Any, ...]]] = {table: [] for table in _BY_CONTENT + _BY_SHARD}
        self._cases: dict[bytes, str] = {}  # the functions of an unreadable module share one case
        self._flaky = False
        for ordinal, result in output.results.items():
            self._add(ordinal, result)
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

    def _add(self, ordinal: int, result: Selected | Failure) -> None:
        failure = failure_of(result)
        row = {
            "shard_id": self._shard_id,
            "ordinal": ordinal,
            "outcome": outcome_of(result).value,
            "signature": failure and self._add_failure(ordinal, failure),
            "suspect": False,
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
                (self._shard_id, ordinal, blobs.pack(json.dumps(result.profile).encode()))
            )
        return {
            "listing": digest,
            "code": int.from_bytes(_hash(without_details(listing.canonical))[:8], signed=True),
            "detail": int.from_bytes(_hash(listing.canonical)[:8], signed=True),
            "instructions": listing.instructions,
            "suspect": result.suspect is not None,
            "select_us": result.select_us,
            "fell_back": result.fell_back,
        }

    def _add_failure(self, ordinal: int, failure: Failure) -> str:
        key = failure.signature
        case = None if failure.case is None else self._add_case(failure.case)
        self._flaky |= failure.flaky
        self._rows[schema.signatures].append(
            (key.key, key.outcome.value, key.architecture, key.pass_name, key.summary, key.vague)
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
        return key.key

    def _add_case(self, content: bytes) -> str:
        if content not in self._cases:
            self._cases[content] = hashlib.sha256(content).hexdigest()[:20]
            self._rows[schema.cases].append((self._cases[content], blobs.pack(content)))
        return self._cases[content]


_SET_TOTALS = update(schema.shards).where(schema.shards.c.id == bindparam("shard"))
_BY_CONTENT = (schema.listings, schema.signatures, schema.cases)
_BY_SHARD = (schema.results, schema.failures, schema.profiles)
_RESULT_COLUMNS = schema.results.c.keys()


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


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
