"""Intrinsics that are a few fixed instructions, as inline assembly: its template and its constraints."""

_COUNTER = "shlq $$32, %rdx; orq %rdx, %rax"
# Two bits for each mode: LLVM's number of x86's mode, and x86's number of LLVM's.
_GET_ROUNDING = "stmxcsr $1; movl $1, %ecx; shrl $$12, %ecx; andl $$6, %ecx; movl $$0x2d, $0; shrl %cl, $0"
_SET_ROUNDING = (
    "leal (${1:q},${1:q}), %ecx; movl $$0x63, ${0:k}; shrl %cl, ${0:k}; andl $$3, ${0:k}; shll $$10, ${0:k};"
    "fnstcw $2; andw $$0xf3ff, $2; orw ${0:w}, $2; fldcw $2;"
    "shll $$3, ${0:k}; stmxcsr $2; andl $$0xffff9fff, $2; orl ${0:k}, $2; ldmxcsr $2"
)
#: For each instruction, its intrinsics on 128 and on 256 bits.
_VECTOR = {
    "psadbw": ("sse2.psad.bw", "avx2.psad.bw"),
    "pmaddwd": ("sse2.pmadd.wd", "avx2.pmadd.wd"),
    "pmaddubsw": ("ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw"),
    "pshufb": ("ssse3.pshuf.b.128", "avx2.pshuf.b"),
    **{name: (f"sse2.{name}.128", f"avx2.{name}") for name in ("packsswb", "packssdw", "packuswb")},
}

INTRINSICS = {
    **{f"x86.{name}": (name.partition(".")[2], "~{memory}") for name in ("sse2.pause", "sse.sfence")},
    **{f"x86.sse2.{name}": (name, "~{memory}") for name in ("lfence", "mfence")},
    **{f"x86.sse.{name}": (f"{name} ($0)", "r,~{memory}") for name in ("ldmxcsr", "stmxcsr")},
    **dict.fromkeys(("x86.rdtsc", "readcyclecounter"), (f"rdtsc; {_COUNTER}", "={ax},~{dx},~{flags}")),
    "x86.rdtscp": (f"rdtscp; {_COUNTER}", "={ax},={cx},~{dx},~{flags}"),
    "x86.xgetbv": (f"xgetbv; {_COUNTER}", "={ax},{cx},~{dx},~{flags}"),
    "x86.sse2.clflush": ("clflush ($0)", "r,~{memory}"),
    "x86.sse2.pmovmskb.128": ("pmovmskb $1, $0", "=r,x"),
    "x86.sse.movmsk.ps": ("movmskps $1, $0", "=r,x"),
    "x86.sse2.movmsk.pd": ("movmskpd $1, $0", "=r,x"),
    **{f"x86.{name}": (f"{each} $2, $0", "=x,0,x") for each, names in _VECTOR.items() for name in names},
    **{f"x86.sse42.crc32.{size}": ("crc32 $2, $0", "=r,0,r") for size in ("32.8", "32.16", "32.32", "64.64")},
    "x86.avx.vzeroupper": ("vzeroupper", ""),
    "get.rounding": (f"{_GET_ROUNDING}; andl $$3, $0", "=&r,m,~{cx},~{flags},~{memory}"),
    "set.rounding": (_SET_ROUNDING, "=&r,r,m,~{cx},~{flags},~{fpcr},~{memory}"),
    "readsteadycounter": ("", "=r,0"),
    "clear_cache": ("", "r,r"),
}
