"""Set each outcome of `--run-lines` against that of the line when a shell runs it.

It executes the folder's RUN lines, so give it only tests that you trust. With ISELWATCH_DB set, it reuses
what is stored there.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import support  # noqa: F401 (puts iselwatch_testing on the path)

from iselwatch_services.errors import InputError
from iselwatch_services.targets import DEFAULT_TRIPLE, Target, target_of_line
from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.engines import script
from iselwatch_workers.ir.lit import read_run_lines
from iselwatch_workers.ir.retarget import triple_of

# A release build has no -debug-only. Each call leaves its status and what it said.
LLC = """for word; do shift; case $word in -debug-only*|--debug-only*) ;; *) set -- "$@" "$word";; esac; done
"$ENGINE" "$@" $MORE 2> "$(mktemp "$NOTES/$(date +%s%N).XXX.said")" > /dev/null
echo $? >> "$NOTES/statuses"
"""
STRICTER = "-verify-machineinstrs -filetype=obj -o /dev/null"
KINDS = {
    "cannot-select": r"LLVM ERROR: [Cc]annot select",
    "legalize-error": r"(?i)LLVM ERROR: (do(n't| not) know how to|unable to legalize|unsupported library)",
    "invalid-mir": r"Bad machine code",
    "parse-error": r"Unknown command line argument|error: .*:\d+:\d+: error|cannot be verified|unable to get",
    "crash": r"LLVM ERROR|Stack dump",
    "diagnostic": r"error: ",
}


def by_hand(file, number, call, engine, more=""):
    """The outcome of one call of llc in the line that starts there."""
    command = ""
    for line in file.read_text("latin-1").splitlines()[number - 1 :]:
        command += line.partition("RUN:")[2].strip()
        if not command.endswith("\\"):
            break
        command = f"{command[:-1]} "
    with tempfile.TemporaryDirectory() as folder:
        script(Path(folder, "llc"), LLC)
        script(Path(folder, "not"), '[ "$1" = --crash ] && shift; "$@"; true')
        script(Path(folder, "FileCheck"), "true")
        command = command.replace("%llc_dwarf", "llc").replace("%s", str(file)).replace("%t", f"{folder}/t")
        settings = {"PATH": f"{folder}:{os.environ['PATH']}", "ENGINE": shutil.which(engine), "NOTES": folder}
        subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            env=os.environ | settings | {"MORE": more},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
        )
        status = int(Path(folder, "statuses").read_text().split()[call])
        said = sorted(Path(folder).glob("*.said"))[call].read_text("latin-1")
    return next((kind for kind, sign in KINDS.items() if re.search(sign, said)), "crash") if status else "ok"


def used_lines(folder):
    for file in sorted(folder.rglob("*.ll")):
        text, calls = file.read_text("latin-1"), Counter()
        for line in read_run_lines(text):
            calls[line.line] += 1
            try:
                target = line.words and target_of_line(line.words, Target(triple_of(text) or DEFAULT_TRIPLE))
            except InputError:
                continue
            if target:
                yield file, line.line, calls[line.line] - 1, target.spec


def check(iselwatch, folder, engine):
    summary = iselwatch.json("run", folder, "--run-lines", "--engine", engine, "-j1")
    failures = defaultdict(set)
    for row in iselwatch.results(summary["run"], "--failed"):
        failures[row["module"], row["target"]].add((row["finish"] or row)["outcome"])
    found = Counter()
    for file, number, call, spec in used_lines(folder):
        # An unknown intrinsic that became a call has the outcome `ok`.
        ours = failures[str(file.relative_to(folder)), spec] - {"ok"} or {"ok"}
        theirs = by_hand(file, number, call, engine)
        if theirs in ours:
            found["equal"] += 1
            continue
        is_stricter = theirs == "ok" and by_hand(file, number, call, engine, STRICTER) in ours
        kind = f"equal only with {STRICTER.partition(' -o')[0]}" if is_stricter else "different"
        found[kind] += 1
        print(f"{engine}, {file}:{number}: {kind}: {theirs} by hand, {' '.join(sorted(ours))} here")
    lines = summary["about"]["run_lines"]
    print(f"{engine}: {lines['used']} of {lines['lines']} lines used; {dict(found)}")
    return found["different"] == 0 and found.total() == lines["used"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("engines", nargs="*", default=["llc-19", "llc-22"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as store:
        iselwatch = Iselwatch(db=os.environ.get("ISELWATCH_DB", f"sqlite:///{store}/iselwatch.db"))
        passed = [check(iselwatch, options.folder.resolve(), engine) for engine in options.engines]
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
