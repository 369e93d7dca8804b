// What every target description starts from. Code in [{ }] is one Python expression.

include "ValueTypes.td"
include "Machine.td"
include "Patterns.td"
include "Nodes.td"
include "Intrinsics.td"
