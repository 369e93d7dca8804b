"""Running Alembic on an open connection."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(files("iselwatch_migrations")).replace("%", "%%"))
    return config


def migrate(conn: Connection) -> None:
    """Bring the schema to the newest revision, inside the caller's transaction."""
    config = alembic_config()
    config.attributes["connection"] = conn
    command.upgrade(config, "head")
