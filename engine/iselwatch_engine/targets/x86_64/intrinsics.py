"""Intrinsics that are a few fixed instructions, as inline assembly: its template and its constraints."""

_COUNTER = "shlq $$32, %rdx; orq %rdx, %rax"
# Two bits for each mode: LLVM's number of x86's mode, and x86's number of LLVM's.
_GET_ROUNDING = "stmxcsr $1; movl $1, %ecx; shrl $$12, %ecx; andl $$6, %ecx; movl $$0x2d, $0; shrl %cl, $0"
_SET_ROUNDING = (
    "leal (${1:q},${1:q}), %ecx; movl $$0x63, ${0:k}; shrl %cl, ${0:k}; andl $$3, ${0:k}; shll $$10, ${0:k};"
    "fnstcw $2; andw $$0xf3ff, $2; orw ${0:w}, $2; fldcw $2;"
    "shll $$3, ${0:k}; stmxcsr $2; andl $$0xffff9fff, $2; orl ${0:k}, $2; ldmxcsr $2"
)
_SHIFTS = [(name, size) for name in ("psll", "psrl", "psra") for size in ("wd" if name == "psra" else "wdq")]
_TO_INTEGER = [
    f"{level}.cvt{t}{source}2si" for level, source in (("sse", "ss"), ("sse2", "sd")) for t in ("", "t")
]
_CONVERSIONS = ("cvtps2dq", "cvttps2dq", "cvtpd2dq", "cvttpd2dq", "cvtpd2ps")
_COMPARISONS = {"ps": "sse", "ss": "sse", "pd": "sse2", "sd": "sse2"}
#: For each instruction on two vectors, its intrinsics on 128 and on 256 bits.
_VECTOR = {
    "psadbw": ("sse2.psad.bw", "avx2.psad.bw"),
    "pmaddwd": ("sse2.pmadd.wd", "avx2.pmadd.wd"),
    "pmaddubsw": ("ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw"),
    "pshufb": ("ssse3.pshuf.b.128", "avx2.pshuf.b"),
    **{f"pavg{size}": (f"sse2.pavg.{size}", f"avx2.pavg.{size}") for size in "bw"},
    **{f"{name}w": (f"sse2.{name}.w", f"avx2.{name}.w") for name in ("pmulh", "pmulhu")},
    **{f"{name}ps": (f"sse.{name}.ps", f"avx.{name}.ps.256") for name in ("min", "max")},
    **{f"{name}pd": (f"sse2.{name}.pd", f"avx.{name}.pd.256") for name in ("min", "max")},
    **{f"{name}ss": (f"sse.{name}.ss",) for name in ("min", "max")},
    **{f"{name}sd": (f"sse2.{name}.sd",) for name in ("min", "max")},
    **{name: (f"aesni.{name}",) for name in ("aesenc", "aesenclast", "aesdec", "aesdeclast")},
    **{f"{name}{size}": (f"sse2.{name}.{size}",) for name, size in _SHIFTS},
    "cvtsd2ss": ("sse2.cvtsd2ss",),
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
    **{
        f"x86.sse2.{name}i.{size}": (f"movd $3, $1; {name}{size} $1, $0", "=x,=&x,0,r")
        for name, size in _SHIFTS
    },
    **{f"x86.sse2.{name}": (f"{name} $1, $0", "=x,x") for name in _CONVERSIONS},
    **{
        f"x86.{name}{wide}": (f"{name.partition('.')[2]} $1, $0", "=r,x")
        for name in _TO_INTEGER
        for wide in ("", "64")
    },
    **{
        f"x86.sse.{name}.{form}": (f"{name}{form} $0, $0", "=x,0")
        for name in ("rcp", "rsqrt")
        for form in ("ps", "ss")
    },
    **{
        f"x86.{level}.cmp.{form}": (f"cmp{form} $3, $2, $0", "=x,0,x,i")
        for form, level in _COMPARISONS.items()
    },
    "x86.pclmulqdq": ("pclmulqdq $3, $2, $0", "=x,0,x,i"),
    **{
        f"x86.{name}.{bits}": (f"addb $$-1, $0; {instruction} $4, $1; setc $0", "=&q,=r,0,1,r,~{flags}")
        for name, instruction in (("addcarry", "adc"), ("subborrow", "sbb"))
        for bits in (32, 64)
    },
    **{
        f"x86.{name}.{bits}": (f"xorl $1, $1; {name} $0; setc ${{1:b}}", "=r,=q,~{flags}")
        for name in ("rdrand", "rdseed")
        for bits in (16, 32, 64)
    },
    **{
        f"x86.bmi.{name}.{bits}": (f"{name} $2, $1, $0", "=r,r,r")
        for name in ("pdep", "pext")
        for bits in (32, 64)
    },
    "x86.avx.vzeroupper": ("vzeroupper", ""),
    "get.rounding": (f"{_GET_ROUNDING}; andl $$3, $0", "=&r,m,~{cx},~{flags},~{memory}"),
    "set.rounding": (_SET_ROUNDING, "=&r,r,m,~{cx},~{flags},~{fpcr},~{memory}"),
    "readsteadycounter": ("", "=r,0"),
    "clear_cache": ("", "r,r"),
}
