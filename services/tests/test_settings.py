from contextlib import closing

from iselwatch_services.settings import load_settings
from iselwatch_services.store.database import Database


def test_values_as_people_type_and_save_them(monkeypatch):
    typed = {
        "DB": "sqlite:///x.db",
        "AUTO_REDUCE": "false",
        "LOG_LEVEL": " INFO",
        "SERVER": "",
        "TOKEN": "aB",
    }
    for name, value in typed.items():
        monkeypatch.setenv(f"ISELWATCH_{name}", f"{value}\r")
    monkeypatch.setenv("ISELWATCH_MAX_FILES", "")
    settings = load_settings()
    assert (settings.db, settings.auto_reduce, settings.log_level) == ("sqlite:///x.db", False, "info")
    assert (settings.server, settings.token, settings.max_files) == (None, "aB", 100_000)


def test_the_default_store_is_in_the_data_folder_whatever_its_name(monkeypatch, tmp_path):
    folder = tmp_path / "da ta?é#%41"
    monkeypatch.delenv("ISELWATCH_DB", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(folder))
    with closing(Database(load_settings().db)) as db, db.write():
        assert (folder / "iselwatch" / "iselwatch.db").is_file()
