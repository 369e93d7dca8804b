"""The registers that Python code names."""

from iselwatch_engine.mir.description import Register

SP, FP, LR, X8, X16, X17 = map(Register, ("sp", "fp", "lr", "x8", "x16", "x17"))
# The argument registers, in each width.
W, X, H, S, D, Q = (tuple(Register(f"{bank}{n}") for n in range(8)) for bank in "wxhsdq")
