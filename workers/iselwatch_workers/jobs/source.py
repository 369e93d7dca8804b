"""A module as one engine gets it for one target."""

import codecs
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from iselwatch_services.corpora.content import is_bitcode
from iselwatch_services.results.records import Failure
from iselwatch_workers.engines.driver import Driver, RefusedError
from iselwatch_workers.ir.bitcode import Bitcode, DamagedBitcodeError
from iselwatch_workers.ir.names import is_traceable, name_all_globals
from iselwatch_workers.ir.retarget import retarget_bitcode, retarget_text, triple_of
from iselwatch_workers.ir.slices import TextModule

_NOT_IR: dict[tuple[bytes, ...], str] = {
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "the file is UTF-16; save it as UTF-8",
    (b"version https://git-lfs.",): "the file is a Git LFS pointer; fetch its content with git lfs pull",
    (b"\x7fELF", b"\xcf\xfa\xed\xfe"): "the file is object code; compile with -emit-llvm",
}


class Source:
    """Bitcode becomes text only when it has to be cut, and then by the engine's own LLVM."""

    def __init__(self, content: bytes, driver: Driver) -> None:
        self._content = content
        self.driver = driver

    def whole(self, names: Collection[str]) -> bytes:
        """The whole module, given the names of its functions."""
        if self._bitcode is not None and all(map(is_traceable, names)):
            return self._bitcode
        return self._text.encode("latin-1")

    def symbol(self, ordinal: int, name: str) -> str:
        """What the engine will call a function."""
        return (
            name
            if is_traceable(name) or ordinal >= len(self.module.functions)
            else self.module.functions[ordinal]
        )

    @cached_property
    def module(self) -> TextModule:
        return TextModule(self._text)

    @cached_property
    def refusal(self) -> Failure | None:
        """Why the engine will not read the module, if so. A slice alone might hide the reason."""
        try:
            self.driver.check(self.whole(()))
        except RefusedError as error:
            return error.failure
        return None

    def explain(self, refusal: Failure) -> Failure:
        for starts, cause in _NOT_IR.items():
            if self._content.startswith(starts):
                return replace(refusal, message=f"{refusal.message} ({cause})")
        return refusal

    @cached_property
    def _bitcode(self) -> bytes | None:
        try:
            return retarget_bitcode(self._content, self.driver.target) if is_bitcode(self._content) else None
        except DamagedBitcodeError:
            return self._content  # the engine will say what is wrong with it

    @cached_property
    def _text(self) -> str:
        if is_bitcode(self._content):
            text = self.driver.print_ir(self._content).decode("latin-1")
            try:
                origin = Bitcode(self._content).triple  # printing may have replaced it
            except DamagedBitcodeError:
                origin = ""
        else:
            text = self._content.decode("latin-1")
            origin = triple_of(text)
        return name_all_globals(retarget_text(text, origin, self.driver.target))
