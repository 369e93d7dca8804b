"""Real PostgreSQL, Redis and iselwatch processes on free loopback ports."""

import glob
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psycopg
import redis

from iselwatch_testing.commands import environment


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what, seconds=120):
    """Return the condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError, httpx.TransportError, psycopg.OperationalError, redis.RedisError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"gave up waiting for {what}")


def postgres_program(name):
    """Debian keeps the server's programs off PATH."""
    return shutil.which(name) or max(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"), default=name)


class Process:
    def __init__(self, command, log, **options):
        self.command, self.log, self.options = command, Path(log), options
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *self.command],  # an interrupted test leaves no server
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.options,
            )

    def signal_group(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def children(self):
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for task in tasks for pid in task.read_text().split()]

    def kill(self):
        self.signal_group(signal.SIGKILL)
        self.process.wait()

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.kill()


def _unprivileged_in(folder):
    """Options of a process that works in this folder. PostgreSQL and PgBouncer refuse to run as root."""
    if os.geteuid() != 0:
        return {"cwd": folder}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"cwd": folder, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    def __init__(self, durable=False, parent=None):
        self.folder = Path(tempfile.mkdtemp(prefix="iselwatch-postgres-", dir=parent))
        self.port = free_port()
        self._names = itertools.count()
        owner = _unprivileged_in(self.folder)
        data = self.folder / "data"
        initdb = [
            postgres_program("initdb"),
            "-D",
            data,
            "-U",
            "iselwatch",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run([*initdb, "--no-locale"], check=True, capture_output=True, **owner)
        server = [postgres_program("postgres"), "-D", data, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.server = Process(server if durable else [*server, "-F"], self.folder / "log", **owner)
        self._await()

    def url(self, name):
        return f"postgresql://iselwatch@127.0.0.1:{self.port}/{name}"

    def new_database(self, encoding="UTF8"):
        name = f"iselwatch_{next(self._names)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as conn:
            conn.execute(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
        return self.url(name)

    def crash_and_restart(self, pause=1):
        self.server.stop(signal.SIGQUIT)
        time.sleep(pause)
        self.server.start()
        self._await()

    def stop(self):
        self.server.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def _await(self):
        wait_until(lambda: psycopg.connect(self.url("postgres")).close() is None, "PostgreSQL")


class PgBouncer:
    """In transaction mode, and taking its sessions in turn, so that no client keeps one by luck."""

    def __init__(self, program, postgres):
        self.port, self._postgres = free_port(), postgres
        folder = postgres.folder
        (folder / "users").write_text('"iselwatch" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        self.server = Process(
            [program, "pgbouncer.ini"], folder / "pgbouncer.log", **_unprivileged_in(folder)
        )
        wait_until(
            lambda: psycopg.connect(self.before(postgres.url("postgres"))).close() is None, "PgBouncer"
        )

    def before(self, url):
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def stop(self):
        self.server.kill()


class Redis:
    def __init__(self, folder):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        self.client = redis.Redis.from_url(self.url)
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
        self.server = Process(command, Path(folder) / "redis.log")
        wait_until(self.client.ping, "Redis")

    def restart_empty(self, pause=1):
        self.server.kill()
        time.sleep(pause)
        self.server.start()
        wait_until(self.client.ping, "Redis")

    def stop(self):
        self.server.kill()


class Stack:
    """An API and its workers. Without a broker, give `serve` its engines through `serve_arguments`."""

    def __init__(
        self,
        folder,
        db_url,
        broker_url=None,
        serve_arguments=(),
        port=None,
        program=("-m", "iselwatch"),
        **settings,
    ):
        from iselwatch_services.access.tokens import TokenRequest, create_token
        from iselwatch_services.store.upgrade import open_database

        self.folder, self._program = Path(folder), program
        self.db = open_database(db_url)
        with self.db.write() as conn:
            self.token = create_token(conn, TokenRequest(name="admin", scope="admin")).token
        self.env = environment(db=db_url, broker=broker_url, **{"auto_reduce": False, **settings})
        port = port or free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {self.token}"}, timeout=60
        )
        self.workers = []
        self.api = self._start("api", "serve", "--port", str(port), *serve_arguments)

    def __enter__(self):
        try:
            self.await_api()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in (*self.workers, self.api):
            process.kill()
        self.http.close()
        self.db.close()

    @property
    def client_settings(self):
        return {"server": self.url, "token": self.token}

    def get(self, path, **parameters):
        return self.http.get(f"/api/v1{path}", params=parameters).raise_for_status().json()

    def await_api(self):
        def is_up():
            assert self.api.process.poll() is None, self.api.log.read_text()
            return self.http.get("/healthz").is_success

        wait_until(is_up, "the API")

    def start_workers(self, *arguments, count=1):
        started = [self._start(f"worker-{len(self.workers) + i}", "worker", *arguments) for i in range(count)]
        self.workers += started
        for worker in started:
            wait_until(lambda worker=worker: self.name_of(worker), "a worker")
        return started

    def name_of(self, worker):
        assert worker.process.poll() is None, worker.log.read_text()
        return next((w["name"] for w in self.get("/workers") if f":{worker.process.pid}:" in w["name"]), None)

    def _start(self, name, *arguments):
        command = [sys.executable, *self._program, *map(str, arguments)]
        return Process(command, self.folder / f"{name}.log", env=self.env)
