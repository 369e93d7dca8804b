"""LLVM IR: its types, values and modules, and the reader that makes them from text or bitcode."""
