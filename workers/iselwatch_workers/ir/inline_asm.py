"""Emptying a module's assembly, which is parsed only when object code is made.

Directives such as .incbin and .include read files, and macros can spell them in endless ways. So none
of the user's assembly ever reaches an assembler.
"""

import re

# As LLVM's lexer sees it: `i32asm` and `%0asm` are two tokens each, `%xasm` and `asm.done:` are one.
_TOKEN = re.compile(
    r'(?P<string>"[^"]*")|;[^\n\r]*|/\*(?s:.*?)(?:\*/|\Z)|[@%!#^]\d+|[@%$!][-A-Za-z$._][-\w$.]*'
    r"|asm[-\w$.]*+:|(?P<keyword>asm[-\w$.]*+)",
    re.ASCII,
)


def without_assembly(text: str) -> str:
    """Replace the string that follows each `asm` keyword, of `module asm` too."""
    pending = False

    def replace(token: re.Match[str]) -> str:
        nonlocal pending
        if token["string"] and pending:
            pending = False
            return '""'
        pending = pending or bool(token["keyword"])
        return token[0]

    return _TOKEN.sub(replace, text)
