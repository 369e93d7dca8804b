"""Reading an object's functions, as a program that a sandbox forks: the disassembler is native code.

It takes a triple and a file: a line of JSON with the names of the IR, and then the object.
"""

import json
from pathlib import Path

from iselwatch_workers.ir.objects.code import read_functions
from iselwatch_workers.ir.objects.coff import MACHINES, read_coff
from iselwatch_workers.ir.objects.disassembly import disassemble
from iselwatch_workers.ir.objects.elf import read_elf
from iselwatch_workers.ir.objects.macho import read_macho
from iselwatch_workers.ir.objects.wasm import read_wasm
from iselwatch_workers.ir.symbols import Symbols

_FORMATS = {
    b"\x7fELF": read_elf,
    b"\0asm": read_wasm,
    b"\xce\xfa\xed\xfe": read_macho,
    b"\xcf\xfa\xed\xfe": read_macho,
    **{machine.to_bytes(2, "little"): read_coff for machine in MACHINES},
}


def warm() -> None:
    list(disassemble(b"\x90", 0, "x86_64", is_variant=False))


def main(argv: list[str]) -> int:
    """It prints each function's `Code`; none for a format that it does not know."""
    names, _, code = Path(argv[1]).read_bytes().partition(b"\n")
    read = next((read for magic, read in _FORMATS.items() if code.startswith(magic)), None)
    print(
        json.dumps(read_functions(read(code), Symbols(names=set(json.loads(names))), argv[0]) if read else {})
    )
    return 0
