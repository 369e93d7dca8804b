"""Building a Cargo project once more, in a folder of our own, with each crate's bitcode."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

from iselwatch_services.errors import InputError
from iselwatch_services.text import decode
from iselwatch_workers.corpora.capture.findings import Findings, Request, tidy

# RUSTFLAGS would replace the project's own flags. Build scripts and procedural macros get no --target.
# One codegen unit gives one module for each crate. A later -Cdebuginfo, which is the profile's, wins.
_WRAPPER = """#!/bin/sh
case " $* " in *" --print"*) exec "$@";; *" --error-format=json "*" --target "*) ;; *) exec "$@";; esac
rustc=$1 record=$(mktemp "${0%/*}/crate.XXXXXXXX")
shift
printf '%s\\0' "$CARGO_PKG_NAME" "$CARGO_PKG_VERSION" "$CARGO_CRATE_NAME" "$CARGO_BIN_NAME" \\
    "$CARGO_MANIFEST_DIR" "$rustc" "$@" >"$record"
exec "$rustc" -Cdebuginfo=1 "--remap-path-prefix=$CARGO_MANIFEST_DIR=$CARGO_PKG_NAME" "$@" \\
    -Ccodegen-units=1 "--emit=llvm-bc=$record.bc"
"""


def build_crates(manifest: Path, request: Request, findings: Findings) -> None:
    if not shutil.which("cargo"):
        raise InputError(f"capturing {manifest} needs cargo, which is not on PATH")
    folder, flags = manifest.absolute().parent, list(request.flags)
    lock = Path(_ask(folder, "cargo", "locate-project", "--workspace", "--message-format=plain")).with_suffix(
        ".lock"
    )
    profile = _value(flags, "--profile") or "release"
    if not _value(flags, "--profile") and not {"--release", "-r"} & set(flags):
        flags.append("--release")
    if not (_value(flags, "--target") or _has_target(folder)):
        about = _ask(folder, os.environ.get("RUSTC", "rustc"), "-vV")
        flags += ["--target", re.findall(r"^host: (\S+)", about, re.MULTILINE)[0]]
    if (had_lock := lock.exists()) and "--locked" not in flags:
        flags.append("--locked")
    with tempfile.TemporaryDirectory(prefix="iselwatch-") as scratch:
        (wrapper := Path(scratch, "rustc-wrapper")).write_text(_WRAPPER)
        wrapper.chmod(0o700)
        settings = {
            "RUSTC_WRAPPER": str(wrapper),
            "CARGO_TARGET_DIR": f"{scratch}/target",
            "CARGO_BUILD_BUILD_DIR": f"{scratch}/target",
            "CARGO_BUILD_JOBS": str(request.jobs),
            "CARGO_INCREMENTAL": "0",
            # With LTO, the last crate's module would repeat all the others.
            f"CARGO_PROFILE_{profile.upper().replace('-', '_')}_LTO": "off",
        }
        try:
            _build(folder, flags, settings)
        finally:
            if not had_lock:
                lock.unlink(missing_ok=True)
        _gather(Path(scratch), findings)


def _build(folder: Path, flags: list[str], settings: dict[str, str]) -> None:
    """cargo shows its own progress."""
    done = subprocess.run(
        ["cargo", "build", "--message-format=json", *flags],
        cwd=folder,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    if done.returncode:
        lines = [
            json.loads(line) for line in done.stdout.splitlines() if line.startswith(b'{"reason":"compiler-m')
        ]
        errors = [each["message"]["rendered"] for each in lines if each["message"]["level"] == "error"]
        cause = " ".join(" ".join(errors[0].splitlines()[:2]).split()) if errors else "its message is above"
        raise InputError(f"cargo could not build {folder}: {cause}")


def _gather(scratch: Path, findings: Findings) -> None:
    crates = [
        (os.fsdecode(file.with_suffix("").read_bytes()).split("\0")[:-1], file)
        for file in scratch.glob("crate.*.bc")
    ]
    # The newest version of a package gets the plain path, which thus outlasts an update.
    crates.sort(
        key=lambda each: ([-int(number) for number in re.findall(r"\d+", each[0][1])[:3]], each[0][:4])
    )
    for (package, version, crate, program, folder, *arguments), file in crates:
        path = findings.claim(tidy(f"{package}/{f'bin/{program}' if program else crate}"), version)
        origin = {"package": package, "version": version, "directory": folder, "arguments": arguments}
        findings.add(path, file.read_bytes(), **origin)


def _value(flags: Sequence[str], name: str) -> str | None:
    found = re.search(rf"(?:^|\0){name}[=\0]([^\0]+)", "\0".join(flags))
    return found[1] if found else None


def _has_target(folder: Path) -> bool:
    """Whether cargo's configuration names one."""
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    places = [*(each / ".cargo" for each in (folder, *folder.parents)), home]
    files = [
        file for place in places for name in ("config", "config.toml") if (file := place / name).is_file()
    ]
    configured = (tomllib.loads(file.read_text("utf-8-sig")).get("build", {}).get("target") for file in files)
    return bool(os.environ.get("CARGO_BUILD_TARGET")) or any(configured)


def _ask(folder: Path, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise InputError(f"{command[0]} in {folder}: {' '.join(decode(done.stderr).split())[:400]}")
    return os.fsdecode(done.stdout).strip()
