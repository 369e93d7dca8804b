"""The tokens of LLVM IR, in any release's syntax and any layout. Every scan is linear in the text.

The text is held as Latin-1, so that every byte survives.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

NAME = r'(?:[-\w.$]++|"[^"]*+")'
STRING = r'"[^"]*+"'
COMMENT = r";[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"  # or each unclosed /* would rescan the rest
OPENING, CLOSING = "([{<", ")]}>"

_TOKEN = re.compile(rf"{COMMENT}|([@%$!#^]?{NAME}|\S)", re.ASCII)
_COMMENT = re.compile(rf"({STRING})|{COMMENT}")
_TO_BRACE = re.compile(rf'(?>[^{{}}";/]++|{STRING}|{COMMENT}|["/])*+')
_SIMPLE_TYPE = re.compile(
    r"[ib]\d+|half|bfloat|float|double|fp128|ppc_fp128|x86_(?:fp80|mmx|amx)|ptr|void|label|token|metadata"
)


def tokens(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Identifiers with their sigils, words, numbers, strings and single marks. Comments are left out."""
    return (token for token in _TOKEN.finditer(text, start) if token[1])


def items(text: str, start: int = 0) -> Iterator[tuple[int, int]]:
    """The spans of tokens, where all between two brackets is one. A stray closing bracket ends them."""
    depth = opened = 0
    for token in tokens(text, start):
        opened = opened if depth else token.start()
        depth += (token[0] in OPENING) - (token[0] in CLOSING)
        if depth < 0:
            return
        if not depth:
            yield opened, token.end()


def identifiers(text: str, sigils: str) -> list[str]:
    """Those with one of these sigils, in order, outside strings and comments."""
    return list(filter(None, _identifier(sigils).findall(text)))


def first_identifier(text: str, sigils: str) -> re.Match[str] | None:
    return next((found for found in _identifier(sigils).finditer(text) if found[1]), None)


def rename(text: str, sigils: str, new: Callable[[str], str]) -> str:
    """Replace each identifier with one of these sigils."""
    return _identifier(sigils).sub(lambda found: new(found[1]) if found[1] else found[0], text)


def strip_comments(text: str) -> str:
    return _COMMENT.sub(r"\1", text) if ";" in text or "/*" in text else text


def is_simple_type(word: str) -> bool:
    return _SIMPLE_TYPE.fullmatch(word) is not None


def skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def after_braces(text: str, position: int) -> int:
    """Past the `}` that closes the `{` here. Much faster than going through a body's tokens."""
    depth = 0
    while position < len(text):
        depth += 1 if text[position] == "{" else -1
        if not depth:
            return position + 1
        position = skip(_TO_BRACE, text, position + 1)
    return position


@cache
def _identifier(sigils: str) -> re.Pattern[str]:
    return re.compile(rf"([{re.escape(sigils)}]{NAME})|{STRING}|{COMMENT}", re.ASCII)
