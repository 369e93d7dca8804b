"""The bitcode that a build has made already."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from iselwatch_services.corpora.content import digest_of
from iselwatch_services.corpora.objects import Member, members_of
from iselwatch_services.corpora.walking import compiled_files, is_product, walk
from iselwatch_services.errors import InputError
from iselwatch_services.settings import Settings
from iselwatch_workers.corpora.capture.findings import Findings, Omission, Request, tidy
from iselwatch_workers.corpora.folders import RECORD, is_corpus_folder
from iselwatch_workers.ir.bitcode import Bitcode, DamagedBitcodeError

NO_BITCODE, GCC_LTO = "object code without bitcode", "GCC's LTO code, which is not LLVM bitcode"


def collect(build: Path, request: Request, settings: Settings, findings: Findings) -> None:
    root, files = (build, _files(build)) if build.is_dir() else (build.parent, [build])
    compiled, seen = compiled_files(root, files), set()
    for count, (file, may_repeat) in enumerate(compiled, 1):
        name = file.relative_to(root).as_posix()
        try:
            with file.open("rb") as opened:
                for member in members_of(opened, name, settings, file.parent):
                    label = f"{name}({member.name})" if member.name else name
                    if not member.modules and (member.name or not may_repeat or file == build):
                        findings.failed.append(Omission(label, GCC_LTO if member.is_gcc_lto else NO_BITCODE))
                    for path, content in _modules(name, member, is_program=may_repeat and not member.name):
                        if (digest := digest_of(content)) not in seen or not may_repeat:
                            seen.add(digest)
                            origin = {"file": str(file.absolute()), "member": member.name or None}
                            findings.add(
                                findings.claim(tidy(path)), content, **origin, source=_source(content)
                            )
        except (InputError, OSError) as error:
            findings.failed.append(Omission(name, str(error)))
        request.progress(count, len(compiled))
    for file in sorted(set(files) - {file for file, _ in compiled}):
        if is_product(name := file.relative_to(root).as_posix()) and (cause := _why_not_read(file)):
            findings.failed.append(Omission(name, cause))


def _why_not_read(file: Path) -> str | None:
    """Of a file that is called like a module or an object."""
    if re.search(r"\.(ll|bc\.(gz|bz2|xz|zst))$", file.name):
        return "text or compressed IR, which `run` and `compare` take as it is"
    # libtool's .lo is a text that names the objects.
    return "empty, or not object code" if file.suffix in (".o", ".bc") else None


def _files(build: Path) -> list[Path]:
    """Without the corpora that were written into the build."""
    files = list(walk(build))
    ours = [file.parent for file in files if file.name == RECORD and is_corpus_folder(file.parent)]
    return [file for file in files if not any(map(file.is_relative_to, ours))]


def _modules(name: str, member: Member, *, is_program: bool) -> Iterator[tuple[str, bytes]]:
    path = re.sub(r"\.(o|obj|bc)$", "", f"{name}/{member.name}" if member.name else name)
    for index, content in enumerate(member.modules):
        if is_program and len(member.modules) > 1:  # the linker has joined its objects' sections
            yield f"{path}/{PurePosixPath(_source(content)).name}", content
        elif not index or _has_code(content):  # the second half of a split unit is mostly only vtables
            yield path, content


def _source(content: bytes) -> str:
    with suppress(DamagedBitcodeError):
        return Bitcode(content).source_name
    return ""


def _has_code(content: bytes) -> bool:
    with suppress(DamagedBitcodeError):
        return bool(Bitcode(content).function_names())
    return True
