"""Taking a compile's command apart, and leaving out all that would write to the build."""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, takewhile
from pathlib import Path

from iselwatch_workers.corpora.capture.database import Compile

_LAUNCHERS = {"ccache", "sccache", "buildcache", "distcc", "icecc", "gomacc", "env", "nice", "time"}
_OF_LAUNCHERS = {"-i": 1, "-p": 1, "-n": 2, "-u": 2}  # their options, with the number of words
_SOURCES = {
    ".c",
    ".i",
    ".cc",
    ".cp",
    ".cpp",
    ".cxx",
    ".c++",
    ".ii",
    ".m",
    ".mm",
    ".cppm",
    ".ixx",
    ".cu",
    ".hip",
    ".cl",
}
_ASSEMBLY, _HEADERS = {".s", ".sx", ".asm"}, {".h", ".hh", ".hpp", ".hxx", ".h++"}
_TAKES_VALUE = {
    *("-o", "--output", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics", "-serialize-diagnostics"),
    *("-index-store-path", "-index-unit-output-path", "-gen-cdb-fragment-path", "-dependency-file"),
    *("-dumpdir", "-dumpbase", "-dumpbase-ext", "-aux-info", "--param", "-x", "-target", "-arch", "-mllvm"),
    *(
        "-D",
        "-U",
        "-I",
        "-include",
        "-include-pch",
        "-imacros",
        "-isystem",
        "-iquote",
        "-idirafter",
        "-isysroot",
    ),
    *("--sysroot", "-Xclang", "-Xpreprocessor", "-Xassembler", "-Xlinker"),
}
_WRITES = re.compile(
    r"-[cS]$|-o(?!bjc|paque)|--output\b|-M(M?D?|[PGV])$|-M[FTQJ]|-stats-file"
    r"|--write-(user-)?dependencies|-dependency-file"
    r"|--?(save-(temps|stats)|serialize-diagnostics)|-index-(store|unit)|-gen-cdb|-dump(dir|base)|-aux-info"
    r"|-f(time-trace|stack-usage|(save-)?optimization-record|proc-stat-report|crash-diagnostics|module-output)"
    r"|-f(dump-|deps-|callgraph-info|opt-info|test-coverage|profile-arcs|modules-cache-path)|--?coverage$"
    r"|-gsplit-dwarf"
)
# With these, clang stops short of the IR that its selector gets, or adds what only a linker lowers.
_FOR_THE_LINKER = re.compile(
    r"-f(lto|fat-lto-objects|split-lto-unit|unified-lto|thin-link-bitcode|whole-program-vtables)"
    r"|-f(virtual-function-elimination|embed-bitcode|sanitize-cfi)|-emit-llvm$"
)
_LISTS = ("-Wp,", "-fsanitize=")

Option = tuple[str, ...]


class NoModuleError(Exception):
    """The compile has no IR to give."""


class CaptureError(Exception):
    pass


@dataclass(frozen=True)
class Command:
    directory: Path
    source: Path
    environment: tuple[tuple[str, str], ...]
    compiler: tuple[str, ...]
    options: tuple[Option, ...]  # each with its value; the source is one of them
    output: str

    @property
    def is_optimised(self) -> bool:
        levels = [option[0] for option in self.options if option[0].startswith("-O")]
        return bool(levels) and levels[-1] != "-O0"

    @property
    def has_debug_info(self) -> bool:
        levels = [each[0] for each in self.options if re.fullmatch(r"-g(gdb|lldb)?[0-3]?|-gdwarf.*", each[0])]
        return bool(levels) and not levels[-1].endswith("0")


def parse(entry: Compile) -> Command:
    try:
        return _parse(entry)
    except OSError as error:
        raise CaptureError(f"{str(error.filename)[:200]}: {error.strerror}") from None


def _parse(entry: Compile) -> Command:
    words = _split(entry.command, "its command") if isinstance(entry.command, str) else list(entry.command)
    directory, environment = entry.directory, {}
    steps = [list(step) for is_between, step in groupby(words, ("&&", ";").__contains__) if not is_between]
    # What comes before the compile or after it, such as moving its dependency file, is not run.
    while steps[1:] and steps[0][0] in ("cd", "mkdir", "rm", "echo", "set", ":"):
        first, *rest = steps.pop(0)
        directory = directory / rest[-1] if first == "cd" and rest else directory
    words = list(takewhile(lambda word: not re.match(r"\|\|?$|[12&]?>", word), steps[0] if steps else ()))
    while words:
        if setting := re.fullmatch(r"(\w+)=(.*)", words[0], re.DOTALL):
            environment[setting[1]] = setting[2]
        elif words[1:3] == ["-E", "env"]:  # of cmake
            del words[:2]
        elif words[0] in _OF_LAUNCHERS:
            del words[: _OF_LAUNCHERS[words[0]] - 1]
        elif os.path.basename(words[0]) not in _LAUNCHERS:
            break
        del words[:1]
    if not words:
        raise CaptureError("its command names no compiler")
    if not directory.is_dir():
        raise CaptureError(f"its folder {directory} is gone")
    length = 2 if words[1:2] in (["cc"], ["c++"]) else 1  # zig cc
    options = list(_options(_expanded(words[length:], directory, 0)))
    _check_kind(entry.source, options)
    if not entry.source.exists():
        raise CaptureError("the source is gone, or has not been generated yet")

    def is_other_source(word: str) -> bool:
        file = directory / word
        return (
            word[:1] != "-" and file.suffix.lower() in _SOURCES and file.resolve() != entry.source.resolve()
        )

    outputs = ["".join(each)[2:] for each in options if each[0].startswith("-o")]
    kept = [each for each in options if not (_is_dropped(each) or is_other_source(each[0]))]
    return Command(
        directory,
        entry.source,
        tuple(environment.items()),
        tuple(words[:length]),
        tuple(_without_precompiled(kept, directory)),
        "".join(outputs[-1:]),
    )


def _split(text: str, label: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise CaptureError(f"{label} cannot be split into words: {str(error).lower()}") from None


def _expanded(words: Iterable[str], directory: Path, depth: int) -> Iterator[str]:
    for word in words:
        if not word.startswith("@"):
            yield word
        elif depth == 10 or not (directory / word[1:]).is_file():
            raise CaptureError(
                f"its response file {word[1:]} {'includes itself' if depth == 10 else 'is gone'}"
            )
        else:
            text = (directory / word[1:]).read_bytes().decode("utf-8-sig", "surrogateescape")
            if "\0" in text:
                raise CaptureError(f"its response file {word[1:]} is not in UTF-8; is it UTF-16?")
            yield from _expanded(_split(text, word), directory, depth + 1)


def _options(words: Iterator[str]) -> Iterator[Option]:
    for word in words:
        if word.startswith(_LISTS):
            yield from _harmless_part(word)
        elif word not in _TAKES_VALUE:
            yield from [(word,)] * (word != "--")  # our own options come after it
        elif (value := next(words, "")) in _TAKES_VALUE and word in ("-Xclang", "-Xpreprocessor"):
            yield word, value, next(words, ""), next(words, "")
        else:
            yield word, value


def _harmless_part(word: str) -> Iterator[Option]:
    """Of a list, without a dependency file, or what only a linker lowers."""
    start = next(each for each in _LISTS if word.startswith(each))
    rest = re.sub(r",(?:-M(?:M?D|[FTQ]),[^,]*|-M[^,]*|cfi[^,]*)", "", f",{word.removeprefix(start)}")
    if rest:
        yield (start + rest[1:],)


def _flag(option: Option) -> str:
    return option[1] if option[0] in ("-Xclang", "-Xpreprocessor") else option[0]


def _is_dropped(option: Option) -> bool:
    return bool(_WRITES.match(_flag(option)) or _FOR_THE_LINKER.match(_flag(option)))


def _check_kind(source: Path, options: list[Option]) -> None:
    flags, suffix = set(map(_flag, options)), source.suffix.lower()
    language = "".join(["".join(each)[2:] for each in options if each[0].startswith("-x")][-1:])
    if language.startswith("assembler") or (not language and suffix in _ASSEMBLY):
        raise NoModuleError("assembly")
    if "-emit-pch" in flags or language.endswith("header") or (not language and suffix in _HEADERS):
        raise NoModuleError("a precompiled header")
    if flags & {"-E", "-M", "-MM", "-fsyntax-only", "--precompile"}:
        raise NoModuleError("a command that makes no code")
    if "-cc1" in flags:
        raise NoModuleError("the inner command of another entry")


def _without_precompiled(options: list[Option], directory: Path) -> Iterator[Option]:
    """A precompiled header serves one compiler with one set of flags, so its text is read instead."""
    included = [directory / each[-1] for each in options if _flag(each) == "-include"]
    # clang's driver would take up a precompiled header that lies beside the text.
    is_shadowed = any(
        file.exists() and any(file.parent.glob(f"{glob.escape(file.name)}.[gp]ch")) for file in included
    )
    for option in options:
        if option[0] == "-include" and is_shadowed:
            yield "-Xclang", "-include", "-Xclang", option[1]
        elif _flag(option) != "-include-pch" or not included:
            yield option
