"""Jobs get owners of any kind, corpora their policy, results their finished code, and checks tables."""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for table, column in (
        ("corpora", sa.Column("policy_files", sa.JSON())),
        ("runs", sa.Column("pipeline", sa.Integer(), nullable=False, server_default="1")),
        ("run_targets", sa.Column("modules", sa.JSON())),
        ("results", sa.Column("detail", sa.BigInteger())),
        ("results", sa.Column("fell_back", sa.Boolean())),
        ("runs", sa.Column("finish", sa.Boolean(), nullable=False, server_default=sa.false())),
        ("runs", sa.Column("execute", sa.Boolean(), nullable=False, server_default=sa.false())),
        ("results", sa.Column("late", sa.Text())),
        ("results", sa.Column("finished", sa.LargeBinary())),
        ("results", sa.Column("bytes", sa.BigInteger())),
        ("results", sa.Column("frame_bytes", sa.BigInteger())),
        ("results", sa.Column("spills", sa.Integer())),
        ("results", sa.Column("needs", sa.Text())),
        ("results", sa.Column("execution", sa.Text())),
        ("failures", sa.Column("command", sa.Text())),
        ("signatures", sa.Column("stage", sa.Text(), nullable=False, server_default="selection")),
        ("comparisons", sa.Column("worker", sa.Text())),
        ("workers", sa.Column("private", sa.Boolean(), nullable=False, server_default=sa.false())),
    ):
        op.add_column(table, column)
    _create_tables()
    _give_jobs_owners()
    _sign_suspects()
    op.execute("DELETE FROM submissions")  # or a repeated key would give a verdict by the old rules


def _create_tables() -> None:
    op.create_table(
        "codes",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("text", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_codes"),
    )
    op.create_table(
        "wrong_code",
        sa.Column("module_id", ID, nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("ordinal", sa.Integer(), nullable=False),
        sa.Column("finished", sa.LargeBinary(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["module_id"], ["modules.id"], "fk_wrong_code_module_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("module_id", "target", "ordinal", "finished", name="pk_wrong_code"),
    )
    op.create_table(
        "check_results",
        sa.Column("job_id", ID, nullable=False),
        sa.Column("ordinal", sa.Integer(), nullable=False),
        sa.Column("module_id", sa.BigInteger(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.Column("finding", sa.JSON(), nullable=False),
        sa.Column("base_signature", sa.Text()),
        sa.Column("head_signature", sa.Text()),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], "fk_check_results_job_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "ordinal", name="pk_check_results"),
    )
    op.create_index("ix_check_results_module_id", "check_results", ["module_id"])


def _give_jobs_owners() -> None:
    op.create_table(
        "job_owners",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("owner_id", sa.BigInteger(), nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.Column("reused", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], "fk_job_owners_job_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("kind", "owner_id", "job_id", name="pk_job_owners"),
    )
    # A finished comparison has its findings in its report; an open one queues this work again, as its own.
    op.execute("DELETE FROM jobs WHERE kind IN ('confirm', 'size', 'time')")
    op.execute("UPDATE comparisons SET state = 'running' WHERE state IN ('confirming', 'measuring')")
    op.execute("INSERT INTO job_owners SELECT 'run', run_id, job_id, reused FROM run_jobs")
    for kind in ("reduction", "bisection", "explanation"):
        op.execute(f"INSERT INTO job_owners SELECT '{kind}', id, job_id, false FROM {kind}s WHERE job_id > 0")
    conn = op.get_bind()
    own = sa.text("INSERT INTO job_owners SELECT 'bisection', :owner, id, false FROM jobs WHERE id = :job")
    running = sa.text("SELECT id, trials FROM bisections WHERE state = 'running'").columns(trials=sa.JSON)
    for owner, trials in conn.execute(running).all():
        for job in {trial[name] for trial in trials for name in ("probe_job", "shard_job")} - {None}:
            conn.execute(own, {"owner": owner, "job": job})
    jobs = sa.table("jobs", sa.column("id"), sa.column("kind"), sa.column("payload", sa.JSON))
    for job, _, payload in conn.execute(sa.select(jobs).where(jobs.c.kind.in_(("reduce", "explain")))).all():
        payload["request"] = payload.pop("inquiry")
        conn.execute(jobs.update().where(jobs.c.id == job).values(payload=payload))
    op.create_index("ix_job_owners_job_id", "job_owners", ["job_id"])
    op.drop_table("run_jobs")


def _sign_suspects() -> None:
    """A call of an unknown intrinsic is a failure, and every failure has a signature."""
    conn, summary = op.get_bind(), "an unknown intrinsic became a call"
    suspects = "FROM results JOIN shards ON id = shard_id WHERE suspect"
    for target in conn.scalars(sa.text(f"SELECT DISTINCT target {suspects}")).all():
        architecture = target.partition(":")[0].partition("-")[0]
        described = json.dumps(["cannot-select", architecture, "", summary])
        key = hashlib.sha256(described.encode()).hexdigest()[:16]
        for statement in (
            "INSERT INTO signatures VALUES (:key, 'cannot-select', :architecture, '', :summary, true, "
            "'selection') ON CONFLICT DO NOTHING",
            f"INSERT INTO failures SELECT shard_id, ordinal, :summary, '', NULL, false, false, true, NULL "
            f"{suspects} AND target = :target",
            "UPDATE results SET signature = :key "
            "WHERE suspect AND shard_id IN (SELECT id FROM shards WHERE target = :target)",
        ):
            values = {"key": key, "architecture": architecture, "summary": summary, "target": target}
            conn.execute(sa.text(statement), values)
