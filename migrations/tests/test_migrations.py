import importlib
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from iselwatch_migrations.history import REVISIONS
from iselwatch_migrations.runner import alembic_config
from iselwatch_services import store
from iselwatch_services.errors import InputError
from iselwatch_services.store.schema import metadata
from iselwatch_services.store.upgrade import open_database


def test_the_history_lists_every_revision():
    scripts = ScriptDirectory.from_config(alembic_config()).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == REVISIONS


def test_migrations_build_the_schema_that_the_code_expects(db_url):
    for module in pkgutil.iter_modules(store.__path__):
        importlib.import_module(f"{store.__name__}.{module.name}")
    with open_database(db_url).read() as conn:
        assert compare_metadata(MigrationContext.configure(conn), metadata) == []


def test_two_first_uses_at_once(db_url):
    with ProcessPoolExecutor(2, get_context("spawn")) as processes:
        code = f"from iselwatch_services.store.upgrade import open_database; open_database({db_url!r})"
        assert list(processes.map(exec, [code, code])) == [None, None]


def test_a_database_from_a_newer_version_is_left_alone(db_url):
    with open_database(db_url).write() as conn:
        conn.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer iselwatch"):
        open_database(db_url)
