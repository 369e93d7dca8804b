"""Reading an object's functions, as a program that a sandbox forks: the disassembler is native code.

It takes a triple and a file: a line of JSON with the names of the IR, and then the object.
"""

import json
import struct
from pathlib import Path

from elftools.common.exceptions import ELFError

from iselwatch_workers.ir.objects.code import read_functions
from iselwatch_workers.ir.objects.coff import MACHINES, read_coff
from iselwatch_workers.ir.objects.disassembly import disassemble
from iselwatch_workers.ir.objects.elf import read_elf
from iselwatch_workers.ir.objects.macho import read_macho
from iselwatch_workers.ir.objects.model import Code, DamagedObjectError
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


def read_object(content: bytes, names: set[str], triple: str) -> dict[str, Code]:
    """Nothing for a format that we do not know."""
    read = next((read for magic, read in _FORMATS.items() if content.startswith(magic)), None)
    try:
        return read_functions(read(content), Symbols(names=names), triple) if read else {}
    except (ELFError, struct.error, LookupError, ValueError, OverflowError, OSError) as error:
        raise DamagedObjectError(f"it is damaged ({error})") from error


def main(argv: list[str]) -> int:
    names, _, content = Path(argv[1]).read_bytes().partition(b"\n")
    print(json.dumps(read_object(content, set(json.loads(names)), argv[0])))
    return 0
