"""Finding and reading the policy file."""

import os
import posixpath
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from iselwatch_services.comparisons.policy import Policy
from iselwatch_services.corpora.archives import is_archive, is_module_name, read_archive
from iselwatch_services.corpora.content import clean
from iselwatch_services.errors import InputError
from iselwatch_services.settings import Settings
from iselwatch_services.text import describe_problem

FILE_NAME = "iselwatch.toml"

# In the file's own terms, where pydantic would speak of patterns and lists.
_WANTED: dict[tuple[str, int | str], str] = {
    ("string_pattern_mismatch", "signature"): "16 hexadecimal digits",
    ("string_type", "signature"): "16 hexadecimal digits in quotes",
    ("string_pattern_mismatch", "link"): "an address that starts with http:// or https://",
    ("list_type", "known_failure"): "written as [[known_failure]], once for each entry",
    ("model_type", "limits"): "written as [limits]",
}


def find_policy(paths: Sequence[str], settings: Settings) -> Policy:
    """The policy that is kept in one of a corpus's folders or archives, or else the empty one."""
    found: dict[Path, bytes] = {}
    for path in (Path(os.path.abspath(path)) for path in paths):
        if path.is_dir():
            found |= {file: _read(file) for file in path.iterdir() if file.name.lower() == FILE_NAME}
        elif is_archive(path):
            found |= _policies_in(path, settings)
    if len(found) > 1:
        raise InputError(f"several folders have a {FILE_NAME}; choose one with --policy")
    return _parse(*found.popitem()) if found else Policy()


def load_policy(path: str | os.PathLike[str]) -> Policy:
    return _parse(Path(path), _read(Path(path)))


def _policies_in(archive: Path, settings: Settings) -> dict[Path, bytes]:
    """Those in a folder that holds all the modules, since people pack a folder or what is in it."""
    modules = []

    def is_policy(name: str) -> bool:
        if is_module_name(name):
            modules.append(archive / name)
        return posixpath.basename(name).lower() == FILE_NAME

    with archive.open("rb") as file:
        found = {
            archive / name: content for name, content in read_archive(file, str(archive), settings, is_policy)
        }
    return {
        path: content
        for path, content in found.items()
        if all(module.is_relative_to(path.parent) for module in modules)
    }


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _parse(path: Path, content: bytes) -> Policy:
    text = ""
    try:
        text = clean(content).decode()
        return Policy.model_validate(tomllib.loads(text))
    except ValidationError as error:
        problems = error.errors()
        # A misspelt key also makes the right one go missing, and the misspelling is the cause.
        cause = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
        if wanted := _WANTED.get((cause["type"], cause["loc"][-1])):
            cause["msg"] = f"should be {wanted}"
        elif cause["type"] == "float_type":
            cause["msg"] = "should be a number, without quotes or %"
        raise InputError(f"{path}: {describe_problem(cause)}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        # Escaped, the line shows what an editor hides: a no-break space, or curly quotes.
        place = re.search(r"at line (\d+), column \d+\)$", str(error))
        lines = text.split("\n")
        shown = f": {lines[int(place[1]) - 1][:200]!a}" if place else ""
        raise InputError(f"{path}: {error}{shown}") from None
