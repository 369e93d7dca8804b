"""Where ISELWATCH_DB puts a SQLite store."""

from iselwatch_services.store.database import Database


def test_a_tilde_in_the_url_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    db = Database("sqlite:///~/stores/one.db")
    with db.write():
        assert (tmp_path / "home/stores/one.db").exists()
    db.close()
    assert not (tmp_path / "~").exists()
