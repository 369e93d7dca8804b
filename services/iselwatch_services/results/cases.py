"""The inputs that make an engine fail."""

from sqlalchemy import Connection, select

from iselwatch_services.errors import NotFoundError
from iselwatch_services.store import blobs
from iselwatch_services.store.schema import cases


def load_case(conn: Connection, digest: str) -> bytes:
    """The input that reproduces a failure."""
    content = conn.scalar(select(cases.c.content).where(cases.c.digest == digest))
    if content is None:
        raise NotFoundError(f"no case {digest!r}")
    return blobs.unpack(content)
