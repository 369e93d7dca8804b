"""A comparison keeps a list of the pairs that differ. Those that are stored already do without."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("comparisons", sa.Column("is_indexed", sa.Boolean()))
    op.create_table(
        "differences",
        sa.Column("comparison_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("ordinal", sa.Integer(), nullable=False),
        sa.Column("change", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Text()) for name in ("stage", "group", "base_signature", "head_signature")),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("other_selection", "other_code")),
        *(sa.Column(name, sa.BigInteger()) for name in ("bytes", "instructions")),
        sa.Column("modules", sa.Integer(), nullable=False),
        sa.Column("is_repeat", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["comparison_id"], ["comparisons.id"], "fk_differences_comparison_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("comparison_id", "position", "target", "ordinal", name="pk_differences"),
    )
