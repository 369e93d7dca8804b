"""Globs over the names of C++ functions, in which a star is often a pointer."""

import re

_POINTERS = re.compile(r"(?<=[\w>])\*+(?=[,)>&]| const)|(?<=\()\*(?=\)\()|(?<=operator)\*(?==?(?:\(|$))")


def with_plain_pointers(typed: str) -> str:
    """As a glob in which the stars of `f(char*)` and `operator*` stand for themselves."""
    return _POINTERS.sub(lambda stars: "[*]" * len(stars[0]), typed)
