"""The compiles of a build: from compile_commands.json, or else from what Ninja or CMake left."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from iselwatch_services.errors import InputError

DATABASE = "compile_commands.json"


@dataclass(frozen=True)
class Compile:
    directory: Path
    source: Path
    command: str | Sequence[str]


def read_database(file: Path) -> list[Compile]:
    try:
        entries = json.loads(file.read_bytes().decode("utf-8-sig", "surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not a compilation database: it is not JSON in UTF-8 ({error})") from None
    if not isinstance(entries, list):
        raise InputError(f"{file} is not a compilation database, which is a list of compiles")
    if not entries:
        raise InputError(
            f"{file} lists no compile; if a tool recorded it, clean the build and record it again"
        )
    folder = file.resolve().parent
    return [_compile(entry, folder, f"{file}: entry {index}") for index, entry in enumerate(entries, 1)]


def _compile(entry: Any, folder: Path, label: str) -> Compile:
    fields = entry if isinstance(entry, dict) else {}
    command = fields.get("arguments") or fields.get("command")
    words = [
        fields.get("directory"),
        fields.get("file"),
        *(command if isinstance(command, list) else [command]),
    ]
    if not all(isinstance(word, str) and "\0" not in word for word in words):
        raise InputError(f"{label} needs `directory`, `file`, and `command` or `arguments`, all as text")
    directory = Path(os.path.realpath(folder / fields["directory"]))
    return Compile(directory, Path(os.path.normpath(directory / fields["file"])), command or "")


def derive_compiles(build: Path) -> list[Compile]:
    """For a build that was configured without a database. Nothing is written."""
    build = build.resolve()
    if (build / "build.ninja").is_file() and (ninja := shutil.which("ninja")):
        listed = subprocess.run([ninja, "-t", "compdb", "-x"], cwd=build, capture_output=True)
        entries = [] if listed.returncode else json.loads(os.fsdecode(listed.stdout))
        return [_compile(entry, build, "ninja") for entry in entries if " -c " in entry["command"]]
    targets = build / "CMakeFiles/TargetDirectories.txt"
    folders = map(Path, os.fsdecode(targets.read_bytes()).splitlines()) if targets.is_file() else ()
    return [each for folder in folders if (folder / "flags.make").is_file() for each in _made(folder, build)]


def _made(target: Path, build: Path) -> Iterator[Compile]:
    """From the rules that CMake writes for make."""
    flags, rules = (os.fsdecode((target / name).read_bytes()) for name in ("flags.make", "build.make"))
    variables = dict(re.findall(r"^(\w+) = ?(.*)", f"{rules}\n{flags}", re.MULTILINE))
    for folder, rule in re.findall(r'^\t(?:cd (".*?"|\S+) && )?(.*_FLAGS\) .* -c .*)', rules, re.MULTILINE):
        command = re.sub(r"\$\((\w+)\)", lambda found: variables.get(found[1], ""), rule).replace("$$", "$")
        directory = build.joinpath(*shlex.split(folder))
        yield Compile(directory, directory / shlex.split(command)[-1], command)


class Layout:
    """Where a build's sources lie, so that they can be named wherever it was unpacked and built."""

    def __init__(self, compiles: Sequence[Compile]) -> None:
        build = Path(os.path.commonpath([each.directory for each in compiles]))
        sources = [each.source for each in compiles]
        cache = next(
            (file for at in (build, *build.parents) if (file := at / "CMakeCache.txt").is_file()), None
        )
        home = cache and re.search(
            r"^CMAKE_HOME_DIRECTORY:\w+=(.*)", os.fsdecode(cache.read_bytes()), re.MULTILINE
        )
        outside = [each.parent for each in sources if not each.is_relative_to(build)]
        if cache and home:
            build, root = cache.parent, Path(home[1])
        else:
            root = Path(os.path.commonpath(outside)) if 2 * len(outside) >= len(sources) else build
        self.prefixes = {build: "build/", root: ""}  # in a build within its sources, the second wins
        if others := [each.parent for each in sources if not any(map(each.is_relative_to, self.prefixes))]:
            self.prefixes.setdefault(Path(os.path.commonpath(others)), "external/")

    def name(self, source: Path) -> str:
        folder = max(filter(source.is_relative_to, self.prefixes), key=lambda each: len(each.parts))
        return self.prefixes[folder] + source.relative_to(folder).as_posix()
