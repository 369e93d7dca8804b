"""Intrinsics that are a few fixed instructions, as inline assembly: its template and its constraints."""

# LLVM and MIPS differ in the numbers of the first two modes.
_OTHER_NUMBER = "sltiu $1, {0}, 2; xor $0, {0}, $1"

INTRINSICS = {
    "readcyclecounter": ("rdhwr $0, $$2", "=r"),
    "readsteadycounter": ("", "=r,0"),
    "get.rounding": (f"cfc1 $0, $$31; andi $0, $0, 3; {_OTHER_NUMBER.format('$0')}", "=r,=r"),
    "set.rounding": (
        f"{_OTHER_NUMBER.format('$2')}; cfc1 $1, $$31; ins $1, $0, 0, 2; ctc1 $1, $$31",
        "=&r,=&r,r",
    ),
}
