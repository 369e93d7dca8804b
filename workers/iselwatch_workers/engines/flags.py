"""Reading an llc command line."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_SETTINGS = ("-O", "-mtriple", "-march", "-mcpu", "-mattr", "-target-abi", "-relocation-model")
_DEEPEST_RESPONSE_FILE = 20


def split_settings(words: Iterable[str]) -> tuple[list[str], list[str]]:
    """The level and the target's flags, each as one word in one spelling; and the other words."""
    settings, others, remaining = [], [], iter(words)
    for word in remaining:
        name, has_value, value = re.sub(r"^--?O(?=\d$)", "-O=", re.sub(r"^--", "-", word)).partition("=")
        if name in _SETTINGS:
            value = value if has_value else next(remaining, "")
            settings.append(f"-O{value}" if name == "-O" else f"{name}={value}")
        else:
            others.append(word)
    return settings, others


def is_level(setting: str) -> bool:
    return setting.startswith("-O")


def without(words: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Each of `taken` removes one equal word."""
    left = list(words)
    for word in taken:
        with suppress(ValueError):
            left.remove(word)
    return left


def find_override(own: Sequence[str], given: Sequence[str]) -> tuple[str, str] | None:
    """One of an engine's own settings, and the later one among all that it was given that undoes it."""
    final = _last_words(given)
    undone = (
        (word, final[key][1]) for key, (value, word) in _last_words(own).items() if final[key][0] != value
    )
    return next(undone, None)


def _last_words(settings: Iterable[str]) -> dict[str, tuple[str, str]]:
    found = {}
    for word in settings:
        name, _, value = ("-O", "", word) if is_level(word) else word.partition("=")
        for part in value.split(",") if name == "-mattr" else ():
            found[part.lstrip("+-")] = part.lstrip("+"), word
        if name != "-mattr":
            found[name] = value, word
    return found


def expand(words: Iterable[str], cwd: str, depth: int = _DEEPEST_RESPONSE_FILE) -> Iterator[str]:
    """Each response file is followed by its words."""
    for word in words:
        yield word
        if word.startswith("@") and depth and (file := Path(cwd, word[1:])).is_file():
            with suppress(OSError, ValueError):
                content = file.read_bytes()
                text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
                yield from expand(shlex.split(text), cwd, depth - 1)


def named_path(word: str, cwd: str) -> str | None:
    """The file or folder that a word such as `@FILE`, `-load=FILE` or `FILE` names."""
    name = word[1:] if word.startswith("@") else word.partition("=")[2] if word.startswith("-") else word
    # A bare value such as `small` is a file's name only by chance.
    is_path = word.startswith("@") or re.search(r"[/.]", name)
    return path if is_path and os.path.exists(path := os.path.join(cwd, name)) else None
