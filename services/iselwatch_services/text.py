"""Text that both databases can store and every terminal can show."""

import re
from collections.abc import Mapping
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def decode(data: bytes) -> str:
    """Decode an engine's or a file system's bytes. PostgreSQL refuses NUL and lone surrogates."""
    return data.decode("utf-8", "backslashreplace").replace("\0", "\\x00")


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot steer the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\x0a").replace("\t", "\\x09")


def describe_problem(problem: Mapping[str, Any]) -> str:
    """One of pydantic's validation errors, as a line."""
    place = ".".join(str(part) for part in problem["loc"] if part != "body")
    reason = str(problem["msg"]).removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        reason = "unknown key"
    return f"{place}: {reason}" if place else reason


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
