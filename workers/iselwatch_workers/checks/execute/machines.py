"""The targets whose code can be run: one row for each."""

import re
from dataclasses import dataclass, replace
from math import inf
from typing import Literal, NamedTuple

from iselwatch_services.targets import Target


class Registers(NamedTuple):
    """`load` and `store` move register {r} from and to offset {at} of the runtime's state."""

    names: str
    load: str
    store: str
    when: str = ""  # a pattern on the target's flags


class Scratch(NamedTuple):
    """So many registers of one class, which a callee may leave changed."""

    constraint: str  # of inline assembly
    kind: Literal["word", "double", "vector"]
    registers: int
    when: str = ""  # a pattern on the target's flags


class Misrun(NamedTuple):
    """Instructions of 32 bits that qemu 7.2 gets wrong."""

    name: str
    encoding: int
    mask: int
    right_from: float = inf  # a release that was seen to get them right


class Linux(NamedTuple):
    """The numbers of the system calls, and what else differs between its ports."""

    openat: int
    read: int
    write: int
    exit_group: int
    setitimer: int
    sigaltstack: int
    rt_sigaction: int
    mmap: int
    set_thread: int = 0
    signals: tuple[int, ...] = (4, 5, 7, 8, 11, 26)  # SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGVTALRM
    action: str = "ptr @iselwatch.signalled, {word} u0x4C000000"  # SA_NODEFER, SA_ONSTACK, SA_RESTORER
    signal_stack: str = "{word} {start}, {word} 0, {word} {size}"
    signal_set_size: int = 8
    map_flags: int = 0x32  # private, fixed and anonymous
    mmap_takes_array: bool = False


@dataclass(frozen=True)
class Machine:
    triples: str  # a pattern
    emulator: str
    linux: Linux
    syscall: str
    syscall_registers: str  # the result, the number and six arguments; then those that it clobbers
    state: str  # puts the address {state} where `Registers` and `call` expect it
    stack: Registers
    call: str  # of the function pointer at offset {at}
    preserved: tuple[Registers, ...]
    scratch: tuple[Scratch, ...]
    set_thread: str  # from the first argument of a system call
    thread_offset: int | None  # of the thread pointer from the thread's variables; None if it follows them
    preserves_vectors: bool = False
    thread_bias: int = 0  # that the offsets given to `__tls_get_addr` lack
    cpus: tuple[tuple[str, str], ...] = (("", "max"),)  # by a pattern on the flags; the first that starts
    has_descriptors: bool = False  # a function's symbol is the place of its address
    misruns: tuple[Misrun, ...] = ()
    scalable: str = ""  # a pattern on flags and attributes that may mean scalable vectors
    vector_length: str = ""  # the emulator's option, given {bits} or {bytes}
    vscale_bits: int = 128
    word: int = 8
    order: Literal["little", "big"] = "little"
    runtime_features: str = ""
    variadic_float_registers: int = 0  # else variadic doubles travel as integers
    variadic_as_fixed: bool = False  # any further argument of up to 16 bytes travels as a fixed one would
    va_list_size: int = 0  # if it is more than a pointer
    has_half: bool = True  # library routines take a half as a float, not as an integer
    has_bfloat: bool = False  # they do so with a bfloat, even if not with a half
    long_double: str = "fp128"
    without_abi: tuple[str, str] = ("", "(?!)")  # patterns: under such flags, routines that no library has so
    sign_extends_unsigned: bool = False
    linker: tuple[str, str] = ("ld.lld", "lld-19")  # and its package
    linker_flags: tuple[str, ...] = ()
    host: str = ""  # what a machine that needs no emulator calls itself


def _numbered(prefix: str, first: int, last: int) -> str:
    return " ".join(f"{prefix}{number}" for number in range(first, last + 1))


_GENERIC = Linux(56, 63, 64, 94, 103, 132, 134, 222)

