"""Each function's code in assembly text, for targets whose objects we cannot read or that have none."""

import hashlib
import re
from typing import NamedTuple

from iselwatch_services.text import decode
from iselwatch_workers.ir.objects.model import Code
from iselwatch_workers.ir.symbols import Symbols

_BEGIN, _END = "-- Begin function ", "-- End function"
_COMMENT = re.compile(r"(?://|[#;](?=[ -]|$)).*", re.MULTILINE)
# They hold the function's place in the module, or count through it.
_NUMBERED = re.compile(r"(BB|CPI|JTI|func_begin|func_end|__local_depot|prototype_|tmp|L\.\.C)\d+")
# A label and its data, or a variable of PTX.
_VARIABLE = re.compile(
    r"^(?:([\w$.]++):.*+(?>\n\s++\.(?:v?byte|short|long|quad|ascii?z?|string|tc)\b.*+)++"
    r"|(?:\.\w++ ){0,4}\.(?:const|global) [^=\n]*? ([\w$.]++)(?:\[\d*\])? = .*)",
    re.MULTILINE,
)
_WORD = re.compile(r"[\w$.]+")


class Printed(NamedTuple):
    before: str  # what stands between it and the function before
    symbol: str
    body: str


def split_functions(text: str) -> tuple[list[Printed], str]:
    """And what follows the last."""
    *pieces, rest = text.split(_END)
    parts = (piece.partition(_BEGIN) for piece in pieces)
    return [Printed(before, *after.partition("\n")[::2]) for before, begins, after in parts if begins], rest


def read_assembly(output: bytes, symbols: Symbols) -> dict[str, Code]:
    functions, rest = split_functions(decode(output))
    outside = "".join([*(each.before for each in functions), rest])
    variables = {found[1] or found[2]: found[0] for found in _VARIABLE.finditer(outside)}

    def used_by(code: str) -> str:
        return "\n".join(variables[word] for word in dict.fromkeys(_WORD.findall(code)) if word in variables)

    found = {}
    for _, name, body in functions:
        whole = _NUMBERED.sub(r"\1", _COMMENT.sub("", f"{body}\n{used_by(used_by(body))}"))
        lines = (" ".join(line.split()) for line in whole.split("\n"))
        kept = (line for line in lines if line and not line.startswith((".loc ", ".file ")))
        listing = "\n".join(line if line.endswith(":") else f"  {line}" for line in kept)
        digest = hashlib.sha256(listing.encode()).hexdigest()[:32]
        found[f"\x01{name}" if f"\x01{name}" in symbols.names else symbols.original(name)] = Code(
            None, [], digest, listing
        )
    return found
