"""Names of globals in IR text. The text is held as Latin-1, so that every byte survives."""

import re

from iselwatch_services.text import decode

NAME = r'(?:[-\w.$]+|"[^"]*")'
STRING_OR_COMMENT = r'"[^"]*+"|;[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)'  # or each unclosed /* would rescan the rest
_UNNAMED = "__iselwatch_unnamed_"
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")
_OVERLOAD = re.compile(r"(?:(?:nx)?v\d+)?(?:[ifp]|bf|ppcf)\d+\w*|sl_\w+|isVoid")
_AWKWARD = re.compile(rf'(@\d+\b|[@$]"[^"]*")|{STRING_OR_COMMENT}')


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

    def rename(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        sigil, name = match[1][0], match[1][1:]
        if name.isdigit():
            return f"@{_UNNAMED}{name}"
        raw = unquote(name)
        intact = decode(raw).encode() == raw and not re.search(rb"[\r\n]", raw)
        return match[0] if intact else f"{sigil}__iselwatch_named_{raw.hex()}"

    return _AWKWARD.sub(rename, text) if re.search(r'@[\d"]', text) else text


def restore_numbers(text: str) -> str:
    return text.replace(_UNNAMED, "")
