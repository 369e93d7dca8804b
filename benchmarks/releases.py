"""Tries the releases of LLVM that Debian 12 lacks, and so the tests too. It takes them from conda-forge.

    python benchmarks/releases.py FOLDER

Each is set against plain llc as in `plain_llc.py`, on some of PostgreSQL and on modules that fail. Then it is
the base of a comparison with llc-22, in which code is executed.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from corpora import postgres_bitcode
from plain_llc import check

from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.shards import CASES, assemble

FAILING = ["mixed", "asm-constraint", "named-register"]


def installed(folder, release):
    prefix = folder.absolute() / f"llvm-{release}"
    if not (prefix / "bin/llc").exists():
        create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"llvm-tools={release}"]
        subprocess.run(create, check=True)
    return str(prefix / "bin/llc")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where they are installed")
    parser.add_argument("--releases", nargs="+", default=["17", "18", "20", "21"])
    parser.add_argument("--targets", nargs="+", default=["x86_64", "aarch64"])
    parser.add_argument("--every", type=int, default=100, help="take every nth module")
    options, is_wrong = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as folder:
        corpus = postgres_bitcode(Path(folder, "corpus"), options.every)
        for name in FAILING:
            (corpus / f"{name}.bc").write_bytes(assemble((CASES / f"failures/{name}.ll").read_text()))
        iselwatch = Iselwatch(db=f"sqlite:///{folder}/store")
        for release in options.releases:
            llc = installed(options.folder, release)
            for target in options.targets:
                counts, wrong = check(iselwatch, corpus, llc, target)
                sides = ["--base", llc, "--head=llc-22", "--target", target]
                report = iselwatch.json("compare", corpus, *sides, status=(0, 1))
                print(release, target, counts, report["verdict"], report["execution"], flush=True)
                is_wrong |= wrong
    return is_wrong


if __name__ == "__main__":
    sys.exit(main())
