"""Which files belong to a corpus, and reading them out of whatever holds them."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import zstandard

from iselwatch_services.corpora.archives import DAMAGE, Budget, read_archive
from iselwatch_services.corpora.content import clean
from iselwatch_services.corpora.objects import Member, labelled, members_of, split_bitcode
from iselwatch_services.errors import InputError, TooLargeError
from iselwatch_services.settings import MIB, Settings

_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
}
# Windows hides a known suffix, and so lets people save NAME.txt or NAME.toml.toml.
_MODULE = re.compile(rf".*\.(?:ll|bc)(?:\.txt)?(?:\.({'|'.join(_DECOMPRESSORS)}))?", re.DOTALL)
_POLICY = re.compile(r"\.?iselwatch(?: ?\(\d+\))?\.to?ml(?:\.txt|\.toml)?")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_OTHER_ARCHIVES = (".7z", ".rar", ".tar.zst", ".tzst", ".tar.lz4", ".tar.lz")
_DEEPEST = 3


def is_module_name(path: str) -> bool:
    return _MODULE.fullmatch(_name(path)) is not None


def is_policy_name(path: str) -> bool:
    return _POLICY.fullmatch(_name(path)) is not None


def is_archive_name(path: str) -> bool:
    return _name(path).endswith(ARCHIVE_SUFFIXES + _OTHER_ARCHIVES)


def is_litter(path: str) -> bool:
    return not _name(path)


def belongs(path: str) -> bool:
    """By its name. Other files belong if they hold bitcode."""
    return is_module_name(path) or is_policy_name(path) or is_archive_name(path)


def read_file(
    file: IO[bytes], path: str, label: str, budget: Budget, depth: int = 0
) -> Iterator[tuple[str, bytes]]:
    """The cleaned content of a module or a policy, or of each that an archive holds, by path."""
    if not belongs(path):
        with _readable(label):
            if not is_litter(path):
                yield from labelled(path, members_of(file, label, budget.settings))
    elif not is_archive_name(path):
        content = _read(file, path, label, budget.settings)
        if depth:
            budget.expand(len(content) - file.tell())  # what decompressing added
        yield from labelled(path, [Member("", split_bitcode(clean(content)))])
    elif _name(path).endswith(_OTHER_ARCHIVES):
        raise InputError(f"{label} may hold IR, but cannot be read; unpack it, or move it out of the corpus")
    elif depth == _DEEPEST:
        raise TooLargeError(f"{label}: archives may be nested only {_DEEPEST} deep")
    else:
        for name, member in read_archive(file, label, budget, belongs):
            yield from read_file(member, f"{path}/{name}", f"{label}: {name}", budget, depth + 1)


def _read(file: IO[bytes], path: str, label: str, settings: Settings) -> bytes:
    compression = (found := _MODULE.fullmatch(_name(path))) and found[1]
    content = io.BytesIO()
    with _readable(label):
        stream = _DECOMPRESSORS[compression](file) if compression else file
        while chunk := stream.read(MIB):
            content.write(chunk)
            if content.tell() > settings.max_module_mib * MIB:
                raise TooLargeError(
                    f"{label} is larger than {settings.max_module_mib} MiB (ISELWATCH_MAX_MODULE_MIB)"
                )
    return content.getvalue()


@contextmanager
def _readable(label: str) -> Iterator[None]:
    try:
        yield
    except (*DAMAGE, zstandard.ZstdError) as error:
        raise InputError(f"{label} is not readable: {error}") from None


def _name(path: str) -> str:
    """In lower case; empty for the shadows that macOS leaves behind, and for Emacs's locks."""
    *folders, name = path.split("/")
    is_shadow = name.startswith(("._", ".#")) or "__MACOSX" in folders or ".AppleDouble" in folders
    return "" if is_shadow else name.lower()
