"""Real llc builds wrapped in a script, to produce a fault on demand."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from iselwatch_testing.programs import need


def faulty_llc(path, code, llc="llc-22"):
    """An llc that first runs some shell code.

    There, `$input` is the module, `selects NAME` tells whether the function NAME is to be selected, and
    `$0.calls` has a line for each selection so far, probes left out. `spin SECONDS` uses that much CPU
    time. Writing needs ISELWATCH_ALLOW_WRITE, which the tests' fixtures set.
    """
    path = Path(path)
    real = shlex.quote(need(llc))
    path.write_text(f"""#!/bin/bash
for word; do case $word in *.ll|*.bc) input=$word;; esac; done
selects() {{ grep -a -A1 "^define .*@$1(" "$input" | grep -aqvE '^(define|iselwatch.skip|  unreachable)'; }}
spin() {{ {shlex.quote(sys.executable)} -ISc "import time
while time.process_time() < $1: pass"; }}
if [ -n "$input" ] && ! grep -aq '@probe(' "$input"; then
  case "$*" in *-filetype=obj*|*-filetype=asm*) ;; *) wc -c < "$input" >> "$0.calls";; esac
{code}
fi
exec {real} "$@"
""")
    path.chmod(0o755)
    return str(path)


def script(path, text):
    """A shell script."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def calls(engine):
    """The size of each module that a `faulty_llc` was given."""
    log = Path(f"{engine}.calls")
    return [int(line) for line in log.read_text().split()] if log.exists() else []


def plain_functions(names):
    """IR text with one small function per name, no two alike."""
    return "".join(
        f"define i32 @{name}(i32 %a) {{\n  %r = add i32 %a, {index + 2}\n  ret i32 %r\n}}\n"
        for index, name in enumerate(names)
    )


def slowed_llc(path, names, factor, llc="llc-22"):
    """An llc whose time trace shows the selection of some functions as longer by a factor, noise and all."""
    path = Path(path)
    path.write_text(f"""#!{sys.executable} -IS
import json, subprocess, sys
status = subprocess.call([{need(llc)!r}, *sys.argv[1:]])
traces = [word.partition("=")[2] for word in sys.argv if word.startswith("-time-trace-file=")]
for file in () if status else traces:
    trace, passes = json.load(open(file)), []
    for event in trace["traceEvents"]:
        if event["name"] == "RunPass":
            passes.append(event)
        elif event["name"] == "OptFunction":
            for each in passes if event["args"]["detail"] in {set(names)!r} else ():
                each["dur"] = round(each["dur"] * {factor})
            passes = []
    open(file, "w").write(json.dumps(trace, separators=(",", ":")))
sys.exit(status)
""")
    path.chmod(0o755)
    return str(path)


def passes_lit(test, llc):
    """Whether the test's RUN line succeeds, as lit would run it."""
    command = re.match(r"; RUN: llc (.*)", test.read_text())[1]
    command = (
        command.replace("%s", str(test))
        .replace("%t", f"{test}.tmp")
        .replace("llvm-size", need("llvm-size-19"))
        .replace("FileCheck", need("FileCheck-14"))
    )
    return (
        subprocess.run(["bash", "-o", "pipefail", "-c", f"{llc} {command}"], capture_output=True).returncode
        == 0
    )
