"""The SelectionDAG: value types, opcodes, nodes, and the analyses that every phase shares."""
