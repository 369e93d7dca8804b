"""A module as one engine gets it for one target."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

from iselwatch_services.corpora.content import is_bitcode
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import INPUT_NAME, Failure, Signature
from iselwatch_workers.engines.driver import Driver, RefusedError
from iselwatch_workers.ir.bitcode import Bitcode, DamagedBitcodeError
from iselwatch_workers.ir.names import is_traceable, name_all_globals
from iselwatch_workers.ir.retarget import retarget_bitcode, retarget_text, triple_of
from iselwatch_workers.ir.slices import TextModule
from iselwatch_workers.ir.symbols import Symbols

_NOT_IR = {
    rb"\s*\Z": "the file is empty",
    rb"\xff\xfe|\xfe\xff|(?:[\t-~]\0){4}|(?:\0[\t-~]){4}": "the file is UTF-16; save it as UTF-8",
    rb"version https://git-lfs\.": "the file is a Git LFS pointer; fetch its content with git lfs pull",
    rb"\x7fELF|\xcf\xfa\xed\xfe|\0asm": "the file is object code; compile with -emit-llvm",
    rb"\x1f\x8b|PK\x03\x04|\xfd7zXZ|\x28\xb5\x2f\xfd|!<arch>": "the file is an archive; unpack it",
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

    def with_symbols(self, whole: bytes) -> bytes:
        """As text, if it is bitcode with a private function: that must be made internal to get a symbol."""
        with suppress(DamagedBitcodeError):
            if is_bitcode(whole) and self.symbols.bitcode.has_private_function:
                return self._text.encode("latin-1")
        return whole

    @cached_property
    def symbols(self) -> Symbols:
        return Symbols(self._content)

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
            if not self.not_ir:
                self.driver.check(self.whole(()))
        except RefusedError as error:
            return error.failure
        return self.not_ir

    @cached_property
    def not_ir(self) -> Failure | None:
        """An engine would pass an empty file, and take the others for a typo."""
        cause = next((cause for start, cause in _NOT_IR.items() if re.match(start, self._content)), None)
        if cause is None:
            return None
        signature = Signature(Outcome.PARSE_ERROR, self.driver.target.architecture, "", cause)
        return Failure(signature, f"{INPUT_NAME}: error: {cause}")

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
