"""The stored form of selected instructions, and of finished code."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection, select

from iselwatch_services.results.records import DETAIL, Listing
from iselwatch_services.store import blobs
from iselwatch_services.store.schema import codes, listings

_DETAILS = re.compile(rf"\n?{DETAIL}.*")


class ListingBody(NamedTuple):
    opcodes: list[str]
    canonical: str
    mir: str


def without_details(canonical: str) -> str:
    return _DETAILS.sub("", f"\n{canonical}")[1:] if DETAIL in canonical else canonical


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


def opcode_growth(base_counts: str, head_counts: str) -> Counter[str]:
    """How many more of each opcode head has, which may be fewer than none."""
    base, head = set(base_counts.split()), set(head_counts.split())
    growth = Counter(dict(map(_read_count, head - base)))
    growth.subtract(dict(map(_read_count, base - head)))
    return growth


@lru_cache(maxsize=1 << 16)
def _read_count(entry: str) -> tuple[str, int]:
    opcode, _, count = entry.rpartition("=")
    return opcode, int(count)


def load_code(conn: Connection, digest: bytes) -> str:
    """A function's finished code as text."""
    return blobs.unpack(
        conn.execute(select(codes.c.text).where(codes.c.digest == digest)).scalar_one()
    ).decode()
