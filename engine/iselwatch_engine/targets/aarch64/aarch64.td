// Armv8-A with floating point and NEON. Instructions and register classes have LLVM's names.

include "Target.td"
include "registers.td"
include "integer.td"
include "control.td"
include "memory.td"
include "float.td"
include "neon.td"
