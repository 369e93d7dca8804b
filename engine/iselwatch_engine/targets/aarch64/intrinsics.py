"""Intrinsics that are a few fixed instructions, as inline assembly: its template and its constraints."""

_CRC = {f"crc32{kind}{size}": "x" if size == "x" else "w" for kind in ("", "c") for size in "bhwx"}

INTRINSICS = {
    **{f"aarch64.{name}": (f"{name} $0", "i,~{memory}") for name in ("hint", "isb", "dmb", "dsb")},
    **{
        f"aarch64.{name}": (f"{name} ${{0:w}}, ${{1:w}}, ${{2:{size}}}", "=r,r,r")
        for name, size in _CRC.items()
    },
    "aarch64.clrex": ("clrex", "~{memory}"),
    "aarch64.break": ("brk $0", "i"),
    "aarch64.get.fpcr": ("mrs $0, fpcr", "=r"),
    "aarch64.set.fpcr": ("msr fpcr, $0", "r"),
    **dict.fromkeys(("readcyclecounter", "readsteadycounter"), ("mrs $0, cntvct_el0", "=r")),
    # LLVM's number of a mode is one more than Arm's.
    "get.rounding": ("mrs ${0:x}, fpcr; add ${0:w}, ${0:w}, 1 << 22; ubfx ${0:w}, ${0:w}, 22, 2", "=r"),
    "set.rounding": ("mrs $0, fpcr; sub ${1:w}, ${2:w}, 1; bfi $0, $1, 22, 2; msr fpcr, $0", "=&r,=&r,r"),
}
