"""Running the `iselwatch` command as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path


def environment(**settings):
    """This process's environment with only the given ISELWATCH_* settings, and our commands on PATH."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("ISELWATCH_")}
    settings.setdefault("allow_write", os.environ.get("ISELWATCH_ALLOW_WRITE"))
    given = {f"ISELWATCH_{name.upper()}": str(value) for name, value in settings.items() if value is not None}
    return {**kept, **given, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{kept['PATH']}"}


def checked(done, status):
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), done
    return done


class Iselwatch:
    def __init__(self, **settings):
        self.env = environment(**settings)

    def __call__(self, *arguments, status=0):
        """Run it and check the exit status, which may be one of several."""
        return self.finish(self.start(*arguments), status)

    def start(self, *arguments, output=subprocess.PIPE):
        # A shell's background job ignores SIGINT, and so would the command.
        command = ["env", "--default-signal=INT", sys.executable, "-m", "iselwatch", *map(str, arguments)]
        return subprocess.Popen(
            command,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process, status=0, seconds=400):
        try:
            stdout, stderr = process.communicate(timeout=seconds)
        finally:
            process.kill()
        return checked(subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr), status)

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--format", "json", status=status).stdout)

    def results(self, run, *arguments):
        lines = self("results", run, "--format", "jsonl", *arguments).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def error(self, *arguments, status=2):
        """The one line that a refused command ends with."""
        done = self(*arguments, status=status)
        *progress, line = done.stderr.splitlines()
        assert line.startswith("iselwatch: error: ") and not done.stdout, done
        assert all(earlier.startswith(("probing", "listing", "selecting")) for earlier in progress), (
            done.stderr
        )
        return line

    def shell(self, command):
        return subprocess.run(
            command, shell=True, env=self.env, capture_output=True, text=True, errors="replace"
        )
