"""Machine code as instructions, and where each one jumps or points."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import capstone as cs

from iselwatch_services.back_ends import back_end_of
from iselwatch_services.triples import architecture_of
from iselwatch_workers.ir.objects.model import signed

_ADDRESS = re.compile(r"(?:^|(?<=, ))#?(-?0x[0-9a-f]+|-?\d+)$")
_FROM_RIP = re.compile(r"(?<=\[)rip(?: ([-+]) (\w+))?")
_cs = cache(cs.Cs)


class Instruction(NamedTuple):
    offset: int
    size: int
    text: str  # `{}` stands for the target
    target: int | None = None


class _Set(NamedTuple):
    architecture: int | None
    unit: int  # bytes to skip where the library knows no instruction
    jumps: str = r"(?!)"  # the mnemonics whose last operand is an address


_SETS = {
    "X86": _Set(cs.CS_ARCH_X86, 1, r"(?:bnd )?(?:j|call|loop|xbegin)"),
    "AArch64": _Set(cs.CS_ARCH_ARM64, 4, r"bl?$|b\.|[ct]bn?z|adr$"),
    "ARM": _Set(cs.CS_ARCH_ARM, 4, r"b(?!fc|fi|ic|kpt)|cbn?z"),
    "RISCV": _Set(cs.CS_ARCH_RISCV, 2, r"(?:c\.)?(?:j$|jal$|b(?:eq|ne|lt|le|ge|gt))"),
    "Mips": _Set(cs.CS_ARCH_MIPS, 4, r"b(?!reak|itswap|\w+\.[bhwdv]$)|bn?z\."),
    "PowerPC": _Set(cs.CS_ARCH_PPC, 4, r"b(?!\w*(?:lr|ctr)l?[-+]?$)"),
    "SystemZ": _Set(cs.CS_ARCH_SYSZ, 2, r"j|br(?:as|c|x)|c\w*[ri]j|\w+rl$(?<!srl)"),
    "Sparc": _Set(cs.CS_ARCH_SPARC, 4, r"f?b|call"),
    "BPF": _Set(None, 8),
}


def disassemble(code: bytes, start: int, triple: str, *, is_variant: bool) -> Iterator[Instruction]:
    """The variant is Thumb, or release 6 of MIPS. What the library cannot read is given in hexadecimal."""
    name = back_end_of(triple).name
    reader, unit, is_jump = _reader(name, architecture_of(triple), is_variant)
    is_r6 = is_variant and name == "Mips"
    at, end = start, start + len(code)
    while at < end:
        piece = code[at - start : at - start + 4096]
        before = at
        for at, size, mnemonic, operands in reader.disasm_lite(piece, before) if reader else ():
            if is_r6 and mnemonic.startswith(("bbit", "addi", "daddi")) and "iu" not in mnemonic:
                yield _of_mips_r6(code[at - start : at - start + 4], at, triple)
            elif is_jump(mnemonic) and (found := _ADDRESS.search(operands)):
                target = signed(int(found[1], 0) & 0xFFFF_FFFF, 32) + (at if name == "RISCV" else 0)
                yield Instruction(at, size, f"{mnemonic} {operands[: found.start()]}{{}}", target)
            elif "[rip" in operands and (found := _FROM_RIP.search(operands)):
                text = f"{mnemonic} {_FROM_RIP.sub('{}', operands)}"
                yield Instruction(at, size, text, at + size + int("".join(found.groups("")) or "0", 0))
            else:
                yield Instruction(at, size, f"{mnemonic} {operands}" if operands else mnemonic)
            at += size
        if at == before:
            is_long = (
                piece[0] & 3 == 3
                if name == "RISCV"
                else name == "ARM" and is_variant and piece[1:2] >= b"\xe8"
            )
            unknown = piece[: 4 if is_long else unit]
            yield _of_mips_r6(unknown, at, triple) if is_r6 else _undecoded(name, unknown, at)
            at += len(unknown)


def paired_addresses(instructions: list[Instruction], code: bytes) -> list[Instruction]:
    """RISC-V spells a far address in two instructions, which are here made one."""
    joined: list[Instruction] = []
    for each in instructions:
        if (
            joined
            and (first := joined[-1]).text.startswith("auipc")
            and first.target is None
            and each.size == 4
        ):
            high, low = (int.from_bytes(code[at : at + 4], "little") for at in (first.offset, each.offset))
            if (
                low & 0x707F in (0x67, 0x13) and low >> 15 & 31 == high >> 7 & 31
            ):  # jalr or addi, from its result
                verb = "lla" if low & 0x7F == 0x13 else "call" if low >> 7 & 31 else "tail"
                register = f"{each.text.split()[1]} " if verb == "lla" else ""
                target = first.offset + signed(high & 0xFFFF_F000, 32) + signed(low >> 20, 12)
                joined[-1] = Instruction(first.offset, 8, f"{verb} {register}{{}}", target)
                continue
        joined.append(each)
    return joined


def _of_mips_r6(code: bytes, at: int, triple: str) -> Instruction:
    """The library knows release 6 only in 32 bits, where it gives a compact branch's distance."""
    order = cs.CS_MODE_LITTLE_ENDIAN if architecture_of(triple).endswith("el") else cs.CS_MODE_BIG_ENDIAN
    for _, _, mnemonic, operands in _cs(cs.CS_ARCH_MIPS, cs.CS_MODE_MIPS32R6 | order).disasm_lite(code, 0):
        if re.fullmatch(r"b\w*c", mnemonic) and (found := _ADDRESS.search(operands)):
            distance = signed(int(found[1], 0) & 0xFFFF_FFFF, 32)
            return Instruction(at, 4, f"{mnemonic} {operands[: found.start()]}{{}}", at + 4 + distance)
        return Instruction(at, 4, f"{mnemonic} {operands}")
    return _undecoded("Mips", code, at)


