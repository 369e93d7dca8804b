"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "cases",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_cases"),
    )
    op.create_table(
        "corpora",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("module_count", sa.Integer(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_corpora"),
        sa.UniqueConstraint("name", "version", name="uq_corpora_name_version"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "engines",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("flags", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_engines"),
        sa.UniqueConstraint("digest", name="uq_engines_digest"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "failures",
        sa.Column("shard_id", sa.BigInteger(), nullable=False),
        sa.Column("ordinal", sa.Integer(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("stderr", sa.Text(), nullable=False),
        sa.Column("case_digest", sa.Text(), nullable=True),
        sa.Column("flaky", sa.Boolean(), nullable=False),
        sa.Column("varies", sa.Boolean(), nullable=False),
        sa.Column("confirmed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("shard_id", "ordinal", name="pk_failures"),
    )
    op.create_index("ix_failures_case_digest", "failures", ["case_digest"])
    op.create_table(
        "listings",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("opcode_counts", sa.Text(), nullable=False),
        sa.Column("libcalls", sa.Text(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_listings"),
    )
    op.create_table(
        "modules",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("function_count", sa.Integer(), nullable=True),
        sa.Column("parts", sa.JSON(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_modules"),
        sa.UniqueConstraint("digest", name="uq_modules_digest"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "profiles",
        sa.Column("shard_id", sa.BigInteger(), nullable=False),
        sa.Column("ordinal", sa.Integer(), nullable=False),
        sa.Column("profile", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("shard_id", "ordinal", name="pk_profiles"),
    )
    op.create_table(
        "results",
        sa.Column("shard_id", sa.BigInteger(), nullable=False),
        sa.Column("ordinal", sa.Integer(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=True),
        sa.Column("listing", sa.LargeBinary(), nullable=True),
        sa.Column("code", sa.BigInteger(), nullable=True),
        sa.Column("instructions", sa.Integer(), nullable=True),
        sa.Column("suspect", sa.Boolean(), nullable=False),
        sa.Column("select_us", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("shard_id", "ordinal", name="pk_results"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "ix_results_signature",
        "results",
        ["signature", "shard_id"],
        postgresql_where=sa.text("signature IS NOT NULL"),
        sqlite_where=sa.text("signature IS NOT NULL"),
    )
    op.create_table(
        "signatures",
        sa.Column("signature", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("architecture", sa.Text(), nullable=False),
        sa.Column("pass_name", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("vague", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("signature", name="pk_signatures"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("revoked_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.UniqueConstraint("digest", name="uq_tokens_digest"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("alive_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_workers"),
    )
    op.create_table(
        "corpus_modules",
        sa.Column("corpus_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("module_id", ID, nullable=False),
        sa.ForeignKeyConstraint(
            ["corpus_id"], ["corpora.id"], name="fk_corpus_modules_corpus_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["module_id"], ["modules.id"], name="fk_corpus_modules_module_id"),
        sa.PrimaryKeyConstraint("corpus_id", "position", name="pk_corpus_modules"),
    )
    op.create_index("ix_corpus_modules_module_id_corpus_id", "corpus_modules", ["module_id", "corpus_id"])
    op.create_table(
        "function_sources",
        sa.Column("module_id", ID, nullable=False),
        sa.Column("ordinal", sa.Integer(), nullable=False),
        sa.Column("ir", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["module_id"], ["modules.id"], name="fk_function_sources_module_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("module_id", "ordinal", name="pk_function_sources"),
    )
    op.create_table(
        "functions",
        sa.Column("module_id", ID, nullable=False),
        sa.Column("ordinal", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("ir_instructions", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["module_id"], ["modules.id"], name="fk_functions_module_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("module_id", "ordinal", name="pk_functions"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("engine_id", ID, nullable=True),
        sa.Column("partner_id", sa.BigInteger(), nullable=True),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("lease_until", sa.Double(), nullable=True),
        sa.Column("output", sa.JSON(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("finished_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["engine_id"], ["engines.id"], name="fk_jobs_engine_id"),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.UniqueConstraint("key", name="uq_jobs_key"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_jobs_queued",
        "jobs",
        ["turn", "id"],
        postgresql_where=sa.text("state = 'queued'"),
        sqlite_where=sa.text("state = 'queued'"),
    )
    op.create_index(
        "ix_jobs_running",
        "jobs",
        ["lease_until"],
        postgresql_where=sa.text("state = 'running'"),
        sqlite_where=sa.text("state = 'running'"),
    )
    op.create_table(
        "pattern_lists",
        sa.Column("engine_id", ID, nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("patterns", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["engine_id"], ["engines.id"], name="fk_pattern_lists_engine_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("engine_id", "target", name="pk_pattern_lists"),
    )
    op.create_table(
        "runs",
        sa.Column("id", ID, nullable=False),
        sa.Column("corpus_id", ID, nullable=False),
        sa.Column("engine_id", ID, nullable=False),
        sa.Column("engine_name", sa.Text(), nullable=False),
        sa.Column("engine_command", sa.Text(), nullable=False),
        sa.Column("timeout", sa.Double(), nullable=False),
        sa.Column("memory_mib", sa.Integer(), nullable=False),
        sa.Column("use_cache", sa.Boolean(), nullable=False),
        sa.Column("allow_unknown_features", sa.Boolean(), nullable=False),
        sa.Column("commit", sa.Text(), nullable=True),
        sa.Column("commit_time", TIME, nullable=True),
        sa.Column("release", sa.Text(), nullable=True),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("pull_request", sa.Text(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("finished_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["corpus_id"], ["corpora.id"], name="fk_runs_corpus_id"),
        sa.ForeignKeyConstraint(["engine_id"], ["engines.id"], name="fk_runs_engine_id"),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_runs_corpus_id", "runs", ["corpus_id"])
    op.create_index("ix_runs_engine_id", "runs", ["engine_id"])
    op.create_index("ix_runs_state", "runs", ["state"])
    op.create_table(
        "worker_engines",
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("engine_id", ID, nullable=False),
        sa.Column("command", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["engine_id"], ["engines.id"], name="fk_worker_engines_engine_id"),
        sa.ForeignKeyConstraint(
            ["worker"], ["workers.name"], name="fk_worker_engines_worker", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("worker", "name", name="pk_worker_engines"),
    )
    op.create_table(
        "bisections",
        sa.Column("id", ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("module", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("function", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("engines", sa.JSON(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.Column("job_id", ID, nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("finished_at", TIME, nullable=True),
        sa.Column("trials", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_bisections_job_id", ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id", name="pk_bisections"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_bisections_job_id", "bisections", ["job_id"])
    op.create_index("ix_bisections_key", "bisections", ["key"])
    op.create_index("ix_bisections_state", "bisections", ["state"])
    op.create_table(
        "comparisons",
        sa.Column("id", ID, nullable=False),
        sa.Column("base_run_id", ID, nullable=False),
        sa.Column("head_run_id", ID, nullable=False),
        sa.Column("owns_runs", sa.Boolean(), nullable=False),
        sa.Column("checks", sa.JSON(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("counts", sa.JSON(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("finished_at", TIME, nullable=True),
        sa.Column("report", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["base_run_id"], ["runs.id"], name="fk_comparisons_base_run_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["head_run_id"], ["runs.id"], name="fk_comparisons_head_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_comparisons"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_comparisons_base_run_id", "comparisons", ["base_run_id"])
    op.create_index("ix_comparisons_head_run_id", "comparisons", ["head_run_id"])
    op.create_index("ix_comparisons_state", "comparisons", ["state"])
    op.create_table(
        "explanations",
        sa.Column("id", ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("module", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("function", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("engines", sa.JSON(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.Column("job_id", ID, nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("finished_at", TIME, nullable=True),
        sa.Column("trace", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_explanations_job_id", ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id", name="pk_explanations"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_explanations_job_id", "explanations", ["job_id"])
    op.create_index("ix_explanations_key", "explanations", ["key"])
    op.create_index("ix_explanations_state", "explanations", ["state"])
    op.create_table(
        "reductions",
        sa.Column("id", ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("module", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("function", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("engines", sa.JSON(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.Column("job_id", ID, nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("finished_at", TIME, nullable=True),
        sa.Column("automatic", sa.Boolean(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("ir_instructions", sa.Integer(), nullable=True),
        sa.Column("best", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_reductions_job_id", ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id", name="pk_reductions"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_reductions_job_id", "reductions", ["job_id"])
    op.create_index("ix_reductions_key", "reductions", ["key"])
    op.create_index("ix_reductions_signature", "reductions", ["signature"])
    op.create_index("ix_reductions_state", "reductions", ["state"])
    op.create_table(
        "run_jobs",
        sa.Column("run_id", ID, nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.Column("reused", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_run_jobs_job_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_run_jobs_run_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", "job_id", name="pk_run_jobs"),
    )
    op.create_index("ix_run_jobs_job_id", "run_jobs", ["job_id"])
    op.create_table(
        "run_targets",
        sa.Column("run_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("totals", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_run_targets_run_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", "position", name="pk_run_targets"),
    )
    op.create_table(
        "shards",
        sa.Column("id", ID, nullable=False),
        sa.Column("module_id", ID, nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("first", sa.Integer(), nullable=False),
        sa.Column("count", sa.Integer(), nullable=False),
        sa.Column("totals", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(["id"], ["jobs.id"], name="fk_shards_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["module_id"], ["modules.id"], name="fk_shards_module_id"),
        sa.PrimaryKeyConstraint("id", name="pk_shards"),
    )
    op.create_index("ix_shards_module_id", "shards", ["module_id"])
    op.create_table(
        "submissions",
        sa.Column("idempotency_key", sa.Text(), nullable=False),
        sa.Column("request_digest", sa.Text(), nullable=False),
        sa.Column("run_id", ID, nullable=True),
        sa.Column("comparison_id", ID, nullable=True),
        sa.ForeignKeyConstraint(
            ["comparison_id"], ["comparisons.id"], name="fk_submissions_comparison_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_submissions_run_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("idempotency_key", name="pk_submissions"),
    )
    op.create_index("ix_submissions_comparison_id", "submissions", ["comparison_id"])
    op.create_index("ix_submissions_run_id", "submissions", ["run_id"])
