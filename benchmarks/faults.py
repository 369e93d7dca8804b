"""Strikes comparisons on the real stack with seeded faults, and sets their rows against an undisturbed one's.

    sudo unshare --mount .venv/bin/python benchmarks/faults.py --faults 200

It needs root to mount the two small disks that it fills: the workers' scratch space and PostgreSQL's data.
"""

import argparse
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from corpora import postgres_bitcode
from support import descendants

from iselwatch_services.errors import UnavailableError
from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.servers import Postgres, Redis, Stack
from iselwatch_testing.shards import CASES

COMPARE = ["--base=llc-19", "--head=llc-22", "--target=aarch64", "--target=aarch64_be-linux-gnu"]
WORKER = ["--engine=llc-19", "--engine=llc-22", "-j1"]
# The faults come every few seconds, and so each job is struck far more often than it is in service.
SETTINGS = {"lease_seconds": 4, "max_attempts": 100}
PROGRAMS = {
    "engine that selects": rb"llc.*-stop-after=finalize-isel",
    "engine that finishes": rb"llc.*-pass-remarks-output",
    "engine that compiles for execution": rb"llc(?!.*-pass-remarks-output).*-filetype=obj",
    "emulator": rb"qemu-",
}


@contextmanager
def small_disk(folder, size):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=1777", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Striker:
    def __init__(self, stack, postgres, broker, disks, dice):
        self._stack, self._postgres, self._broker, self._disks, self._dice = (
            stack,
            postgres,
            broker,
            disks,
            dice,
        )
        self.struck, self.during = Counter(), Counter()
        self._faults = {
            **{
                f"{name} killed": lambda pattern=pattern: self._kill(pattern)
                for name, pattern in PROGRAMS.items()
            },
            "worker process killed": self._kill_pool_child,
            "worker killed": lambda: self._restart(dice.choice(stack.workers)),
            "API killed": lambda: self._restart(stack.api),
            "Redis restarted empty": lambda: broker.restart_empty(dice.random()) or True,
            "PostgreSQL crashed": lambda: postgres.crash_and_restart(dice.random()) or True,
            **{f"{name} full": lambda disk=disk: self._fill(disk) for name, disk in disks.items()},
        }

    def strike(self):
        """One of the rarest faults that can be had now, while some job is running."""
        if kinds := self._running():
            for name in sorted(self._faults, key=lambda name: self.struck[name] + 3 * self._dice.random()):
                if self._faults[name]():
                    self.struck[name] += 1
                    self.during.update(kinds)
                    return

    def _running(self):
        with suppress(UnavailableError), self._stack.db.read() as conn:
            return set(conn.exec_driver_sql("SELECT kind FROM jobs WHERE state = 'running'").scalars())
        return set()

    def _kill(self, pattern):
        for _ in range(25):
            for pid in (pid for worker in self._stack.workers for pid in descendants(worker.process.pid)):
                with suppress(OSError):
                    if re.search(pattern, Path(f"/proc/{pid}/cmdline").read_bytes()):
                        os.kill(pid, signal.SIGKILL)
                        return True
            time.sleep(0.01)
        return False

    def _kill_pool_child(self):
        with suppress(OSError, IndexError):
            os.kill(self._dice.choice(self._stack.workers).children()[0], signal.SIGKILL)
            return True
        return False

    def _restart(self, process):
        process.kill()
        process.start()
        return True

    def _fill(self, disk):
        ballast = disk / "ballast"
        with ballast.open("wb", buffering=0) as file:
            until = time.monotonic() + 0.5 + 2 * self._dice.random()
            while time.monotonic() < until:  # or what the others delete would make room
                with suppress(OSError):
                    os.posix_fallocate(file.fileno(), ballast.stat().st_size, shutil.disk_usage(disk).free)
                time.sleep(0.02)
        ballast.unlink()
        return True

    def revive(self):
        """As a service manager would. PostgreSQL ends if it has no room for its log."""
        for process in (self._postgres.server, self._stack.api, *self._stack.workers):
            if process.process.poll() is not None:
                self._restart(process)


def rows(client, report):
    """All that a comparison found, but for times, and the addresses in LLVM's messages."""
    lines = client("changes", report["comparison"], "--format", "jsonl").stdout.splitlines()
    found = [
        {key: report[key] for key in ("verdict", "counts", "execution", "sizes")},
        *map(json.loads, lines),
    ]
    for side in ("base", "head"):
        found += [{**row, "select_us": None, "stderr": None} for row in client.results(report[side]["id"])]
    return [re.sub(r"0x[0-9a-f]{12}\b", "ADDRESS", json.dumps(row)) for row in found]


def write_corpus(folder, every):
    postgres_bitcode(folder, every)
    for name in ("miscompiles", "upgrades", "after-selection"):
        for file in (CASES / name).glob("*.ll"):
            if "hang" not in file.name:
                shutil.copy(file, folder / f"{name}-{file.name}")
    return folder


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--every", type=int, default=50, metavar="N", help="take every nth module of PostgreSQL"
    )
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="keep the servers' logs")
    options = parser.parse_args()
    dice = random.Random(options.seed)
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        scratch, data = (
            running.enter_context(small_disk(folder / name, "256m")) for name in ("scratch", "data")
        )
        postgres = Postgres(durable=True, parent=data)
        running.callback(postgres.stop)
        broker = Redis(folder)
        running.callback(broker.stop)
        stack = Stack(options.logs or folder, postgres.new_database(), broker.url, **SETTINGS)
        running.enter_context(stack)
        stack.env["TMPDIR"] = str(scratch)
        stack.start_workers(*WORKER, count=2)
        client = Iselwatch(**stack.client_settings)
        striker = Striker(stack, postgres, broker, {"workers' disk": scratch, "database's disk": data}, dice)

        corpus = write_corpus(folder / "corpus", options.every)

        def compare():
            with tempfile.TemporaryFile() as output:
                arguments = [
                    "compare",
                    corpus,
                    *COMPARE,
                    "--no-cache",
                    "--wait-for-worker=60",
                    "--format=json",
                ]
                command = client.start(*arguments, output=output)
                while command.poll() is None:
                    time.sleep(2 * dice.random())
                    striker.revive()
                    if striker.struck.total() < options.faults:
                        striker.strike()
                client.finish(command, (0, 1, 3))
                output.seek(0)
                return rows(client, json.load(output))

        struck = []
        while striker.struck.total() < options.faults:  # first, since modules are listed only once
            struck.append(compare())
            print(f"{striker.struck.total()} faults so far", flush=True)
        expected = compare()
    print(f"undisturbed: {len(expected):,} rows; {expected[0][:270]}")
    for found in struck:
        print("the same rows" if found == expected else "OTHER ROWS")
        for row in sorted(set(found) ^ set(expected))[:10]:
            print("  +" if row in found else "  -", row)
    print(f"faults: {dict(striker.struck)}\nwhile such jobs ran: {dict(striker.during)}")
    return any(found != expected for found in struck)


if __name__ == "__main__":
    sys.exit(main())
