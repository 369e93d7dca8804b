// x86-64 with SSE2 and the x87 unit.

include "Target.td"

include "registers.td"
include "operands.td"
include "moves.td"
include "integer.td"
include "control.td"
include "atomic.td"
include "float.td"
include "x87.td"
include "sse.td"
