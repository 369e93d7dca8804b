"""Modules say whether they are position-independent, and are listed again to learn it."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("modules", sa.Column("is_pic", sa.Boolean()))
    op.execute("UPDATE modules SET triple = NULL WHERE triple IS NOT NULL")
    op.execute("UPDATE jobs SET key = NULL WHERE kind = 'list' AND state = 'done'")
