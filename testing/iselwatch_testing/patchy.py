"""A series with lost results, one run per target and a partial rerun, in the store of `releases`."""

import shutil
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from iselwatch_services.corpora.catalog import find_corpus
from iselwatch_services.fleet.engines import resolve_engine
from iselwatch_services.queue.jobs import IS_OPEN, give_up
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.models import Labels, RunOptions
from iselwatch_services.runs.planner import start_run
from iselwatch_services.runs.units import units_for
from iselwatch_services.store.database import Lock
from iselwatch_services.store.schema import corpus_modules, jobs, shards
from iselwatch_testing.releases import CASES
from iselwatch_testing.servers import wait_until

VERSIONS = [f"nightly-build-2025-03-0{day}-assertions" for day in (1, 2, 3)]
_INLINE = "define linkonce_odr i32 @twice(i32 %a) {\n  %r = add i32 %a, %a\n  ret i32 %r\n}\n"
_UNKNOWN_TO_15 = """declare i32 @llvm.scmp.i32.i32(i32, i32)
define i32 @order(i32 %a, i32 %b) {
  %r = call i32 @llvm.scmp.i32.i32(i32 %a, i32 %b)
  ret i32 %r
}
"""
_NAMES_A_REGISTER = """declare i64 @llvm.read_register.i64(metadata)
define i64 @unknown_register() {
  %r = call i64 @llvm.read_register.i64(metadata !0)
  ret i64 %r
}
!0 = !{!"nosuch"}
"""


def submit(stack, corpus, engine, targets, release, *lose):
    """The shards of the modules in `lose` are given up before any worker sees them. Returns the run's id."""
    with stack.db.write(Lock.PLANNING) as conn:
        corpus, units = find_corpus(conn, corpus, None), units_for(targets, False, False)
        run = start_run(
            conn, corpus, resolve_engine(conn, engine), units, RunOptions(), Labels(release=release)
        )
        if lose:
            assert run.state == "selecting", "its modules must have been listed"
            module = select(corpus_modules.c.module_id).filter_by(corpus_id=corpus.id)
            module = module.where(corpus_modules.c.path.in_(lose))
            doomed = select(shards.c.id).where(shards.c.module_id.in_(module))
            give_up(conn, IS_OPEN & run.owner.jobs & jobs.c.id.in_(doomed), "its worker went away")
    return run.id


def await_runs(stack, *run_ids):
    def have_ended():
        with stack.db.read() as conn:
            return not any(get_run(conn, run_id).is_open for run_id in run_ids)

    wait_until(have_ended, "the runs")


@pytest.fixture(scope="module")
def patchy(releases, tmp_path_factory):
    """llc 14, 22 and 15 play three versions, so that failures come, go, come back and change their message.

    On x86_64 each version loses results; `register.ll` always fails there, but is lost until the last.
    """
    folder = tmp_path_factory.mktemp("patchy")
    for module in ("failures/frem-ppcf128.ll", "upgrades/aarch64-bf16-scalar.ll", "failures/fadd-f80.ll"):
        shutil.copy(CASES / module, folder)
    (folder / "inline.ll").write_text(_INLINE + _UNKNOWN_TO_15)
    (folder / "register.ll").write_text(_INLINE + _NAMES_A_REGISTER)
    releases.client.upload(folder, name="patchy")

    def run(engine, targets, version, *lose):
        return submit(releases, "patchy", engine, targets.split(), VERSIONS[version], *lose)

    runs = SimpleNamespace(superseded=run("llc-15", "aarch64", 2))  # this one lists the modules
    await_runs(releases, runs.superseded)
    runs.oldest = run("llc-14", "x86_64 aarch64", 0, "register.ll", "inline.ll")
    runs.middle_x86 = run("llc-22", "x86_64", 1, "register.ll")
    runs.middle_arm = run("llc-22", "aarch64", 1)
    runs.newest = run("llc-15", "x86_64 aarch64", 2, "fadd-f80.ll")
    runs.rerun = run("llc-15", "aarch64", 2)
    await_runs(releases, *vars(runs).values())
    yield SimpleNamespace(**vars(runs), folder=folder)
    # Other tests expect the five releases alone. The shards stay, so the next module waits for none.
    for each in releases.get("/runs")["items"]:
        if each["id"] >= runs.superseded:
            releases.http.delete(f"/api/v1/runs/{each['id']}").raise_for_status()
