"""Excusing a signature for some functions only."""

from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import BaseModel, StringConstraints

from iselwatch_services.globs import with_plain_pointers

_SOME_TEXT = r"^[^\x00]*$"
Glob = Annotated[str, StringConstraints(min_length=1, max_length=2000, pattern=_SOME_TEXT)]
Reason = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000, pattern=_SOME_TEXT)
]
Link = Annotated[str, StringConstraints(max_length=2000, pattern=r"^https?://[^\s\x00]+$")]


class Narrowed(BaseModel):
    function: Glob | None = None
    module: Glob | None = None
    target: Glob | None = None

    @property
    def globs(self) -> dict[str, str]:
        return {name: glob for name in Narrowed.model_fields if (glob := getattr(self, name))}

    @property
    def scope(self) -> str:
        return ", ".join(f"{name} {glob}" for name, glob in self.globs.items())

    def covers(self, module: str, function: str | None, target: str, demangled: str | None = None) -> bool:
        def fits(name: str, glob: str | None) -> bool:
            return glob in (None, name) or fnmatchcase(name, glob or "")

        # Also as a report prints a symbol, and as one types a C++ function: without its parameters.
        names, bare = (function or "", demangled or "", f"@{function}"), demangled or ""
        glob = self.function and with_plain_pointers(self.function)
        is_named = any(fits(name, glob) for name in names if name or not function) or any(
            fits(bare[:index], glob) for index, letter in enumerate(bare) if letter == "(" and index
        )
        is_named |= self.function == bare
        is_there = fits(module, self.module) or fits(f"./{module}", self.module)
        return is_named and is_there and fits(target.lower(), self.target and self.target.lower())
