"""Signatures get owners and mutes, comparisons can be accepted, and messages wait in an outbox."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)


def _table(name: str, key: str, optional: list[str], *required: str, **others: Any) -> None:
    """The columns that are only named hold text."""
    op.create_table(
        name,
        sa.Column(key, ID if key == "id" else sa.Text(), nullable=False),
        *(sa.Column(each, sa.Text(), nullable=each in optional) for each in (*optional, *required)),
        *(sa.Column(each, kind, nullable=False) for each, kind in others.items()),
        sa.PrimaryKeyConstraint(key, name=f"pk_{name}"),
        sqlite_autoincrement=key == "id",
    )


def upgrade() -> None:
    op.add_column("comparisons", sa.Column("renames", sa.JSON()))
    _table("signature_owners", "signature", ["owner", "link"])
    _table(
        "mutes", "id", ["function", "module", "target"], "signature", "reason", "by", until=sa.Date, at=TIME
    )
    _table("signature_edits", "id", [], "signature", "by", "action", at=TIME)
    _table(
        "acceptances",
        "id",
        ["base_commit", "head_commit"],
        *("corpora", "base_digest", "head_digest", "flags", "reason", "by"),
        comparison=sa.BigInteger,
        findings=sa.JSON,
        at=TIME,
    )
    _table("topics", "topic", [], at=TIME)
    _table("outbox", "id", [], "address", "title", "body", attempt=sa.Integer, due_at=TIME)
    for table, column in (
        ("mutes", "signature"),
        ("signature_edits", "signature"),
        ("acceptances", "corpora"),
    ):
        op.create_index(f"ix_{table}_{column}", table, [column])
