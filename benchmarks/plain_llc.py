"""Sets each function's bytes and failures against plain llc's, on PostgreSQL's bitcode.

    python benchmarks/plain_llc.py llc-22 --target x86_64

Plain llc gets each module whole, fitted to the target. It must fail just where a function of that
module has failed here. ISELWATCH_DB names a store to reuse.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from corpora import postgres_bitcode

from iselwatch_services.targets import parse_target
from iselwatch_testing.commands import Iselwatch
from iselwatch_workers.ir.retarget import retarget_bitcode, retarget_text


def plain_sizes(engine, target, path):
    """By symbol; None if llc fails."""
    module = retarget_bitcode(path.read_bytes(), target)
    if module is None:
        printer = shlex.split(engine)[0].replace("llc", "llvm-dis")
        text = subprocess.check_output([printer, path, "-o", "-"], encoding="latin-1")
        module = retarget_text(text, "x86_64-linux-gnu", target).encode("latin-1")
    command = [*shlex.split(engine), *target.flags, "-filetype=obj", "-o", "-"]
    if (done := subprocess.run(command, input=module, capture_output=True)).returncode:
        return None
    with tempfile.NamedTemporaryFile() as file:
        file.write(done.stdout)
        file.flush()
        lines = map(str.split, subprocess.check_output(["readelf", "-sW", file.name], text=True).splitlines())
    return {words[-1]: int(words[2], 0) for words in lines if words[3:4] == ["FUNC"]}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("engine")
    parser.add_argument("--target", default="x86_64")
    parser.add_argument("--every", type=int, default=1, help="take every nth module")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        corpus = postgres_bitcode(Path(folder, "corpus"), arguments.every)
        iselwatch = Iselwatch(db=os.environ.get("ISELWATCH_DB", f"sqlite:///{folder}/store"))
        counts, is_wrong = check(iselwatch, corpus, arguments.engine, arguments.target)
    print(arguments.engine, arguments.target, counts)
    return is_wrong


def check(iselwatch, corpus, engine, target):
    """The count of each finding, and whether some are wrong. Those are printed."""
    counts, modules, is_wrong = Counter(), defaultdict(list), False
    run = ("run", corpus, "--engine", engine, "--target", target, "--format=json")
    summary = json.loads(iselwatch.finish(iselwatch.start(*run), seconds=None).stdout)
    for result in iselwatch.results(summary["run"]):
        modules[result["module"]].append(result)
    for module, results in modules.items():
        sizes = plain_sizes(engine, parse_target(target), corpus / module)
        has_failure = any(result["reproduce"] for result in results)
        for result in results:
            finding = judged(result, sizes, has_failure)
            counts[finding.partition(":")[0]] += 1
            if ":" in finding:
                is_wrong = True
                print(module, result["function"], finding, flush=True)
    return dict(counts), is_wrong


def judged(result, sizes, has_failure):
    """What is wrong has a colon."""
    if result["reproduce"] and (result["finish"] or {}).get("outcome") != "invalid-mir":
        return "fails in both" if sizes is None else "invented failure: plain llc compiles its module"
    if sizes is None:
        return "no object, for a neighbour's failure" if has_failure else "hidden failure: plain llc fails"
    ours, theirs = result["finish"]["bytes"], sizes.get(result["function"])
    return "same bytes" if ours == theirs else f"other bytes: {ours}, not {theirs}"


if __name__ == "__main__":
    sys.exit(main())