def _undecoded(back_end: str, code: bytes, at: int) -> Instruction:
    word = int.from_bytes(code, "little")
    if back_end == "LoongArch" and word >> 27 == 0b01010:
        distance = signed((word & 0x3FF) << 16 | word >> 10 & 0xFFFF, 26)
        return Instruction(at, 4, "bl {}" if word >> 26 & 1 else "b {}", at + 4 * distance)
    if back_end == "BPF" and code[:2] == b"\x85\x10":
        return Instruction(at, 8, "call {}", at + 8 + 8 * signed(word >> 32, 32))
    return Instruction(at, len(code), f".byte {code.hex(' ')}")


@cache
def _reader(back_end: str, architecture: str, is_variant: bool) -> tuple[Any, int, Any]:
    known = _SETS.get(back_end, _Set(None, 4))
    is_wide = "64" in architecture or architecture == "sparcv9"
    is_little = architecture.endswith(("el", "le"))
    order = cs.CS_MODE_LITTLE_ENDIAN if is_little else cs.CS_MODE_BIG_ENDIAN
    mode = {
        "X86": cs.CS_MODE_64 if is_wide else cs.CS_MODE_32,
        "ARM": (cs.CS_MODE_THUMB if is_variant else cs.CS_MODE_ARM)
        | (cs.CS_MODE_BIG_ENDIAN if "eb" in architecture else 0),
        "RISCV": (cs.CS_MODE_RISCV64 if is_wide else cs.CS_MODE_RISCV32) | cs.CS_MODE_RISCVC,
        "Mips": (cs.CS_MODE_MIPS64 if is_wide else cs.CS_MODE_MIPS32)
        | order
        | cs.CS_MODE_MIPS32R6 * is_variant,
        "PowerPC": (cs.CS_MODE_64 if is_wide else cs.CS_MODE_32) | order,
        "SystemZ": cs.CS_MODE_BIG_ENDIAN,
        "Sparc": cs.CS_MODE_BIG_ENDIAN | (cs.CS_MODE_V9 if is_wide else 0),
    }.get(back_end, 0)
    reader = None if known.architecture is None else _cs(known.architecture, mode)
    return reader, 2 if is_variant and back_end == "ARM" else known.unit, cache(re.compile(known.jumps).match)
