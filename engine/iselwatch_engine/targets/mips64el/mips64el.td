// MIPS64 release 6 with MSA. Instructions and register classes have LLVM's names.

include "Target.td"
include "registers.td"
include "integer.td"
include "control.td"
include "memory.td"
include "float.td"
include "msa.td"
