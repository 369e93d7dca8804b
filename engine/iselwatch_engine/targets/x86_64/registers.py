"""The registers that Python code names."""

from iselwatch_engine.mir.description import Register

AL, RAX, RBP, RSP, RIP, R11 = map(Register, ("al", "rax", "rbp", "rsp", "rip", "r11"))
XMM = tuple(Register(f"xmm{number}") for number in range(8))
X87 = (Register("fp0"), Register("fp1"))


def _bank(names: str) -> tuple[Register, ...]:
    return tuple(map(Register, names.split()))


#: By width in bits.
ARGUMENTS = {32: _bank("edi esi edx ecx r8d r9d"), 64: _bank("rdi rsi rdx rcx r8 r9")}
RESULTS = {
    8: _bank("al dl cl r8b"),
    16: _bank("ax dx cx r8w"),
    32: _bank("eax edx ecx r8d"),
    64: _bank("rax rdx rcx r8"),
}
