"""Which clang replays a compile: the build's own, or one that stands in for another compiler."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from iselwatch_services.errors import InputError
from iselwatch_workers.corpora.capture.commands import CaptureError, Command

_SEARCH_LIST = re.compile(
    r"^#include <\.\.\.> search starts here:\n(.*)^End of search list", re.MULTILINE | re.DOTALL
)


@dataclass(frozen=True)
class Clang:
    words: tuple[str, ...]
    stands_for: str = ""  # the build's compiler, if that is another


class Compilers:
    def __init__(self, chosen: str | None) -> None:
        self._chosen = chosen and os.path.abspath(shutil.which(chosen) or chosen)
        if self._chosen and "clang" not in _ask((self._chosen,), "--version"):
            state = "is not a clang" if os.path.isfile(self._chosen) else "was not found"
            raise InputError(f"--clang {chosen} {state}")
        self._clang = cache(self._find)

    def clang_for(self, command: Command) -> Clang:
        program, *rest = command.compiler
        search = dict(command.environment).get("PATH")
        found = shutil.which(command.directory / program if "/" in program else program, path=search)
        is_cxx = command.source.suffix not in (".c", ".i", ".m")
        return self._clang((os.fspath(found or program), *rest), is_cxx)

    def _find(self, compiler: tuple[str, ...], is_cxx: bool) -> Clang:
        name, banner = os.path.basename(compiler[0]), _ask(compiler, "--version")
        is_gcc = "Free Software Foundation" in banner and "Fortran" not in banner
        if re.fullmatch(r"(clang-)?cl(-\d+)?(\.exe)?", name):
            raise CaptureError(f"{name} has MSVC's options; build with -flto, and capture the objects")
        if "clang version" in banner and not self._chosen:
            return Clang(compiler)
        if not (is_gcc or self._chosen):
            state = "is neither clang nor GCC" if shutil.which(compiler[0]) else "is not installed"
            raise CaptureError(f"{compiler[0]} {state}; --clang PROGRAM gives its options to a clang")
        if not (clang := self._chosen or _installed_clang()):
            raise CaptureError(
                f"{name} is GCC, which makes no LLVM IR; install a clang to stand in, or give --clang"
            )
        words = [clang, *["--driver-mode=g++"] * ("++" in " ".join((name, *compiler[1:])))]
        if re.fullmatch(r"[-\w.]+", machine := _ask(compiler, "-dumpmachine").strip()):
            words.append(f"--target={machine}")
        if is_gcc:  # a cross compiler's C library, and headers such as quadmath.h
            listed = _SEARCH_LIST.search(_ask(compiler, "-E", "-v", "-xc++" if is_cxx else "-xc", os.devnull))
            words += [f"-idirafter{line.strip()}" for line in listed[1].splitlines()] if listed else []
        return Clang(tuple(words), name)


def _ask(compiler: tuple[str, ...], *flags: str) -> str:
    try:
        done = subprocess.run(
            [*compiler, *flags],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | {"LC_ALL": "C"},
        )
    except OSError:
        return ""
    return os.fsdecode(done.stdout + done.stderr)


def _installed_clang() -> str | None:
    """`clang`, or else the oldest `clang-N`, whose IR the most engines read."""
    names = {file.name for folder in os.get_exec_path() for file in Path(folder).glob("clang-[0-9]*")}
    numbered = sorted((name for name in names if name[6:].isdecimal()), key=lambda name: int(name[6:]))
    return next(filter(None, map(shutil.which, ["clang", *numbered])), None)
