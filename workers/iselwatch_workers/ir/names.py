"""Names of globals: as IR text spells them, as users see them, and as an engine can give them back."""

import re

from iselwatch_services.text import decode
from iselwatch_workers.ir.lexer import rename

_UNNAMED = "__iselwatch_unnamed_"
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")
_OVERLOAD = re.compile(r"(?:(?:nx)?v\d+)?(?:[ifp]|bf|ppcf)\d+\w*|sl_\w+|isVoid")


def unquote(name: str) -> bytes:
    raw = name.encode("latin-1")
    if not name.startswith('"'):
        return raw
    return _ESCAPE.sub(lambda match: match[1] if match[1] == b"\\" else bytes([int(match[1], 16)]), raw[1:-1])


def display_name(name: str) -> str:
    return decode(unquote(name))


def without_overloads(intrinsic: str) -> str:
    parts = intrinsic.split(".")
    while len(parts) > 2 and _OVERLOAD.fullmatch(parts[-1]):
        parts.pop()
    return ".".join(parts)


def is_traceable(display: str) -> bool:
    """Whether a name surely comes back unchanged in MIR and on stderr."""
    return not display.isdigit() and not re.search(r"[\\\r\n]", display)


def name_all_globals(text: str) -> str:
    """Give a plain name to each global that is numbered, or whose name would not survive being printed.

    An engine reports an unnamed function as '', and numbered globals cannot be left out of a module.
    """

    def plain(identifier: str) -> str:
        sigil, name = identifier[0], identifier[1:]
        if name.isdigit() and sigil == "@":
            return f"@{_UNNAMED}{name}"
        raw = unquote(name)
        intact = name[0] != '"' or (decode(raw).encode() == raw and not re.search(rb"[\r\n]", raw))
        return identifier if intact else f"{sigil}__iselwatch_named_{raw.hex()}"

    return rename(text, "@$", plain) if re.search(r'@[\d"]', text) else text


def restore_numbers(text: str) -> str:
    return text.replace(_UNNAMED, "")
