"""The revisions, oldest first, for checking a database without importing Alembic."""

REVISIONS = ("0001", "0002", "0003", "0004", "0005", "0006", "0007", "0008")
