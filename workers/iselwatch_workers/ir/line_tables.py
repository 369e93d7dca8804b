"""Where a module's debug information says that its functions are defined."""

import re

from iselwatch_services.text import decode

_NODE = re.compile(
    r'^[ \t]*(!\d+)\s*=\s*(?:distinct\s+)?!DI(?:Subprogram|File)\(((?:"[^"]*"|[^"\n])*)', re.MULTILINE
)
_FIELD = re.compile(r'\b(\w++):\s*("[^"]*"|[^,()\s]+)')
_ATTACHMENT = re.compile(r"!dbg\s+(!\d+)")


class LineTables:
    def __init__(self, text: str) -> None:
        """`text` has a character for each byte."""
        self._nodes = dict(_NODE.findall(text)) if "!DISubprogram(" in text else {}

    def source_of(self, header: str) -> str | None:
        """FILE:LINE, given all of a definition before its body."""
        attached = _ATTACHMENT.findall(header) if self._nodes else []
        subprogram = self._fields(attached[-1] if attached else "")
        file = self._fields(subprogram.get("file", "")).get("filename", "")[1:-1]
        if not file or not subprogram.get("line", "0").strip("0"):  # the compiler made the function up
            return None
        spelt = re.sub(r"\\(\\|[0-9A-Fa-f]{2})", _unescaped, file)
        return f"{decode(spelt.encode('latin-1')).removeprefix('./')}:{subprogram['line'][:10]}"

    def _fields(self, node: str) -> dict[str, str]:
        return dict(_FIELD.findall(self._nodes.get(node, "")))


def _unescaped(escape: re.Match[str]) -> str:
    return "\\" if escape[1] == "\\" else chr(int(escape[1], 16))
