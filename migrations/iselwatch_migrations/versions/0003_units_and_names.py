"""Modules get their triple and RUN lines, functions their source names, and comparisons counterparts."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for table, column in (
        ("modules", sa.Column("triple", sa.Text())),
        ("modules", sa.Column("run_lines", sa.JSON())),
        ("functions", sa.Column("demangled", sa.Text())),
        ("functions", sa.Column("source", sa.Text())),
        ("functions", sa.Column("odr", sa.BigInteger())),
        ("runs", sa.Column("by_module", sa.Boolean(), nullable=False, server_default=sa.false())),
        ("runs", sa.Column("run_lines", sa.JSON())),
        ("comparisons", sa.Column("by_name", sa.Boolean(), nullable=False, server_default=sa.false())),
    ):
        op.add_column(table, column)
    has_one = sa.text("odr IS NOT NULL")
    op.create_index("ix_functions_odr", "functions", ["odr"], postgresql_where=has_one, sqlite_where=has_one)
    op.create_table(
        "counterparts",
        sa.Column("comparison_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        *(
            sa.Column(f"{side}{name}", kind)
            for side in ("", "base_")
            for name, kind in (
                ("id", sa.BigInteger()),
                ("ordinal", sa.Integer()),
                ("module_id", sa.BigInteger()),
                ("path", sa.Text()),
                ("target", sa.Text()),
            )
        ),
        sa.ForeignKeyConstraint(
            ["comparison_id"], ["comparisons.id"], "fk_counterparts_comparison_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("comparison_id", "position", "number", name="pk_counterparts"),
    )
