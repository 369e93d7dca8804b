"""Running a build's compiles again, for their bitcode."""

import os
import re
import signal
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from iselwatch_services.corpora.content import is_bitcode
from iselwatch_services.text import decode, plural
from iselwatch_workers.corpora.capture.commands import CaptureError, Command, NoModuleError, Option, parse
from iselwatch_workers.corpora.capture.compilers import Clang, Compilers
from iselwatch_workers.corpora.capture.database import Compile, Layout
from iselwatch_workers.corpora.capture.findings import Findings, Omission, Request, tidy

# The build has had its warnings, and GCC allows much that clang by default does not.
_OURS = ("-c", "-emit-llvm", "-w", "-Wno-everything", "-Qunused-arguments", "-fno-crash-diagnostics")
_PLAIN = ("-fno-color-diagnostics", "-fdiagnostics-format=clang")
_REFUSALS = [
    re.compile(rf"^(?:\S+: )?error: {pattern}", re.MULTILINE)
    for pattern in (
        r"(?:unknown argument:?|unsupported option) '(?P<flag>.+?)'",
        r"unsupported argument '(?P<value>.+?)' to option '(?P<flag>.+?)'",
        r"unknown (?P<what>FP unit|target CPU) '(?P<value>.+?)'",
        r"invalid (?:integral )?value '.*?' in '(?P<flag>-(?!std=).+?)'",
    )
]
_LONGEST_COMMAND = 100_000


class _Made(NamedTuple):
    bitcode: Path
    arguments: list[str]
    dropped: list[str]


def replay(compiles: Sequence[Compile], request: Request, findings: Findings) -> None:
    layout, compilers = Layout(compiles), Compilers(request.clang)
    commands: dict[Command, Command] = {}
    for entry in compiles:
        try:
            command = parse(entry)
            if commands.setdefault(replace(command, output=""), command) is not command:
                raise NoModuleError("compiled twice in the same way")
        except (NoModuleError, CaptureError) as error:
            omissions = findings.skipped if isinstance(error, NoModuleError) else findings.failed
            omissions.append(Omission(layout.name(entry.source), str(error)))
    tasks: dict[str, tuple[Command, Clang]] = {}
    for path, command in _named(list(commands.values()), layout, findings).items():
        try:
            tasks[path] = command, compilers.clang_for(command)
        except CaptureError as error:
            findings.failed.append(Omission(path, str(error)))
    with tempfile.TemporaryDirectory(prefix="iselwatch-") as scratch:
        _run_all(tasks, _Replayer(layout, request.flags, Path(scratch)), request, findings)
    _explain(tasks, request, findings)


def _named(commands: list[Command], layout: Layout, findings: Findings) -> dict[str, Command]:
    """The compiles of one source are told apart by where their outputs go."""
    groups: defaultdict[str, list[tuple[list[str], Command]]] = defaultdict(list)
    for command in commands:
        output = Path(os.path.normpath(command.directory / command.output))
        groups[tidy(layout.name(command.source))].append((tidy(str(output)).split("/"), command))
    named = {}
    for path, group in sorted(groups.items()):
        shared = set.intersection(*(set(parts) for parts, _ in group))
        for parts, command in sorted(group, key=lambda each: each[0]):
            tag = "-".join(part.removesuffix(".o") for part in parts if part not in shared)
            named[findings.claim(path, tag[:100])] = command
    return named


