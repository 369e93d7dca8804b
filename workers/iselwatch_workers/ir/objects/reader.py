"""Reading an object's functions, as a program that a sandbox forks: the disassembler is native code.

It takes a triple and a file: a line of JSON with the names of the IR, and then the object.
"""

import json
from collections.abc import Callable
from pathlib import Path

from iselwatch_workers.ir.objects.code import read_functions
from iselwatch_workers.ir.objects.disassembly import disassemble
from iselwatch_workers.ir.objects.elf import read_elf
from iselwatch_workers.ir.objects.model import ObjectFile
from iselwatch_workers.ir.objects.wasm import read_wasm
from iselwatch_workers.ir.symbols import Symbols


def warm() -> None:
    list(disassemble(b"\x90", 0, "x86_64", is_variant=False))


def main(argv: list[str]) -> int:
    return describe(argv, lambda code: read_elf(code) if code.startswith(b"\x7fELF") else read_wasm(code))


def describe(argv: list[str], read: Callable[[bytes], ObjectFile]) -> int:
    names, _, code = Path(argv[1]).read_bytes().partition(b"\n")
    print(json.dumps(read_functions(read(code), Symbols(names=set(json.loads(names))), argv[0])))
    return 0
