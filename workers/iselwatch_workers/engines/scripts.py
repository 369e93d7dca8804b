"""What a script around an engine takes from its environment."""

import os
import re
from collections.abc import Sequence

from iselwatch_workers.sandbox.process import INHERITED

_READ = re.compile(r"""(?:\$\{?|environ(?:\.get\(|\[)["']|getenv\(["'])([A-Za-z_]\w*)""")
_NOT_A_CHOICE = re.compile(r"_|BASH\w*|(?:OLD)?PWD|SHLVL|SHELL|TMPDIR|USER|LOGNAME|HOSTNAME|TERM|LANG|LC_\w+")
_LONGEST = 1 << 20


def dropped_variable(path: str, arguments: Sequence[str]) -> str | None:
    """One that is set and that the script reads: without it, the script would run something else."""
    with open(path, encoding="latin-1") as file:
        text = file.read(_LONGEST) if file.read(2) == "#!" else ""
    text = re.sub(r"(?m)^\s*#.*", "", text)
    for name in _READ.findall(text):
        is_given = name in INHERITED or any(word.startswith(f"{name}=") for word in arguments)
        is_its_own = re.search(rf"\b{name}=(?!.*\b{name}\b)", text)
        if name in os.environ and not (is_given or is_its_own or _NOT_A_CHOICE.fullmatch(name)):
            return str(name)
    return None
