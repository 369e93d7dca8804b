"""Fitting a module to a target. llc replaces the triple and the layout, but a function's attributes win."""

import re
from collections.abc import Set

from iselwatch_services.back_ends import back_end_of
from iselwatch_services.targets import Target
from iselwatch_services.triples import architecture_of
from iselwatch_workers.ir.bitcode import Bitcode

_CPU = ("target-cpu", "tune-cpu")
_FEATURES = ("target-features", "use-soft-float")
_TRIPLE = re.compile(r'^[^;"\n]*\btarget\s+triple\s*=\s*"([^"]*)"', re.MULTILINE)
_ABI_FLAG = re.compile(r'!"target-abi"(?=\s*,\s*!"([^"]*)")')


def triple_of(text: str) -> str:
    found = _TRIPLE.search(text) if "triple" in text else None
    return found[1] if found else ""


def retarget_text(text: str, origin: str, target: Target) -> str:
    """Keys are renamed and not deleted: an empty attribute group does not parse."""
    if target.expects:  # a RUN line gives llc the module as it is
        return text
    cpus = set(re.findall(r'"target-cpu"\s*=\s*"([^"]*)"', text))
    for key in _attributes_to_drop(origin, cpus, target):
        text = re.sub(rf'"{key}"(?=\s*=\s*")', f'"ignored-{key}"', text)
    moved = _is_foreign(origin, target) or _changes_width(origin, target)
    if _changes_riscv_width(origin, target):
        text = re.sub(r'("target-features"\s*=\s*"[^"]*?)\+(?:32|64)bit\b,?', r"\1", text)
    return _ABI_FLAG.sub(
        lambda flag: '!"ignored-target-abi"' if moved or target.abi not in ("", flag[1]) else flag[0], text
    )


def retarget_bitcode(content: bytes, target: Target) -> bytes | None:
    """None if more than attribute keys may have to change, which takes the module as text."""
    if target.expects:
        return content
    bitcode = Bitcode(content)
    if b"target-abi" in content or _changes_riscv_width(bitcode.triple, target):
        return None
    cpus = set() if _is_foreign(bitcode.triple, target) else bitcode.attribute_values("target-cpu")
    # The reader adds to llc's data layout what it deems missing for the triple that the module names.
    moved = architecture_of(bitcode.triple) != target.architecture
    return bitcode.without(_attributes_to_drop(bitcode.triple, cpus, target), triple=moved)


def _attributes_to_drop(origin: str, cpus: Set[str], target: Target) -> tuple[str, ...]:
    if _is_foreign(origin, target):
        return _CPU + _FEATURES
    overridden = bool(target.cpu) and bool(cpus - {target.cpu})
    # A 32-bit CPU cannot run 64-bit code, and RISC-V refuses the reverse as well.
    unfit = _changes_riscv_width(origin, target) or (
        _changes_width(origin, target) and _is_64_bit(target.triple)
    )
    return _CPU if overridden or unfit else ()


def _names_one(triple: str) -> bool:
    return architecture_of(triple) not in ("", "unknown")


def _is_foreign(origin: str, target: Target) -> bool:
    return _names_one(origin) and back_end_of(origin) != back_end_of(target.triple)


def _is_64_bit(triple: str) -> bool:
    return re.search(r"64|sparcv9", architecture_of(triple)) is not None


def _changes_width(origin: str, target: Target) -> bool:
    return _names_one(origin) and _is_64_bit(origin) != _is_64_bit(target.triple)


def _changes_riscv_width(origin: str, target: Target) -> bool:
    return back_end_of(origin).name == back_end_of(target.triple).name == "RISCV" and _changes_width(
        origin, target
    )