class _Replayer:
    def __init__(self, layout: Layout, flags: Sequence[str], scratch: Path) -> None:
        # So that FILE:LINE reads like the module's path. Of several that fit, clang takes the last.
        folders = sorted(layout.prefixes, key=lambda each: len(each.parts))
        self._maps = [f"-fdebug-prefix-map={each}/={layout.prefixes[each]}" for each in folders]
        self._flags, self._scratch = flags, scratch
        self._refused: defaultdict[Clang, set[Option]] = defaultdict(set)

    def __call__(self, command: Command, clang: Clang) -> _Made:
        folder, refused = Path(tempfile.mkdtemp(dir=self._scratch)), self._refused[clang]
        lines = ["-gline-tables-only"] * (not command.has_debug_info)
        while True:
            kept = [option for option in command.options if option not in refused]
            flags = [*self._maps, *(word for option in kept for word in option), *lines, *self._flags, *_OURS]
            status, errors = self._run(command, clang, flags, folder)
            if not status:
                dropped = [" ".join(option) for option in command.options if option not in kept]
                return _Made(folder / "module.bc", [*clang.words, *flags], dropped)
            if not (clang.stands_for and (unknown := _refused(errors, kept))):
                raise CaptureError(_cause(status, errors))
            refused.update(unknown)

    def _run(self, command: Command, clang: Clang, flags: list[str], folder: Path) -> tuple[int, str]:
        if sum(map(len, flags)) > _LONGEST_COMMAND:
            quoted = (re.sub(r"""[\s\\"']""", r"\\\g<0>", flag) or '""' for flag in flags)
            (folder / "flags").write_bytes(os.fsencode("\n".join(quoted)))
            flags = [f"@{folder / 'flags'}"]
        private = [f"-fmodules-cache-path={self._scratch / 'modules'}", "-o", str(folder / "module.bc")]
        try:
            done = subprocess.run(
                [*clang.words, *flags, *_PLAIN, *private],
                cwd=command.directory,
                env=os.environ | dict(command.environment) | {"CCACHE_DISABLE": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
        except OSError as error:
            raise CaptureError(f"{clang.words[0]}: {error.strerror}") from None
        return done.returncode, decode(done.stderr)


def _refused(errors: str, options: list[Option]) -> list[Option]:
    named = [
        {"flag": "-mtune=" if found.groupdict().get("what") == "target CPU" else "-mfpmath="}
        | found.groupdict()
        for pattern in _REFUSALS
        for found in pattern.finditer(errors)
    ]
    return [
        option
        for option in options
        for each in named
        if ("=".join(option) == each["flag"] or option[0] == each["flag"] or _has_value(option, each))
    ]


def _has_value(option: Option, named: dict[str, str]) -> bool:
    """clang names such an option without its value."""
    is_prefix = "value" in named or named["flag"].endswith("=")
    return is_prefix and option[0].startswith(named["flag"]) and named.get("value", "") in option[0]


def _cause(status: int, errors: str) -> str:
    lines = [line for line in errors.splitlines() if "error: " in line] or errors.strip().splitlines()[-1:]
    ending = signal.strsignal(-status) if status < 0 else f"status {status}"
    return lines[0][:400] if lines else f"the compiler ended with {ending}"


def _run_all(
    tasks: dict[str, tuple[Command, Clang]], replayer: _Replayer, request: Request, findings: Findings
) -> None:
    pool = ThreadPoolExecutor(request.jobs)
    try:
        paths = {pool.submit(replayer, *task): path for path, task in tasks.items()}
        request.progress(0, len(paths))
        for count, future in enumerate(as_completed(paths), 1):
            path, (command, _) = paths[future], tasks[paths[future]]
            try:
                made = future.result()
                if not (made.bitcode.is_file() and is_bitcode(content := made.bitcode.read_bytes())):
                    raise CaptureError("the compiler wrote no bitcode")
                made.bitcode.unlink()
                origin = {"source": str(command.source), "directory": str(command.directory)}
                findings.add(path, content, **origin, arguments=made.arguments, dropped=made.dropped)
            except CaptureError as error:
                findings.failed.append(Omission(path, str(error)))
            request.progress(count, len(paths))
    finally:
        pool.shutdown(cancel_futures=True)


def _explain(tasks: dict[str, tuple[Command, Clang]], request: Request, findings: Findings) -> None:
    stand_ins = Counter((clang.stands_for, clang.words[0]) for _, clang in tasks.values() if clang.stands_for)
    for (compiler, clang), count in stand_ins.items():
        hint = "" if request.clang else "; --clang chooses another"
        findings.notes.append(f"{clang} stood in for {compiler} in {plural(count, 'compile')}{hint}")
    if dropped := sorted({flag for _, origin in findings.modules.values() for flag in origin["dropped"]}):
        findings.notes.append(f"left out, since clang refuses them: {' '.join(dropped)}")
    plain = sum(not command.is_optimised for command, _ in tasks.values())
    if plain and not any(flag.startswith("-O") for flag in request.flags):
        findings.notes.append(f"{plural(plain, 'compile')} had no optimisation; `-- -O2` at the end adds it")
