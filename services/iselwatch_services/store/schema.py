"""The tables, as queries see them. Only the migrations create or change them."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
    select,
    text,
)


class UtcTime(TypeDecorator[datetime]):
    """SQLite drops the time zone, so times go in as UTC and come back marked so."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

Id = BigInteger().with_variant(Integer, "sqlite")
Json = JSON(none_as_null=True)

modules = Table(
    "modules",
    metadata,
    Column("id", Id, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("size", BigInteger, nullable=False),
    Column("function_count", Integer),  # null until the module is listed
    Column("parts", Json),  # [first ordinal, count] of each shard
    Column("created_at", UtcTime, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("triple", Text),  # empty if it names none; null until a worker has looked
    Column("run_lines", Json),
    Column("is_pic", Boolean),
    sqlite_autoincrement=True,
)

functions = Table(
    "functions",
    metadata,
    Column("module_id", ForeignKey("modules.id", ondelete="CASCADE"), primary_key=True),
    Column("ordinal", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("ir_instructions", Integer),
    Column("demangled", Text),
    Column("source", Text),  # FILE:LINE
    Column("odr", BigInteger),  # a hash of the name, if any number of modules may define the function
    Index(
        "ix_functions_odr",
        "odr",
        postgresql_where=text("odr IS NOT NULL"),
        sqlite_where=text("odr IS NOT NULL"),
    ),
)

# Apart from `functions`, so that joins over that table stay narrow.
function_sources = Table(
    "function_sources",
    metadata,
    Column("module_id", ForeignKey("modules.id", ondelete="CASCADE"), primary_key=True),
    Column("ordinal", Integer, primary_key=True),
    Column("ir", LargeBinary, nullable=False),
)

corpora = Table(
    "corpora",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("digest", Text, nullable=False),
    Column("module_count", Integer, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("policy_files", Json),  # the text of each, by path
    UniqueConstraint("name", "version"),
    sqlite_autoincrement=True,
)

corpus_modules = Table(
    "corpus_modules",
    metadata,
    Column("corpus_id", ForeignKey("corpora.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),  # in order of path
    Column("path", Text, nullable=False),
    Column("module_id", ForeignKey("modules.id"), nullable=False),
    Index(None, "module_id", "corpus_id"),
)

engines = Table(
    "engines",
    metadata,
    Column("id", Id, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("flags", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    sqlite_autoincrement=True,
)

runs = Table(
    "runs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("corpus_id", ForeignKey("corpora.id"), nullable=False, index=True),
    Column("engine_id", ForeignKey("engines.id"), nullable=False, index=True),
    Column("engine_name", Text, nullable=False),
    Column("engine_command", Text, nullable=False),  # shown in reproducers; never executed
    Column("timeout", Double, nullable=False),
    Column("memory_mib", Integer, nullable=False),
    Column("use_cache", Boolean, nullable=False),
    Column("allow_unknown_features", Boolean, nullable=False),
    Column("commit", Text),
    Column("commit_time", UtcTime),
    Column("release", Text),
    Column("branch", Text),
    Column("pull_request", Text),
    Column("state", Text, nullable=False, index=True),
    Column("error", Text),
    Column("created_at", UtcTime, nullable=False),
    Column("finished_at", UtcTime),
    Column("pipeline", Integer, nullable=False, server_default="1"),  # see PIPELINE_VERSION
    Column("finish", Boolean, nullable=False, server_default=false()),
    Column("execute", Boolean, nullable=False, server_default=false()),
    Column("by_module", Boolean, nullable=False, server_default=false()),
    Column("run_lines", Json),  # if they make its units: how many there are, and which cannot be used
    sqlite_autoincrement=True,
)

# A run's units, by target.
run_targets = Table(
    "run_targets",
    metadata,
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("name", Text, nullable=False),  # as the user wrote it
    Column("target", Text, nullable=False),
    Column("totals", Json),  # set when the run finishes
    Column("modules", Json),  # their ids; null for all of the corpus
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("key", Text, unique=True),  # equal keys are equal work; null once the job may not be reused
    Column("engine_id", ForeignKey("engines.id")),  # null where any worker will do
    Column("partner_id", BigInteger),  # a second engine that the same worker must have
    Column("payload", Json, nullable=False),
    Column("state", Text, nullable=False),
    Column("turn", BigInteger, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("worker", Text),
    Column("lease_until", Double),  # seconds, by the database's clock
    Column("output", Json),
    Column("error", Text),
    Column("created_at", UtcTime, nullable=False),
    Column("finished_at", UtcTime),
    Index(
        "ix_jobs_queued",
        "turn",
        "id",
        postgresql_where=text("state = 'queued'"),
        sqlite_where=text("state = 'queued'"),
    ),
    Index(
        "ix_jobs_running",
        "lease_until",
        postgresql_where=text("state = 'running'"),
        sqlite_where=text("state = 'running'"),
    ),
    sqlite_autoincrement=True,
)

job_owners = Table(
    "job_owners",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("owner_id", BigInteger, primary_key=True),
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True, index=True),
    Column("reused", Boolean, nullable=False),
)

run_jobs = (
    select(job_owners.c.owner_id.label("run_id"), *job_owners.c["job_id", "reused"])
    .where(job_owners.c.kind == "run")
    .subquery("run_jobs")
)

shards = Table(
    "shards",
    metadata,
    Column("id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("module_id", ForeignKey("modules.id"), nullable=False, index=True),
    Column("target", Text, nullable=False),
    Column("first", Integer, nullable=False),
    Column("count", Integer, nullable=False),
    Column("totals", Json),
)

# No foreign key on these bulk tables: it would be checked for every row of a COPY.
results = Table(
    "results",
    metadata,
    Column("shard_id", BigInteger, primary_key=True),
    Column("ordinal", Integer, primary_key=True),  # -1 stands for a module whose functions are unknown
    Column("outcome", Text, nullable=False),  # of selection
    Column("signature", Text),  # of its failure, at whichever stage
    Column("listing", LargeBinary),
    Column("code", BigInteger),  # equal for listings that differ only in numbering, names and flags
    Column("instructions", Integer),
    Column("suspect", Boolean, nullable=False),
    Column("select_us", BigInteger),
    Column("detail", BigInteger),  # like `code`, with constants and stack objects; null in pipeline 1
    Column("fell_back", Boolean),
    Column("late", Text),  # the outcome of a failure after selection
    Column("finished", LargeBinary),  # the digest of its object code
    Column("bytes", BigInteger),
    Column("frame_bytes", BigInteger),
    Column("spills", Integer),
    Column("needs", Text),  # one symbol a line, sorted
    Column("execution", Text),  # JSON
    Index(
        "ix_results_signature",
        "signature",
        "shard_id",
        postgresql_where=text("signature IS NOT NULL"),
        sqlite_where=text("signature IS NOT NULL"),
    ),
    sqlite_with_rowid=False,
)

listings = Table(
    "listings",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("opcode_counts", Text, nullable=False),  # "ADD=2 LD=1", sorted
    Column("libcalls", Text, nullable=False),  # one name a line, sorted
    Column("body", LargeBinary, nullable=False),
)

codes = Table(
    "codes",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("text", LargeBinary, nullable=False),
)

# A check's job stands for the shard of a failure that it found.
failures = Table(
    "failures",
    metadata,
    Column("shard_id", BigInteger, primary_key=True),
    Column("ordinal", Integer, primary_key=True),
    Column("message", Text, nullable=False),
    Column("stderr", Text, nullable=False),
    Column("case_digest", Text, index=True),
    Column("flaky", Boolean, nullable=False),  # a rerun succeeded
    Column("varies", Boolean, nullable=False),  # a rerun failed with another signature
    Column("confirmed", Boolean, nullable=False),  # a comparison has had it run once more
    Column("command", Text),
)

profiles = Table(
    "profiles",
    metadata,
    Column("shard_id", BigInteger, primary_key=True),
    Column("ordinal", Integer, primary_key=True),
    Column("profile", LargeBinary, nullable=False),  # phases and patterns, from the built-in engine
)

signatures = Table(
    "signatures",
    metadata,
    Column("signature", Text, primary_key=True),
    Column("outcome", Text, nullable=False),
    Column("architecture", Text, nullable=False),
    Column("pass_name", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("vague", Boolean, nullable=False),
    Column("stage", Text, nullable=False, server_default="selection"),
)

cases = Table(
    "cases",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

comparisons = Table(
    "comparisons",
    metadata,
    Column("id", Id, primary_key=True),
    Column("base_run_id", ForeignKey("runs.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("head_run_id", ForeignKey("runs.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("owns_runs", Boolean, nullable=False),
    Column("checks", Json),  # the policy, and what to measure
    Column("state", Text, nullable=False, index=True),
    Column("error", Text),
    Column("verdict", Text),
    Column("counts", Json),
    Column("created_at", UtcTime, nullable=False),
    Column("finished_at", UtcTime),
    Column("report", LargeBinary),
    Column("worker", Text),  # the command that does its jobs, if it is not left to a server
    Column("by_name", Boolean, nullable=False, server_default=false()),  # its pairs are in `counterparts`
    Column("renames", Json),  # by target: head's name for each opcode that only base has
    Column("is_indexed", Boolean),  # `differences` has its pairs
    sqlite_autoincrement=True,
)

# What a finished comparison's pairs are filtered and sorted by, so that a page need not join both runs.
differences = Table(
    "differences",
    metadata,
    Column("comparison_id", ForeignKey("comparisons.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),  # of head's module
    Column("target", Text, primary_key=True),
    Column("ordinal", Integer, primary_key=True),
    Column("change", Text, nullable=False),  # never `unchanged`
    *(Column(name, Text) for name in ("stage", "group", "base_signature", "head_signature")),
    *(Column(name, Boolean, nullable=False) for name in ("other_selection", "other_code")),
    *(Column(name, BigInteger) for name in ("bytes", "instructions")),  # their growth
    Column("modules", Integer, nullable=False),  # that have a copy of it
    Column("is_repeat", Boolean, nullable=False),  # an earlier one has
)

# The results of two corpora side by side. The columns of a side that lacks the function are null.
counterparts = Table(
    "counterparts",
    metadata,
    Column("comparison_id", ForeignKey("comparisons.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),  # of head's module; past the last if a side is missing
    Column("number", Integer, primary_key=True),
    *(
        Column(f"{side}{name}", kind)
        for side in ("", "base_")
        for name, kind in (
            ("id", BigInteger),  # of the shard
            ("ordinal", Integer),
            ("module_id", BigInteger),
            ("path", Text),
            ("target", Text),
        )
    ),
)

check_results = Table(
    "check_results",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("ordinal", Integer, primary_key=True),
    Column("module_id", BigInteger, nullable=False, index=True),
    Column("target", Text, nullable=False),
    Column("outcome", Text),  # if its findings have one
    Column("finding", Json, nullable=False),
    Column("base_signature", Text),  # of a failure that the check found
    Column("head_signature", Text),
)

# It outlives the comparison that found it, and holds for every build that gives the same code.
wrong_code = Table(
    "wrong_code",
    metadata,
    Column("module_id", ForeignKey("modules.id", ondelete="CASCADE"), primary_key=True),
    Column("target", Text, primary_key=True),
    Column("ordinal", Integer, primary_key=True),
    Column("finished", LargeBinary, primary_key=True),
    Column("signature", Text, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("slots", Integer, nullable=False),
    Column("started_at", UtcTime, nullable=False),
    Column("alive_until", Double, nullable=False),
    Column(
        "private", Boolean, nullable=False, server_default=false()
    ),  # a command, which does only its own jobs
)

worker_engines = Table(
    "worker_engines",
    metadata,
    Column("worker", ForeignKey("workers.name", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("engine_id", ForeignKey("engines.id"), nullable=False),
    Column("command", Text, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("scope", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("revoked_at", UtcTime),
    sqlite_autoincrement=True,
)

submissions = Table(
    "submissions",
    metadata,
    Column("idempotency_key", Text, primary_key=True),
    Column("request_digest", Text, nullable=False),
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), index=True),
    Column("comparison_id", ForeignKey("comparisons.id", ondelete="CASCADE"), index=True),
)
