"""The names of C++ and Rust functions as their source spells them."""

import re

MANGLED = re.compile(r"(?:\x01|\\01)?(_{1,4}Z|__?R[A-Z0-9]|\?)")
_LONGEST = 2000
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}(?= \(|$)")
_RUST_SIGNS = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}


def demangle(symbol: str) -> str | None:
    """It runs native code, so only a sandbox may call it."""
    import pycxxfilt

    found = MANGLED.match(symbol)
    try:
        name = found and pycxxfilt.demangle(re.sub(r"^__(?=[ZR])", "_", symbol[found.start(1) :]))
    except ValueError:
        return None
    if name and _RUST_HASH.search(name):
        name = _from_legacy_rust(_RUST_HASH.sub("", name))
    return f"{name[:_LONGEST]}..." if name and len(name) > _LONGEST else name or None


def _from_legacy_rust(name: str) -> str:
    """Rust's older scheme is C++'s, with escapes for all other signs."""

    def sign(escape: re.Match[str]) -> str:
        return _RUST_SIGNS.get(escape[1]) or (chr(int(escape[2], 16)) if escape[2] else escape[0])

    name = re.sub(r"(^|::)_(?=\$)", r"\1", name).replace("..", "::")
    return re.sub(r"\$([A-Z]{1,2}|u([2-9a-f][0-9a-f]|[1-9a-f][0-9a-f]{2}|[1-9a-c][0-9a-f]{3}))\$", sign, name)
