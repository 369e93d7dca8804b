"""The built package works outside the checkout, on a machine with no LLVM."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def test_demo_from_a_wheel(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, CHECKOUT],
        check=True,
        capture_output=True,
    )
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv/bin/python"
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", "--no-index", wheel],
        check=True,
    )
    # Borrow the dependencies. Their folder's own .pth files, which point at the checkout, are not read.
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = {
        "cwd": tmp_path,
        "env": {"PATH": os.fspath(python.parent), "HOME": os.fspath(tmp_path)},
        "text": True,
    }

    demo = subprocess.run(["iselwatch", "demo", "--format", "json"], capture_output=True, **options)
    assert demo.returncode == 0, demo.stderr
    report = json.loads(demo.stdout)
    assert min(report["counts"][kind] for kind in ("new_failure", "changed", "unchanged")) > 0
    example = report["new_failures"][0]["smallest"]
    assert (
        example["message"]
        in subprocess.run(example["reproduce"], shell=True, capture_output=True, **options).stderr
    )
    assert (tmp_path / ".local/share/iselwatch/iselwatch.db").exists()
