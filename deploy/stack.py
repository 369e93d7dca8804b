"""The processes of compose.yaml without Docker, on loopback. Everything is thrown away at Ctrl-C."""

import argparse
import shutil
import signal
import tempfile
from contextlib import ExitStack, suppress

from iselwatch_testing.servers import Postgres, Redis, Stack


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8470)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--engine", action="append", help="by default: builtin, bundled, llc-19 and llc-22")
    options = parser.parse_args()
    engines = options.engine or ["builtin", "bundled", *filter(shutil.which, ("llc-19", "llc-22"))]
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        folder = running.enter_context(tempfile.TemporaryDirectory(prefix="iselwatch-stack-"))
        postgres = Postgres()
        running.callback(postgres.stop)
        broker = Redis(folder)
        running.callback(broker.stop)
        stack = Stack(folder, postgres.new_database(), broker.url, port=options.port, auto_reduce=True)
        running.enter_context(stack)
        stack.start_workers(*(f"--engine={engine}" for engine in engines), "-j1", count=options.workers)
        print(f"Engines: {', '.join(engines)}. Logs: {folder}. In another shell:\n")
        print(f"export ISELWATCH_SERVER={stack.url} ISELWATCH_TOKEN={stack.token}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