_X86_64 = Machine(
    r"(x86_64|amd64)(?!.*x32)",
    "qemu-x86_64",
    Linux(257, 0, 1, 231, 38, 131, 13, 9, set_thread=158),
    syscall="syscall",
    syscall_registers="rax rax rdi rsi rdx r10 r8 r9 rcx r11",
    state="mov ${state}, %ecx",
    stack=Registers("rsp", "mov {at}(%rcx), %{r}", "mov %{r}, {at}(%rcx)"),
    call="call *{at}(%rcx)",
    preserved=(Registers("rbx rbp r12 r13 r14 r15", "mov {at}(%rcx), %{r}", "mov %{r}, {at}(%rcx)"),),
    scratch=(Scratch("r", "word", 9), Scratch("x", "vector", 16, "^(?!.*(-sse2?\\b|soft))")),
    set_thread="mov %rdi, %rsi; mov $0x1002, %edi; syscall",
    thread_offset=None,
    variadic_float_registers=8,
    variadic_as_fixed=True,
    va_list_size=24,
    long_double="x86_fp80",
    host="x86_64",
)
_AARCH64 = Machine(
    r"(aarch64|arm64)(-|$)(?!.*ilp32)",
    "qemu-aarch64",
    _GENERIC,
    syscall="svc 0",
    syscall_registers="x0 x8 x0 x1 x2 x3 x4 x5",
    state="mov x9, {state}",
    stack=Registers("sp", "ldr x10, [x9, {at}]; mov sp, x10", "mov x10, sp; str x10, [x9, {at}]"),
    call="ldr x16, [x9, {at}]; blr x16",
    preserved=(
        Registers(_numbered("x", 19, 29), "ldr {r}, [x9, {at}]", "str {r}, [x9, {at}]"),
        Registers(_numbered("d", 8, 15), "ldr {r}, [x9, {at}]", "str {r}, [x9, {at}]", "^(?!.*-fp-armv8)"),
    ),
    scratch=(Scratch("r", "word", 18), Scratch("w", "vector", 32, "^(?!.*-(fp-armv8|neon))")),
    set_thread="msr tpidr_el0, x0",
    thread_offset=-16,
    cpus=(("", "max,pauth-impdef=on"), ("", "max")),
    scalable=r"\+sve|\+v9|cpu\W+(?!generic)\w|vscale",
    vector_length="sve-default-vector-length={bytes}",
    variadic_float_registers=8,
    variadic_as_fixed=True,
    va_list_size=32,
)
_V8_1_M = r"v8\.1.?m|\+mve|\+lob|cortex-m(5[25]|85)"
_NOT_THUMB_1 = r"^(?!.*(v6s?-?m|v8-?m\.base|thumb(eb)?(v[456](?!t2)|-)|cortex-m(0|1\b|23)|sc000))"
_ARM = Machine(
    r"(arm|thumb)(?!64|eb)(v[\w.]+)?(?<!eb)-.*eabi",
    "qemu-arm",
    Linux(322, 3, 4, 248, 104, 186, 174, 192, set_thread=0xF0005),
    syscall="svc 0",
    syscall_registers="r0 r7 r0 r1 r2 r3 r4 r5",
    state="movs r0, #({state} >> 20); lsls r0, r0, #20",
    stack=Registers("sp", "ldr r1, [r0, #{at}]; mov sp, r1", "mov r1, sp; str r1, [r0, #{at}]"),
    call="ldr r1, [r0, #{at}]; blx r1",
    preserved=(
        Registers(
            _numbered("r", 4, 11), "ldr r1, [r0, #{at}]; mov {r}, r1", "mov r1, {r}; str r1, [r0, #{at}]"
        ),
        Registers(  # the emulator has them, whatever the flags say
            _numbered("d", 8, 15),
            ".fpu vfpv3-d16; vldr {r}, [r0, #{at}]",
            "vstr {r}, [r0, #{at}]",
            _NOT_THUMB_1,
        ),
    ),
    scratch=(Scratch("r", "word", 5), Scratch("w", "double", 16, r"\+neon")),
    set_thread="svc 0",
    thread_offset=-8,
    # `max` would take some of v8.1-M's instructions for others.
    cpus=((_V8_1_M, "cortex-m55"), (f"^(?!.*({_V8_1_M}))", "max")),
    variadic_as_fixed=True,
    runtime_features="+v5t",
    word=4,
    has_bfloat=True,
    has_half=False,
    long_double="double",
    without_abi=("", "__(trunctfhf|extendhftf)2"),
)
_RISCV_FEATURES = "v=true,vext_spec=v1.0,Zfh=true,zbkb=true,zbkc=true,zbkx=true,zk=true,zks=true"
_RISCV_USUAL = r"^(?!.*[+_]z(cm[pt]|ce|clsd|[fdh]inx))"  # these give the encodings of others a new meaning
_RISCV64 = Machine(
    "riscv64-|riscv64$",
    "qemu-riscv64",
    _GENERIC,
    misruns=(Misrun("ctzw", 0x6010101B, 0xFFF0707F, 10),),  # it also counts the upper half's zeros
    syscall="ecall",
    syscall_registers="x10 x17 x10 x11 x12 x13 x14 x15",
    state="li t0, {state}",
    stack=Registers("sp", "ld {r}, {at}(t0)", "sd {r}, {at}(t0)"),
    call="ld t1, {at}(t0); jalr t1",
    preserved=(
        Registers(_numbered("s", 0, 11), "ld {r}, {at}(t0)", "sd {r}, {at}(t0)"),
        Registers(_numbered("fs", 0, 11), "fld {r}, {at}(t0)", "fsd {r}, {at}(t0)", r"abi=i?lp\d\dd"),
    ),
    scratch=(
        Scratch("r", "word", 15, r"^(?!.*(abi=i?lp\d\de|\+e\b))"),
        Scratch("f", "double", 20, r"abi=i?lp\d\dd"),
    ),
    set_thread="mv tp, a0",
    thread_offset=0,
    thread_bias=0x800,
    cpus=tuple((_RISCV_USUAL, cpu) for cpu in ("max", f"rv64,{_RISCV_FEATURES}", "rv64")),
    scalable=r"\+v\b|[+_]zv|\+rva23|vscale",
    vector_length="vlen={bits},rvv_ta_all_1s=true,rvv_ma_all_1s=true",
    vscale_bits=64,
    sign_extends_unsigned=True,
)
_PPC64LE = Machine(
    "powerpc64le|ppc64le",
    "qemu-ppc64le",
    Linux(286, 3, 4, 234, 104, 185, 173, 90),
    syscall="sc",
    syscall_registers="r3 r0 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 cr0 ctr",
    state="lis 11, {state} >> 16",
    stack=Registers("1", "ld {r}, {at}(11)", "std {r}, {at}(11)"),
    call="ld 12, {at}(11); mtctr 12; bctrl",
    preserved=(
        Registers(_numbered("", 14, 31), "ld {r}, {at}(11)", "std {r}, {at}(11)"),
        Registers(_numbered("", 14, 31), "lfd {r}, {at}(11)", "stfd {r}, {at}(11)"),
        Registers(
            "cr2-cr4",
            "ld 12, {at}(11); mtcrf 0x38, 12",
            "ld 12, {at}(11); mfcr 0; rlwimi 12, 0, 0, 8, 19; std 12, {at}(11)",
        ),
    ),
    scratch=(Scratch("r", "word", 10), Scratch("d", "double", 14)),
    set_thread="mr 13, 3",
    thread_offset=0x7000,
    thread_bias=0x8000,
    misruns=(
        Misrun("stqcx.", 0x7C00016D, 0xFC0007FF, 10),  # it never succeeds
        Misrun("a VSX conversion to integers", 0xF0000220, 0xFC0002BC, 10),  # a NaN spoils the other lanes
        Misrun("xscvsxdsp or xscvuxdsp", 0xF00004A0, 0xFC0007BC),  # it rounds twice
        Misrun("xsmaxcdp", 0xF0000400, 0xFC0007F8),  # of two zeros it takes the first
        Misrun("xsmaxcqp", 0xFC000548, 0xFC0007FE),
        Misrun("xststdcsp", 0xF00004A8, 0xFC0007FC),  # a subnormal is in every class
    ),
    preserves_vectors=True,
    cpus=(("", "power10"), ("", "power9")),
    has_half=False,
    long_double="ppc_fp128",
)
_MIPS64EL = Machine(
    r"mips(isa)?64(r6)?el(?!.*n32)",
    "qemu-mips64el",
    Linux(
        *(5247, 5000, 5001, 5205, 5036, 5129, 5013, 5009),
        set_thread=5242,
        signals=(4, 5, 10, 8, 11, 28),
        action="i32 u0x48000000, ptr @iselwatch.signalled",
        signal_stack="{word} {start}, {word} {size}, {word} 0",
        signal_set_size=16,
        map_flags=0x812,
    ),
    syscall="syscall",
    syscall_registers="$2 $2 $4 $5 $6 $7 $8 $9 $3 $10 $11 $12 $13 $14 $15 $24 $25",
    state="lui $12, {state} >> 16",
    stack=Registers("sp", "ld ${r}, {at}($12)", "sd ${r}, {at}($12)"),
    call="ld $25, {at}($12); jalr $25; nop",
    preserved=(
        Registers(f"{_numbered('', 16, 23)} 30", "ld ${r}, {at}($12)", "sd ${r}, {at}($12)"),
        Registers(_numbered("f", 24, 31), "ldc1 ${r}, {at}($12)", "sdc1 ${r}, {at}($12)", "^(?!.*soft)"),
    ),
    scratch=(Scratch("r", "word", 14), Scratch("f", "double", 24, "^(?!.*(soft|single))")),
    set_thread="syscall",
    thread_offset=0x7000,
    thread_bias=0x8000,
    cpus=(
        ("r6|i6[45]00", "I6400"),
        (r"\+msa|\+nan2008", "Loongson-3A4000"),
        ("octeon", "Octeon68XX"),
        (r"\+dsp", "mips64dspr2"),
        ("", "MIPS64R2-generic"),
    ),
    runtime_features="+noabicalls",
    without_abi=(r"\+msa", r"__\w*hf\w*"),
    has_half=False,
    sign_extends_unsigned=True,
)
_PPC64 = replace(_PPC64LE, emulator="qemu-ppc64", order="big")

