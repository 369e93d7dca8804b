"""Each mistake gets one line that names it, and exit status 2."""

import pytest

from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.engines import plain_functions
from iselwatch_testing.programs import need
from iselwatch_testing.servers import free_port


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    need("llc-14"), need("llc-22")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ll").write_text(plain_functions("f"))
    (tmp_path / "empty").mkdir()


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("run gone.ll --engine llc-22 --target x86_64", "gone.ll: no such file"),
        ("run empty --engine llc-22 --target x86_64", "empty holds no .ll or .bc file"),
        ("run m.ll --engine llc-99 --target x86_64", "'llc-99' was not found"),
        ("run m.ll --engine llc-22", "--target"),
        ("run m.ll --engine llc-22 --target nonsense", "'nonsense': it has no such target"),
        ("run m.ll --engine bundled --target aarch64:cortex-z1", "unknown CPU 'cortex-z1'"),
        ("compare m.ll --base llc-14 --head llc-22 --target x86_64-linux-gnu:znver4", "unknown CPU 'znver4'"),
        ("run m.ll --engine llc-22 --target aarch64::+neon,+noen", "unknown feature +noen"),
        ("run m.ll --engine llc-22 --target riscv64-linux-gnu:::lp64d", "Hard-float 'd' ABI can't be used"),
        ("run m.ll --engine llc-22 --target x86_64 --timeout 0", "timeout"),
        ("compare m.ll --base llc-22 --target x86_64", "--head"),
        ("results 7", "no run 7"),
        ("worker --engine llc-22", "ISELWATCH_BROKER"),
    ],
)
def test_a_mistake(iselwatch, command, named):
    assert named in iselwatch.error(*command.split())


def test_an_unknown_feature_may_be_let_pass(iselwatch):
    done = iselwatch(
        "run",
        "m.ll",
        "--engine",
        "llc-22",
        "--target",
        "riscv64-linux-gnu::+noen",
        "--allow-unknown-features",
    )
    assert "feature +noen is unknown" in done.stdout
    assert "soft float" in done.stdout


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"db": "nonsense"}, "ISELWATCH_DB"),
        ({"db": "sqlite:///m.ll"}, "not a database"),
        ({"db": "sqlite:///empty"}, "unable to open database file"),
        ({"broker": "redis://127.0.0.1:abc/0"}, "ISELWATCH_BROKER"),
        ({"lease_seconds": "soon"}, "ISELWATCH_LEASE_SECONDS"),
    ],
)
def test_a_wrong_setting(settings, named, tmp_path):
    assert named in Iselwatch(**settings).error("runs")
    assert (tmp_path / "m.ll").read_text() == plain_functions("f")


def test_nobody_listening_is_status_3_and_shows_no_password():
    port = free_port()
    assert str(port) in Iselwatch(server=f"http://127.0.0.1:{port}", reconnect_seconds=0).error(
        "runs", status=3
    )
    assert "hunter2" not in Iselwatch(db=f"postgresql://me:hunter2@127.0.0.1:{port}/db").error(
        "runs", status=3
    )
