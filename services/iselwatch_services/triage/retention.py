"""Deleting old inquiries."""

from datetime import datetime

from sqlalchemy import Connection, delete, select

from iselwatch_services.store.schema import signatures
from iselwatch_services.store.triage_schema import bisections, explanations, reductions
from iselwatch_services.triage.models import OPEN_STATES
from iselwatch_services.triage.requests import select_requests, state_of


def prune_triage(conn: Connection, before: datetime) -> None:
    """A reduction stays for as long as its signature does."""
    for table in (reductions, bisections, explanations):
        old = select_requests(table).with_only_columns(table.c.id).correlate(None)
        old = old.where(table.c.created_at < before, state_of(table).not_in(OPEN_STATES))
        if table is reductions:
            old = old.where(
                table.c.signature.is_(None) | table.c.signature.not_in(select(signatures.c.signature))
            )
        conn.execute(delete(table).where(table.c.id.in_(old)))
