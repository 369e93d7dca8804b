"""Intrinsics that are a few fixed instructions, as inline assembly: its template and its constraints."""

# Four bits for each mode. The same table turns LLVM's number into RISC-V's, and back.
_OTHER_NUMBER = "slli $1, {0}, 2; li $0, 0x42301; srl $0, $0, $1; andi $0, $0, 7"

INTRINSICS = {
    "riscv.pause": (".insn i 0x0f, 0, x0, x0, 0x10", "~{memory}"),
    "readcyclecounter": ("rdcycle $0", "=r"),
    "readsteadycounter": ("rdtime $0", "=r"),
    "get.rounding": (f"frrm $1; {_OTHER_NUMBER.format('$1')}", "=r,=r"),
    "set.rounding": (f"{_OTHER_NUMBER.format('$2')}; fsrm $0", "=&r,=&r,r"),
}
