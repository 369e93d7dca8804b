"""The tables of what people said about failures, and of what they were told. None goes with a pruned run."""

from sqlalchemy import BigInteger, Column, Date, Integer, Table, Text

from iselwatch_services.store.schema import Id, Json, UtcTime, metadata

signature_owners = Table(
    "signature_owners",
    metadata,
    Column("signature", Text, primary_key=True),
    Column("owner", Text),
    Column("link", Text),
)

mutes = Table(
    "mutes",
    metadata,
    Column("id", Id, primary_key=True),
    Column("signature", Text, nullable=False, index=True),
    Column("function", Text),  # a glob, like the next two
    Column("module", Text),
    Column("target", Text),
    Column("reason", Text, nullable=False),
    Column("until", Date, nullable=False),
    Column("by", Text, nullable=False),
    Column("at", UtcTime, nullable=False),
    sqlite_autoincrement=True,
)

signature_edits = Table(
    "signature_edits",
    metadata,
    Column("id", Id, primary_key=True),
    Column("signature", Text, nullable=False, index=True),
    Column("by", Text, nullable=False),
    Column("at", UtcTime, nullable=False),
    Column("action", Text, nullable=False),
    sqlite_autoincrement=True,
)

acceptances = Table(
    "acceptances",
    metadata,
    Column("id", Id, primary_key=True),
    Column("comparison", BigInteger, nullable=False),
    Column("corpora", Text, nullable=False, index=True),  # the digests of base's and head's
    Column("base_digest", Text, nullable=False),
    Column("base_commit", Text),
    Column("head_digest", Text, nullable=False),
    Column("head_commit", Text),
    Column("flags", Text, nullable=False),  # of both engines
    Column("findings", Json, nullable=False),  # each one's size, by its key; none in a withdrawal
    Column("reason", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("at", UtcTime, nullable=False),
    sqlite_autoincrement=True,
)

# What has been told, or was found not worth telling.
topics = Table(
    "topics",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("at", UtcTime, nullable=False),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Id, primary_key=True),
    Column("address", Text, nullable=False),  # a digest, since the address holds a secret
    Column("title", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("due_at", UtcTime, nullable=False),
    sqlite_autoincrement=True,
)
