"""LLVM's back ends, and the architectures that each serves."""

import re
from functools import lru_cache
from typing import NamedTuple

from iselwatch_services.triples import architecture_of

FINISHER = "llc-22"  # of the built-in engine's MIR
FROM_MIR = ("-x=mir", "-start-after=finalize-isel")


class BackEnd(NamedTuple):
    name: str  # as LLVM's source tree and its tracker spell it
    architectures: str = ""  # a pattern
    writes_objects: bool = True
    merges_globals: bool = False  # a pass lays the module's variables out by which functions use them
    allocates_registers: bool = True
    is_disassembled: bool = False  # or its finished code is shown as the engine's assembly


BACK_ENDS = (
    BackEnd("X86", r"i[3-9]86|x86(_64h?)?", is_disassembled=True),
    BackEnd("AArch64", r"aarch64.*|arm64.*", merges_globals=True, is_disassembled=True),
    BackEnd("ARM", r"arm.*|thumb.*|xscale.*", merges_globals=True, is_disassembled=True),
    BackEnd("RISCV", r"riscv.*", merges_globals=True, is_disassembled=True),
    BackEnd("Mips", r"mips.*", is_disassembled=True),
    BackEnd("PowerPC", r"powerpc.*|ppc.*", merges_globals=True, is_disassembled=True),
    BackEnd("Sparc", r"sparc.*", is_disassembled=True),
    BackEnd("SystemZ", r"s390x|systemz", is_disassembled=True),
    BackEnd("LoongArch", r"loongarch.*"),
    BackEnd("AMDGPU", r"amdgcn|r600"),
    BackEnd("BPF", r"bpf.*"),
    BackEnd("WebAssembly", r"wasm.*", allocates_registers=False),
    BackEnd("NVPTX", r"nvptx.*", writes_objects=False, allocates_registers=False),
    BackEnd("XCore", r"xcore", writes_objects=False),
)


@lru_cache(maxsize=256)
def back_end_of(triple: str) -> BackEnd:
    """One that is not listed goes by its architecture's name."""
    architecture = architecture_of(triple)
    listed = (each for each in BACK_ENDS if re.fullmatch(each.architectures, architecture))
    return next(listed, BackEnd(architecture))


def finish_flag(triple: str) -> str:
    """What makes llc finish its code."""
    return f"-filetype={'obj' if back_end_of(triple).writes_objects else 'asm'}"
