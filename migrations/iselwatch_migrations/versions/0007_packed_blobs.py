"""PostgreSQL stops compressing what is compressed already, and keeps a listing of a page in its row."""

from alembic import op

revision = "0007"
down_revision = "0006"

_PACKED = {
    "listings": "body",
    "codes": "text",
    "cases": "content",
    "function_sources": "ir",
    "modules": "content",
}


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        for table, column in _PACKED.items():
            op.execute(f'ALTER TABLE {table} ALTER COLUMN "{column}" SET STORAGE EXTERNAL')
        for table in ("listings", "codes", "shards"):
            op.execute(f"ALTER TABLE {table} SET (toast_tuple_target = 8160)")
