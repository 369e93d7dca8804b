"""Telling what kind of build a path is, and capturing it."""

from collections import Counter
from pathlib import Path

from iselwatch_services.corpora.objects import may_hold_bitcode
from iselwatch_services.corpora.walking import head_of
from iselwatch_services.errors import InputError
from iselwatch_services.settings import Settings
from iselwatch_services.text import plural
from iselwatch_workers.corpora.capture.artefacts import GCC_LTO, NO_BITCODE, collect
from iselwatch_workers.corpora.capture.cargo import build_crates
from iselwatch_workers.corpora.capture.database import DATABASE, derive_compiles, read_database
from iselwatch_workers.corpora.capture.findings import Findings, Request
from iselwatch_workers.corpora.capture.replay import replay
from iselwatch_workers.corpora.folders import CorpusFolder

_MANIFEST = "Cargo.toml"
_ADVICE = (
    f"record a {DATABASE} (`bear -- make`, or CMake's -DCMAKE_EXPORT_COMPILE_COMMANDS=ON), which serves for "
    "GCC too, or build with clang -flto"
)


def capture(build: Path, output: Path, request: Request, settings: Settings) -> Findings:
    """A capture that finds no module leaves the folder as it was."""
    if not build.exists():
        raise InputError(f"{build}: no such file or folder")
    if build.resolve().is_relative_to(output.resolve()):
        raise InputError(f"{output} holds the build; the corpus needs a folder of its own")
    with CorpusFolder(output) as folder:
        findings = _capture(entry := _entry_of(build), request, settings, folder)
        if entry != build and entry.name == DATABASE and (build / _MANIFEST).is_file():
            findings.notes.append(f"{build / _MANIFEST} was not captured; name it to make a second corpus")
        findings.failed.sort()
        if not findings.modules:
            raise InputError(_why_nothing(build, findings))
        folder.commit(
            findings.modules,
            command="capture",
            build=str(build.absolute()),
            failed=[each._asdict() for each in findings.failed],
            skipped=[each._asdict() for each in findings.skipped],
            notes=findings.notes,
        )
    return findings


def _entry_of(build: Path) -> Path:
    """The file that describes a folder's build, if it has one."""
    if not build.is_dir():
        return build.parent if build.name in ("CMakeCache.txt", "build.ninja") else build
    described = [build / DATABASE, build / _MANIFEST]
    if (build / ".rustc_info.json").exists():  # cargo's target folder
        described.append(build.resolve().parent / _MANIFEST)
    if (build / "CMakeLists.txt").exists() or (build / "meson.build").exists():  # sources, with a build below
        described += sorted(build.glob(f"*/{DATABASE}"))
    found = [file for file in described if file.is_file()]
    if found[1:] and found[0].parent != build:
        raise InputError(
            f"{build} holds several builds; name one of {', '.join(str(file.parent) for file in found)}"
        )
    return found[0] if found else build


def _capture(build: Path, request: Request, settings: Settings, folder: CorpusFolder) -> Findings:
    findings = Findings(folder)
    if build.name == _MANIFEST:
        if request.clang:
            raise InputError("--clang has no use for a Cargo project")
        build_crates(build, request, findings)
    elif build.is_file() and not may_hold_bitcode(head_of(build)):
        if build.suffix.lower() != ".json" and not build.name.startswith("compile_commands"):
            raise InputError(f"{build} is not a {DATABASE}, a {_MANIFEST}, a folder, or a file with bitcode")
        replay(read_database(build), request, findings)
    else:
        compiles = derive_compiles(build) if build.is_dir() else []
        if not (request.clang or request.flags):
            collect(build, request, settings, findings)
        elif not compiles:
            raise InputError(f"--clang and flags need compiles to replay, and {build} lists none; {_ADVICE}")
        if compiles and len(findings.modules) <= len(findings.failed):
            replay(compiles, request, findings := Findings(folder))
    return findings


def _why_nothing(build: Path, findings: Findings) -> str:
    omissions = findings.failed or findings.skipped
    if not omissions:
        return f"{build} holds no {DATABASE}, no {_MANIFEST} and no bitcode; {_ADVICE}"
    [(cause, count)] = Counter(each.cause for each in omissions).most_common(1)
    example = next(each.file for each in omissions if each.cause == cause)
    others = f" and {plural(count - 1, 'other')}" * (count > 1)
    rest = f" ({len(omissions) - count:,} more for other causes)" * (len(omissions) > count)
    advice = f"; {_ADVICE}" * (cause in (NO_BITCODE, GCC_LTO))
    return f"nothing could be captured from {build}: {example}{others}: {cause}{rest}{advice}"
