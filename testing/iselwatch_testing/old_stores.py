"""Stores written by each release, with what its API said of them. Before a release, add its own:

PYTHONPATH=testing python -m iselwatch_testing.old_stores
"""

import asyncio
import json
import lzma
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import httpx

from iselwatch_services.api.app import create_app
from iselwatch_services.fleet.context import Context
from iselwatch_services.operations import Service
from iselwatch_services.settings import Settings
from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.engines import plain_functions
from iselwatch_testing.servers import Postgres, postgres_program
from iselwatch_testing.shards import CASES

STORES = Path(__file__).resolve().parents[2] / "migrations" / "tests" / "stores"
_MODULES = ["failures/frem-ppcf128.ll", "failures/lround-f16.ll", "upgrades/mips-msa-wide-compare.ll"]
_ROUTES = [
    *("corpora", "runs", "comparisons", "engines", "tokens", "reductions", "bisections", "explanations"),
    *(f"runs/{run}/{part}" for run in (1, 2, 3) for part in ("summary", "results?full=true", "failures")),
    *("comparisons/1/report", "comparisons/1/changes?diff=true", "reductions/1", "explanations/1/trace"),
    *(
        "comparisons/2/report",
        "comparisons/2/changes?code_diff=true",
        "signatures",
        "runs/6/results?full=true",
    ),
    *("comparisons/3/report", "comparisons/3/changes"),
]


def restore(file, url):
    """Make the empty database at this URL hold a kept store."""
    content = lzma.decompress(file.read_bytes())
    if url.startswith("sqlite:///"):
        path = Path(url.removeprefix("sqlite:///"))
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    else:
        psql = [postgres_program("psql"), "-qX", "-v", "ON_ERROR_STOP=1", url]
        subprocess.run(psql, input=content, stdout=subprocess.DEVNULL, check=True)


def ask(url, token, routes):
    async def answers(app):
        transport, headers = httpx.ASGITransport(app), {"Authorization": f"Bearer {token}"}
        async with httpx.AsyncClient(
            transport=transport, base_url="http://api/api/v1", headers=headers
        ) as api:
            return {route: (await api.get(route)).raise_for_status().json() for route in routes}

    # In a thread, because Playwright may have left its own event loop running in this one.
    with closing(open_database(url)) as db, ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, answers(create_app(Service(Context(db, Settings()))))).result()


def _fill(url, folder):
    """Something in every table that outlives a worker. Returns a token."""
    iselwatch, corpus = Iselwatch(db=url), folder / "cases"
    corpus.mkdir(exist_ok=True)
    frem, _, wide = (shutil.copy(CASES / module, corpus) for module in _MODULES)
    (corpus / "iselwatch.toml").write_text("[limits]\nbytes_percent = 1\n")
    engines, targets = ["--base=llc-19", "--head=llc-22"], ["--target=x86_64", "--target=mips64el"]
    labels = [
        "--branch=main",
        "--commit=0123abc",
        "--commit-time=2026-01-02T03:04:05Z",
        "--idempotency-key=k",
    ]
    iselwatch("compare", corpus, *engines, *targets, *labels, "--timing", status=1)
    iselwatch("run", corpus, "--engine=builtin", "--target=x86_64")
    failing = [frem, "--function=frem_ppcf128", "--target=x86_64"]
    iselwatch("reduce", *failing, "--engine=llc-22", "--base=llc-19", "-o", folder / "reduced.ll")
    iselwatch("bisect", *failing, "--engine=llc-19", "--engine=llc-22")
    iselwatch("explain", wide, "--function=nonzero_lanes", "--target=x86_64")
    wrong, target = CASES / "miscompiles/aarch64be-lane-to-integer.ll", "--target=aarch64_be-linux-gnu"
    [found] = iselwatch.json("compare", wrong, *engines, target, "--cycles", status=1)["new_failures"]
    mute = ["--mute-until=9000-01-01", "--reason=a fix is in review"]
    iselwatch("signature", "set", found["signature"], "--owner=backend", *mute)
    iselwatch("accept", 2, "--reason=intended")
    iselwatch("run", wrong, "--engine=llc-22", target, "--execute")
    for side, names in (("old", ["_Z4keptv", "gone"]), ("new", ["_Z4keptv", "added"])):
        (folder / f"{side}.ll").write_text(f"; RUN: llc -mtriple=aarch64 < %s\n{plain_functions(names)}")
    iselwatch("compare", folder / "new.ll", "--base-path", folder / "old.ll", *engines, "--run-lines")
    with closing(open_database(url)) as db, db.write() as conn:
        conn.exec_driver_sql("UPDATE jobs SET worker = 'host:1:0'")
    return iselwatch("token", "create", "reader", "--scope=admin").stdout.strip()


def _keep(kind, url, dump, folder):
    token = _fill(url, folder)
    said = json.dumps({"token": token, "answers": ask(url, token, _ROUTES)}, indent=1)
    release = STORES / version("iselwatch")
    release.mkdir(parents=True, exist_ok=True)
    for name, content in ((f"{kind}.json.xz", said.encode()), (f"{kind}.xz", dump())):
        with lzma.open(release / name, "xb") as file:  # a release's store is never written again
            file.write(content)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _keep("sqlite", f"sqlite:///{folder}/store.db", (folder / "store.db").read_bytes, folder)
        postgres = Postgres()
        try:
            url = postgres.new_database()
            pg_dump = [postgres_program("pg_dump"), "--no-owner", url]
            _keep("postgresql", url, lambda: subprocess.check_output(pg_dump), folder)
        finally:
            postgres.stop()


if __name__ == "__main__":
    main()
