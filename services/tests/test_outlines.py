from sqlalchemy import select, update

from iselwatch_services.corpora.catalog import store_module
from iselwatch_services.corpora.outlines import FunctionOutline, ModuleOutline, store_outline
from iselwatch_services.store.schema import functions, modules
from iselwatch_services.store.upgrade import open_database


def test_a_module_that_an_earlier_release_listed_gains_its_names_and_keeps_its_shards(sqlite_url):
    db = open_database(sqlite_url)
    store_module(db, b"m")
    with db.write() as conn:
        store_outline(conn, 1, ModuleOutline([FunctionOutline("_Z1fv")], [(0, 1)]))
        conn.execute(update(modules).values(triple=None))
        store_outline(conn, 1, ModuleOutline([FunctionOutline("_Z1fv", demangled="f()")], [], "avr"))
        assert conn.execute(select(*modules.c["triple", "parts"])).one() == ("avr", [[0, 1]])
        assert conn.execute(select(*functions.c["name", "demangled"])).one() == ("_Z1fv", "f()")
