"""Running the `iselwatch` command in a fork of this process, which spares each call the imports."""

import gc
import multiprocessing
import os
import subprocess
import sys
import tempfile
import traceback
from functools import cache
from pathlib import Path

import iselwatch.local
import iselwatch.main
import iselwatch_dashboards.render  # noqa: F401
from iselwatch_testing.commands import Iselwatch, checked
from iselwatch_workers.engines.inspection import hash_file
from iselwatch_workers.runtime.executor import import_handlers

import_handlers()


@cache
def _hash_the_libraries():
    """Here, so that no command need do it again."""
    for library in Path("/usr/lib").glob("*/libLLVM*"):
        if not library.is_symlink():
            hash_file(str(library))


class ForkedIselwatch(Iselwatch):
    def __call__(self, *arguments, status=0):
        _hash_the_libraries()
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            if not (child := os.fork()):
                self._become_command(arguments, stdout, stderr)
            ended = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            stdout.seek(0)
            stderr.seek(0)
            return checked(
                subprocess.CompletedProcess(arguments, ended, stdout.read(), stderr.read()), status
            )

    def in_background(self, log, *arguments):
        """A started `multiprocessing.Process`, which writes to this file."""
        with log.open("w") as file:
            fork = multiprocessing.get_context("fork")
            process = fork.Process(target=self._become_command, args=(arguments, file, file))
            process.start()
        return process

    def _become_command(self, arguments, stdout, stderr):
        gc.freeze()  # or a collection would copy every page of pytest's
        iselwatch.local.usable_cores = lambda: 1  # other tests run beside it; -j asks for more
        status = 70
        try:
            os.environ.clear()
            os.environ.update(self.env)
            sys.argv, sys.stdout, sys.stderr = ["iselwatch", *map(str, arguments)], stdout, stderr
            iselwatch.main.main()
        except SystemExit as stop:
            status = int(stop.code or 0)
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)
