"""The full stack, hit in mid-run, ends with exactly the rows of a local run."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from iselwatch_testing.engines import faulty_llc, plain_functions
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.servers import Postgres, Redis, Stack, postgres_program, wait_until
from iselwatch_testing.shards import CASES

pytestmark = pytest.mark.xdist_group("faults")
LEASE = os.environ.get("FAULTS_LEASE_SECONDS", "4")

# While `held` exists, shards that hold @held wait, so a fault always strikes with work both done and running.
GATE = """
if grep -aq @poison "$input" && [ ! -e "$0.cured" ]; then echo $PPID > "$0.launcher"; sleep 600; fi
if grep -aq @held "$input" && [ -e "$0.held" ]; then
  echo $$ >> "$0.waiting"
  while [ -e "$0.held" ]; do sleep 0.1; done
fi
"""


def comparable(rows):
    volatile = {"select_us": None, "stderr": None}
    return [{**row, **volatile, "message": row["message"] and row["message"][:20]} for row in rows]


class Rig:
    def __init__(self, folder, postgres, broker, stack):
        self.postgres, self.broker, self.stack = postgres, broker, stack
        self.llc = faulty_llc(folder / "llc", GATE)
        self.corpus = folder / "corpus"
        self.corpus.mkdir()
        (self.corpus / "mixed.ll").write_bytes((CASES / "failures/mixed.ll").read_bytes())
        for index in range(12):  # the largest modules go first
            names = [f"f{n}" for n in range(14 - index)] + ["held"] * (index >= 4)
            (self.corpus / f"{index}.ll").write_text(plain_functions(names))
        local = ForkedIselwatch(db=f"sqlite:///{folder}/local.db")
        self.expected = comparable(
            local.results(local.json("run", self.corpus, "--engine", self.llc, "--target", "aarch64")["run"])
        )
        self.client = ForkedIselwatch(**stack.client_settings)
        self.workers = []

    def ensure_two_workers(self):
        self.workers = [worker for worker in self.workers if worker.process.poll() is None]
        self.workers += self.stack.start_workers(
            "--engine", f"gated={self.llc}", "-j1", count=2 - len(self.workers)
        )

    def start(self):
        """Start a run, and return when both workers are in the middle of a shard."""
        waiting = Path(f"{self.llc}.waiting")
        waiting.write_text("")
        Path(f"{self.llc}.held").touch()
        self.command = self.client.start(
            "run",
            self.corpus,
            "--engine=gated",
            "--target=aarch64",
            "--no-cache",
            "--timeout=300",
            "--format=json",
        )
        wait_until(lambda: len(waiting.read_text().split()) >= 2, "two running shards")

    def release(self):
        Path(f"{self.llc}.held").unlink(missing_ok=True)

    def finish(self):
        self.release()
        run = json.loads(self.client.finish(self.command).stdout)["run"]
        assert comparable(self.stack.get(f"/runs/{run}/results", limit=2000)["items"]) == self.expected
        return run

    def attempts(self, run):
        with self.stack.db.read() as conn:
            query = f"SELECT max(attempt) FROM jobs JOIN job_owners ON job_id = id WHERE owner_id = {run}"
            return conn.exec_driver_sql(query).scalar()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    need("redis-server"), need(postgres_program("initdb"))
    folder = tmp_path_factory.mktemp("stack")
    postgres, broker = Postgres(), Redis(folder)
    try:
        with Stack(folder, postgres.new_database(), broker.url, lease_seconds=LEASE, max_attempts=3) as stack:
            yield Rig(folder, postgres, broker, stack)
    finally:
        broker.stop()
        postgres.stop()


@pytest.fixture
def rig(running):
    running.ensure_two_workers()
    yield running
    running.release()


def test_a_pool_child_is_killed(rig):
    rig.start()
    os.kill(rig.workers[0].children()[0], signal.SIGKILL)
    assert rig.attempts(rig.finish()) >= 2


def test_a_whole_worker_is_killed(rig):
    rig.start()
    rig.workers[0].kill()
    assert rig.attempts(rig.finish()) >= 2


def test_the_api_is_killed(rig):
    rig.start()
    rig.stack.api.kill()
    rig.release()
    rig.stack.api.start()
    rig.finish()


def test_redis_restarts_empty(rig):
    rig.start()
    rig.broker.server.kill()
    wait_until(
        lambda: "Redis, the broker, has not answered" in rig.stack.http.get("/runs").text, "the notice"
    )
    rig.broker.restart_empty(pause=0)
    rig.finish()
    wait_until(lambda: "has not answered" not in rig.stack.http.get("/workers").text, "the notice to go")
    rig.start()  # both workers hear from the new Redis
    rig.finish()


def test_workers_that_ran_dry_while_redis_was_away_hear_it_again(rig):
    rig.start()
    queues = [f"iselwatch.{rig.stack.name_of(worker)}" for worker in rig.workers]
    wait_until(lambda: all(map(rig.broker.client.llen, queues)), "a further message for each")
    rig.broker.server.kill()
    rig.finish()
    rig.broker.restart_empty(pause=0.5)
    rig.start()
    rig.finish()


def test_leases_expire_without_redis(rig):
    rig.start()
    rig.broker.server.signal_group(signal.SIGSTOP)
    try:
        rig.workers[0].kill()
        wait_until(lambda: [queue["running"] for queue in rig.stack.get("/queues")] == [1], "the sweeper")
    finally:
        rig.broker.server.signal_group(signal.SIGCONT)
    rig.finish()


def test_postgresql_restarts(rig):
    rig.start()
    rig.postgres.server.stop(signal.SIGQUIT)
    assert [
        rig.stack.http.get(path).status_code for path in ("/healthz", "/healthz?ready=true", "/api/v1/runs")
    ] == [200, 503, 503]
    rig.release()  # the running shards end while there is nowhere to put them
    rig.postgres.crash_and_restart()
    rig.finish()


def test_a_worker_frozen_past_its_lease_is_fenced_out(rig):
    rig.start()
    frozen = rig.workers[0]
    refusals = frozen.log.read_text().count("job was taken away")
    frozen.signal_group(signal.SIGSTOP)
    try:
        run = rig.finish()
    finally:
        frozen.signal_group(signal.SIGCONT)
    wait_until(lambda: frozen.log.read_text().count("job was taken away") > refusals, "the stale commit")
    assert comparable(rig.client.results(run)) == rig.expected


def test_duplicate_messages(rig):
    rig.start()
    redis = rig.broker.client
    queues = [f"iselwatch.{rig.stack.name_of(worker)}" for worker in rig.workers]
    for queue in queues:
        message = wait_until(lambda queue=queue: redis.lindex(queue, 0), "a message")
        redis.lpush(queue, *[message] * 20)
    assert rig.attempts(rig.finish()) == 1


@pytest.mark.parametrize("whole_group", [False, True])
def test_sigterm_drains(rig, whole_group):
    rig.start()
    leaving = rig.workers[0]
    done = leaving.log.read_text().count("job done")
    (leaving.signal_group if whole_group else leaving.process.send_signal)(signal.SIGTERM)
    time.sleep(1)
    assert leaving.process.poll() is None
    run = rig.finish()
    assert leaving.process.wait(60) == 0
    assert (rig.attempts(run), leaving.log.read_text().count("job done")) == (1, done + 1)
    assert len(rig.stack.get("/workers")) == 1


def test_a_shard_that_keeps_killing_its_worker_is_lost_and_can_be_retried(rig, tmp_path):
    for name in ("poison", "sound"):
        (tmp_path / f"{name}.ll").write_text(plain_functions([name]))
    command = rig.client.start(
        "compare", tmp_path, "--base=gated", "--head=gated", "--target=x86_64", "--format=json"
    )
    note = Path(f"{rig.llc}.launcher")
    for _ in range(3):
        launcher = int(wait_until(lambda: note.read_text(), "the engine"))
        note.unlink()
        os.kill(int(Path(f"/proc/{launcher}/stat").read_text().split()[3]), signal.SIGKILL)
    report = json.loads(rig.client.finish(command, 3).stdout)
    assert (report["verdict"], report["not_compared"], report["counts"]["unchanged"]) == (
        "undetermined",
        {"lost": 1},
        1,
    )
    assert [row["outcome"] for row in rig.client.results(report["head"]["id"])] == ["lost", "ok"]
    assert rig.attempts(report["head"]["id"]) == 3
    Path(f"{rig.llc}.cured").touch()
    path = f"/comparisons/{report['comparison']}"
    assert rig.stack.http.post(f"/api/v1{path}/retry").json()["verdict"] is None
    assert wait_until(lambda: rig.stack.get(path)["verdict"], "the verdict") == "pass"


def test_cancelling_stops_the_engines(rig):
    rig.start()
    engines = Path(f"{rig.llc}.waiting").read_text().split()
    rig.client("cancel", rig.stack.get("/runs")["items"][0]["id"])
    assert "was cancelled" in rig.client.finish(rig.command, 3).stderr
    wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in engines), "the engines to end")
    assert rig.stack.get("/queues") == []
