"""The `reader` of Mach-O and COFF. It stands apart because LIEF is slow to load."""

import lief

from iselwatch_workers.ir.objects import reader
from iselwatch_workers.ir.objects.coff import read_coff
from iselwatch_workers.ir.objects.macho import read_macho


def warm() -> None:
    lief.logging.disable()
    reader.warm()


def main(argv: list[str]) -> int:
    return reader.describe(
        argv, lambda code: read_macho(code) if code[1:4] == b"\xfa\xed\xfe" else read_coff(code)
    )
