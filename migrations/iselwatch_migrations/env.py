"""Alembic's entry point."""

from alembic import context

connection = context.config.attributes["connection"]
if connection.dialect.name == "postgresql":
    # Give up instead of making every worker queue behind a migration that waits for a table.
    connection.exec_driver_sql("SET LOCAL lock_timeout = '30s'")
context.configure(connection=connection, render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
