"""What is known of MIR's opcodes on every target."""

import re
from functools import lru_cache

# Those that leave no code of their own. The last line has the targets' forerunners of MEMBARRIER.
_PSEUDOS = re.compile(
    r"COPY(_TO_REGCLASS|_LANEMASK)?|PHI|IMPLICIT_DEF|INIT_UNDEF|KILL|(INSERT|EXTRACT)_SUBREG|SUBREG_TO_REG"
    r"|REG_SEQUENCE|LIFETIME_.*|ADJCALLSTACK.*|PREALLOCATED_SETUP|FAKE_USE|PSEUDO_PROBE|BUNDLE|CFI_INSTRUCTION"
    r"|\w+_LABEL|ARITH_FENCE|LOCAL_ESCAPE|RELOC_NONE|CONVERGENCECTRL_.*"
    r"|MEMBARRIER|(Int_)?MemBarrier|CompilerBarrier|COMPILER_FENCE"
)


@lru_cache(maxsize=1 << 14)
def is_pseudo(opcode: str) -> bool:
    return _PSEUDOS.fullmatch(opcode) is not None