MACHINES = (
    _X86_64,
    _AARCH64,
    replace(_AARCH64, triples="aarch64_be(?!.*ilp32)", emulator="qemu-aarch64_be", order="big"),
    _ARM,
    replace(
        _ARM,
        triples=r"(arm|thumb)(eb)?v[678][\w.]*-.*eabi",
        emulator="qemu-armeb",
        order="big",
        linker_flags=("--be8",),
    ),
    _RISCV64,
    replace(
        _RISCV64,
        triples="riscv32-|riscv32$",
        emulator="qemu-riscv32",
        stack=Registers("sp", "lw {r}, {at}(t0)", "sw {r}, {at}(t0)"),
        call="lw t1, {at}(t0); jalr t1",
        preserved=(
            Registers(_numbered("s", 0, 11), "lw {r}, {at}(t0)", "sw {r}, {at}(t0)"),
            _RISCV64.preserved[1],
        ),
        cpus=tuple((_RISCV_USUAL, cpu) for cpu in ("max", f"rv32,{_RISCV_FEATURES}", "rv32")),
        word=4,
    ),
    _PPC64LE,
    replace(_PPC64, triples="(powerpc|ppc)64(-|$).*(musl|elfv2)"),
    replace(  # ELFv1, whose function pointers are descriptors, and which lld does not link
        _PPC64,
        triples="(powerpc|ppc)64(-|$)",
        call="ld 12, {at}(11); ld 0, 0(12); ld 2, 8(12); mtctr 0; bctrl",
        has_descriptors=True,
        linker=("powerpc64-linux-gnu-ld", "binutils-powerpc64-linux-gnu"),
    ),
    Machine(
        "s390x|systemz",
        "qemu-s390x",
        Linux(288, 3, 4, 248, 104, 186, 174, 90, mmap_takes_array=True),
        syscall="svc 0",
        syscall_registers="r2 r1 r2 r3 r4 r5 r6 r7",
        state="lgfi %r1, {state}",
        stack=Registers("r15", "lg %{r}, {at}(%r1)", "stg %{r}, {at}(%r1)"),
        call="lg %r1, {at}(%r1); basr %r14, %r1",
        preserved=(
            Registers(_numbered("r", 6, 13), "lg %{r}, {at}(%r1)", "stg %{r}, {at}(%r1)"),
            Registers(_numbered("f", 8, 15), "ld %{r}, {at}(%r1)", "std %{r}, {at}(%r1)", "^(?!.*soft)"),
        ),
        scratch=(Scratch("r", "word", 6), Scratch("f", "double", 8, "^(?!.*soft)")),
        set_thread="sar %a1, %r2; srlg %r2, %r2, 32; sar %a0, %r2",
        thread_offset=None,
        order="big",
        variadic_float_registers=4,
        va_list_size=32,
    ),
    _MIPS64EL,
    Machine(
        "loongarch64",
        "qemu-loongarch64",
        _GENERIC,
        syscall="syscall 0",
        syscall_registers=f"$r4 $r11 {_numbered('$r', 4, 9)} {_numbered('$r', 12, 20)}",
        state="li.w $t0, {state}",
        stack=Registers("sp", "ld.d ${r}, $t0, {at}", "st.d ${r}, $t0, {at}"),
        call="ld.d $t1, $t0, {at}; jirl $ra, $t1, 0",
        preserved=(
            Registers(f"fp {_numbered('s', 0, 8)}", "ld.d ${r}, $t0, {at}", "st.d ${r}, $t0, {at}"),
            Registers(_numbered("fs", 0, 7), "fld.d ${r}, $t0, {at}", "fst.d ${r}, $t0, {at}", r"\+d\b"),
        ),
        scratch=(Scratch("r", "word", 17), Scratch("f", "double", 24, r"\+d\b")),
        set_thread="move $tp, $a0",
        thread_offset=0,
        cpus=(("", "max"), ("", "la464")),
        runtime_features="-lsx",
        sign_extends_unsigned=True,
    ),
)

_NOT_ELF = re.compile(r"-(darwin|macos|ios|tvos|watchos|windows|win32|mingw|cygwin|uefi|aix|zos|macho|coff)")


def machine_for(target: Target) -> Machine | None:
    if _NOT_ELF.search(target.triple):
        return None
    return next((m for m in MACHINES if re.match(m.triples, f"{target.triple}-{target.abi}")), None)
