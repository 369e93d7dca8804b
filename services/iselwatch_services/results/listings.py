"""The stored form of an instruction listing."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import Connection, select

from iselwatch_services.results.records import Listing
from iselwatch_services.store import blobs
from iselwatch_services.store.schema import listings


class ListingBody(NamedTuple):
    opcodes: list[str]
    canonical: str
    mir: str


def pack_listing(listing: Listing) -> tuple[str, str, bytes]:
    """The columns of `listings` after the digest."""
    counts = " ".join([f"{opcode}={count}" for opcode, count in sorted(Counter(listing.opcodes).items())])
    body = "\0".join((" ".join(listing.opcodes), listing.canonical, listing.mir))
    return counts, "\n".join(listing.libcalls), blobs.pack(body.encode())


def unpack_body(blob: bytes) -> ListingBody:
    opcodes, canonical, mir = blobs.unpack(blob).decode().split("\0")
    return ListingBody(opcodes.split(), canonical, mir)


def load_body(conn: Connection, digest: bytes) -> ListingBody:
    return unpack_body(conn.execute(select(listings.c.body).where(listings.c.digest == digest)).scalar_one())


def opcode_difference(base_counts: str, head_counts: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The opcodes of which there are fewer in head, and those of which there are more."""
    base, head = set(base_counts.split()), set(head_counts.split())
    change: dict[str, int] = {}
    for sign, entries in ((-1, base - head), (1, head - base)):
        for entry in entries:
            opcode, _, count = entry.rpartition("=")
            change[opcode] = change.get(opcode, 0) + sign * int(count)
    ordered = sorted(change)
    return tuple([op for op in ordered if change[op] < 0]), tuple([op for op in ordered if change[op] > 0])
