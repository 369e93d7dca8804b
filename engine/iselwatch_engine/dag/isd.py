"""The opcodes that all targets share, named as in LLVM's ISD.

An opcode is the string that dumps print. A target's own nodes are further strings, such as `RISCVISD::HI`,
and an intrinsic's opcode is its name.
"""

# Structure
ENTRY_TOKEN = "EntryToken"
TOKEN_FACTOR = "TokenFactor"  # follows its chains, and the computing of any values among its operands
RESULT = "Result"  # (node), attr: index. Stands for a result other than the first
MERGE_VALUES = "merge_values"  # what a rewrite returns for a node with several results
PARTS = "Parts"  # during type legalization: a value of illegal type, as its legalized parts
MACHINE = "Machine"  # a selected instruction; attr: MachineOp
COPY_FROM_REG = "CopyFromReg"  # attr: VirtualRegister; or (chain) -> value, chain, attr: Register
COPY_TO_REG = "CopyToReg"  # (chain, value) -> chain; attr: either kind of register
ASSERT_SEXT = "AssertSext"  # (value), attr: the VT that it is known to be extended from
ASSERT_ZEXT = "AssertZext"
FREEZE = "freeze"

# Leaves that selection must bring into a register
UNDEF = "undef"
CONSTANT = "Constant"  # attr: the unsigned value
CONSTANT_FP = "ConstantFP"  # attr: the bits
FRAME_INDEX = "FrameIndex"  # attr: StackObject
GLOBAL_ADDRESS = "GlobalAddress"  # this and the next five have attr: Symbol
GLOBAL_TLS_ADDRESS = "GlobalTLSAddress"
EXTERNAL_SYMBOL = "ExternalSymbol"
CONSTANT_POOL = "ConstantPool"
JUMP_TABLE = "JumpTable"
BLOCK_ADDRESS = "BlockAddress"

# Leaves that become operands of an instruction as they are
TARGET_CONSTANT = "TargetConstant"  # attr: the number to print
TARGET_FRAME_INDEX = "TargetFrameIndex"
TARGET_GLOBAL_ADDRESS = "TargetGlobalAddress"
TARGET_GLOBAL_TLS_ADDRESS = "TargetGlobalTLSAddress"
TARGET_EXTERNAL_SYMBOL = "TargetExternalSymbol"
TARGET_CONSTANT_POOL = "TargetConstantPool"
TARGET_JUMP_TABLE = "TargetJumpTable"
TARGET_BLOCK_ADDRESS = "TargetBlockAddress"
REGISTER = "Register"  # attr: a physical Register, or NO_REGISTER
BASIC_BLOCK = "BasicBlock"  # attr: MachineBlock
RAW_OPERAND = "RawOperand"  # attr: MIR text, such as `%subreg.sub_32`

# Integers. Both operands, a shift's amount too, have the type of the result
ADD = "add"
SUB = "sub"
MUL = "mul"
SDIV = "sdiv"
UDIV = "udiv"
SREM = "srem"
UREM = "urem"
MULHS = "mulhs"
MULHU = "mulhu"
AND = "and"
OR = "or"
XOR = "xor"
SHL = "shl"
SRL = "srl"
SRA = "sra"
ROTL = "rotl"
ROTR = "rotr"
FSHL = "fshl"
FSHR = "fshr"
SMIN = "smin"
SMAX = "smax"
UMIN = "umin"
UMAX = "umax"
ABS = "abs"
SADDSAT = "saddsat"
UADDSAT = "uaddsat"
SSUBSAT = "ssubsat"
USUBSAT = "usubsat"
SSHLSAT = "sshlsat"
USHLSAT = "ushlsat"
CTPOP = "ctpop"
CTLZ = "ctlz"
CTTZ = "cttz"
CTLZ_ZERO_UNDEF = "ctlz_zero_undef"
CTTZ_ZERO_UNDEF = "cttz_zero_undef"
BSWAP = "bswap"
BITREVERSE = "bitreverse"

# (a, b) -> value, whether it overflowed
SADDO = "saddo"
UADDO = "uaddo"
SSUBO = "ssubo"
USUBO = "usubo"
SMULO = "smulo"
UMULO = "umulo"

# Floating point
FADD = "fadd"
FSUB = "fsub"
FMUL = "fmul"
FDIV = "fdiv"
FREM = "frem"
FMA = "fma"
FNEG = "fneg"
FABS = "fabs"
FCOPYSIGN = "fcopysign"
FSQRT = "fsqrt"
FMINNUM = "fminnum"
FMAXNUM = "fmaxnum"
FMINIMUM = "fminimum"
FMAXIMUM = "fmaximum"
FFLOOR = "ffloor"
FCEIL = "fceil"
FTRUNC = "ftrunc"
FRINT = "frint"
FNEARBYINT = "fnearbyint"
FROUND = "fround"
FROUNDEVEN = "froundeven"
FSIN = "fsin"
FCOS = "fcos"
FTAN = "ftan"
FASIN = "fasin"
FACOS = "facos"
FATAN = "fatan"
FATAN2 = "fatan2"
FSINH = "fsinh"
FCOSH = "fcosh"
FTANH = "ftanh"
FEXP = "fexp"
FEXP2 = "fexp2"
FEXP10 = "fexp10"
FLOG = "flog"
FLOG2 = "flog2"
FLOG10 = "flog10"
FPOW = "fpow"
FPOWI = "fpowi"
FLDEXP = "fldexp"

# Conversions
SIGN_EXTEND = "sign_extend"
ZERO_EXTEND = "zero_extend"
ANY_EXTEND = "any_extend"
TRUNCATE = "truncate"
SIGN_EXTEND_INREG = "sign_extend_inreg"  # attr: the VT (of an element) to extend from
BITCAST = "bitcast"
FP_EXTEND = "fp_extend"
FP_ROUND = "fp_round"
FP_TO_SINT = "fp_to_sint"
FP_TO_UINT = "fp_to_uint"
FP_TO_SINT_SAT = "fp_to_sint_sat"
FP_TO_UINT_SAT = "fp_to_uint_sat"
SINT_TO_FP = "sint_to_fp"
UINT_TO_FP = "uint_to_fp"
LROUND = "lround"
LRINT = "lrint"
BUILD_PAIR = "build_pair"  # (low half, high half)
EXTRACT_ELEMENT = "extract_element"  # (integer), attr: 0 for the low half, 1 for the high half

# Conditions. Wider than i1, a true scalar is 1 and a true lane is all ones
SETCC = "setcc"  # (a, b), attr: a condition code. A vector of results has lanes as wide as a's
SELECT = "select"  # (scalar condition, a, b)
VSELECT = "vselect"  # (mask, a, b); the mask has lanes as wide as a's

# Vectors. An integer scalar may be wider than the lane that it goes into or comes from
BUILD_VECTOR = "BUILD_VECTOR"
SPLAT_VECTOR = "splat_vector"  # only made by targets that select it
SCALAR_TO_VECTOR = "scalar_to_vector"  # lane 0; the others are undefined
INSERT_VECTOR_ELT = "insert_vector_elt"  # (vector, scalar, index of pointer type)
EXTRACT_VECTOR_ELT = "extract_vector_elt"  # (vector, index of pointer type)
CONCAT_VECTORS = "concat_vectors"
EXTRACT_SUBVECTOR = "extract_subvector"  # (vector, constant index of the first lane)
PAD_VECTOR = "pad_vector"  # (vector), followed by undefined lanes
VECTOR_SHUFFLE = "vector_shuffle"  # (a, b), attr: a tuple of lanes, -1 for undefined
VECREDUCE_ADD = "vecreduce_add"
VECREDUCE_MUL = "vecreduce_mul"
VECREDUCE_AND = "vecreduce_and"
VECREDUCE_OR = "vecreduce_or"
VECREDUCE_XOR = "vecreduce_xor"
VECREDUCE_SMIN = "vecreduce_smin"
VECREDUCE_SMAX = "vecreduce_smax"
VECREDUCE_UMIN = "vecreduce_umin"
VECREDUCE_UMAX = "vecreduce_umax"
VECREDUCE_FMIN = "vecreduce_fmin"
VECREDUCE_FMAX = "vecreduce_fmax"
VECREDUCE_FMINIMUM = "vecreduce_fminimum"
VECREDUCE_FMAXIMUM = "vecreduce_fmaximum"
VECREDUCE_SEQ_FADD = "vecreduce_seq_fadd"  # (start, vector), in lane order
VECREDUCE_SEQ_FMUL = "vecreduce_seq_fmul"

# Memory. All but the fence have attr: Mem
LOAD = "load"  # (chain, address) -> value, chain
STORE = "store"  # (chain, value, address) -> chain
ATOMIC_LOAD = "AtomicLoad"  # as load
ATOMIC_STORE = "AtomicStore"  # as store
ATOMIC_CMP_SWAP = "AtomicCmpSwap"  # (chain, address, expected, new) -> old value, chain
ATOMIC_SWAP = "AtomicSwap"  # this and the rest: (chain, address, value) -> old value, chain
ATOMIC_LOAD_ADD = "AtomicLoadAdd"
ATOMIC_LOAD_SUB = "AtomicLoadSub"
ATOMIC_LOAD_AND = "AtomicLoadAnd"
ATOMIC_LOAD_OR = "AtomicLoadOr"
ATOMIC_LOAD_XOR = "AtomicLoadXor"
ATOMIC_LOAD_NAND = "AtomicLoadNand"
ATOMIC_LOAD_MIN = "AtomicLoadMin"
ATOMIC_LOAD_MAX = "AtomicLoadMax"
ATOMIC_LOAD_UMIN = "AtomicLoadUMin"
ATOMIC_LOAD_UMAX = "AtomicLoadUMax"
ATOMIC_FENCE = "AtomicFence"  # (chain, TargetConstant: index into ORDERINGS)

# Control and the stack. Each takes a chain first and yields one last
BR = "br"  # (chain, block)
BRCOND = "brcond"  # (chain, condition, block)
BRIND = "brind"  # (chain, address)
BR_JT = "br_jt"  # (chain, JumpTable, index)
CALLSEQ_START = "callseq_start"  # (chain), attr: bytes of stack arguments, and a number of its own
CALL = "call"  # (chain, callee, values...) -> values..., chain; attr: CallInfo
TAIL_CALL = "tail_call"  # as a call, but it ends the function
RETURN = "return"  # (chain, values...), attr: their registers
TRAP = "trap"
DEBUGTRAP = "debugtrap"
INLINEASM = "inlineasm"  # (chain, operands...), attr: AsmInfo
EH_LABEL = "eh_label"  # (chain), attr: its name
STACKMAP = "stackmap"  # as a call, with MIR's operands in place of the callee
PATCHPOINT = "patchpoint"
DYNAMIC_STACKALLOC = "dynamic_stackalloc"  # (chain, bytes) -> address, chain; attr: alignment
STACKSAVE = "stacksave"
STACKRESTORE = "stackrestore"

# fmt: off
COMMUTATIVE = frozenset({
    ADD, MUL, MULHS, MULHU, AND, OR, XOR, SMIN, SMAX, UMIN, UMAX, SADDSAT, UADDSAT, SADDO, UADDO, SMULO,
    UMULO, FADD, FMUL, FMINNUM, FMAXNUM, FMINIMUM, FMAXIMUM,
})
INTEGER_ARITHMETIC = frozenset({
    ADD, SUB, MUL, SDIV, UDIV, SREM, UREM, MULHS, MULHU, AND, OR, XOR, SHL, SRL, SRA, ROTL, ROTR, FSHL,
    FSHR, SMIN, SMAX, UMIN, UMAX, ABS, SADDSAT, UADDSAT, SSUBSAT, USUBSAT, SSHLSAT, USHLSAT, CTPOP, CTLZ,
    CTTZ, CTLZ_ZERO_UNDEF, CTTZ_ZERO_UNDEF, BSWAP, BITREVERSE,
})
OVERFLOW_ARITHMETIC = frozenset({SADDO, UADDO, SSUBO, USUBO, SMULO, UMULO})
FLOAT_ARITHMETIC = frozenset({
    FADD, FSUB, FMUL, FDIV, FREM, FMA, FNEG, FABS, FCOPYSIGN, FSQRT, FMINNUM, FMAXNUM, FMINIMUM, FMAXIMUM,
    FFLOOR, FCEIL, FTRUNC, FRINT, FNEARBYINT, FROUND, FROUNDEVEN, FSIN, FCOS, FTAN, FASIN, FACOS, FATAN,
    FATAN2, FSINH, FCOSH, FTANH, FEXP, FEXP2, FEXP10, FLOG, FLOG2, FLOG10, FPOW, FPOWI, FLDEXP,
})
EXTENSIONS = frozenset({SIGN_EXTEND, ZERO_EXTEND, ANY_EXTEND})
CONVERSIONS = frozenset({
    SIGN_EXTEND, ZERO_EXTEND, ANY_EXTEND, TRUNCATE, FP_EXTEND, FP_ROUND, FP_TO_SINT, FP_TO_UINT,
    FP_TO_SINT_SAT, FP_TO_UINT_SAT, SINT_TO_FP, UINT_TO_FP, LROUND, LRINT,
})
DIVISIONS = frozenset({SDIV, UDIV, SREM, UREM})
SHIFTS = frozenset({SHL, SRL, SRA})
ATOMIC_UPDATES = frozenset({
    ATOMIC_SWAP, ATOMIC_LOAD_ADD, ATOMIC_LOAD_SUB, ATOMIC_LOAD_AND, ATOMIC_LOAD_OR, ATOMIC_LOAD_XOR,
    ATOMIC_LOAD_NAND, ATOMIC_LOAD_MIN, ATOMIC_LOAD_MAX, ATOMIC_LOAD_UMIN, ATOMIC_LOAD_UMAX,
})
# fmt: on

#: The operation that a reduction applies to its lanes.
REDUCTIONS = {
    VECREDUCE_ADD: ADD, VECREDUCE_MUL: MUL, VECREDUCE_AND: AND, VECREDUCE_OR: OR, VECREDUCE_XOR: XOR,
    VECREDUCE_SMIN: SMIN, VECREDUCE_SMAX: SMAX, VECREDUCE_UMIN: UMIN, VECREDUCE_UMAX: UMAX,
    VECREDUCE_FMIN: FMINNUM, VECREDUCE_FMAX: FMAXNUM, VECREDUCE_FMINIMUM: FMINIMUM,
    VECREDUCE_FMAXIMUM: FMAXIMUM, VECREDUCE_SEQ_FADD: FADD, VECREDUCE_SEQ_FMUL: FMUL,
}  # fmt: skip

#: Operations that treat each lane of their vector operands alone.
LANEWISE = INTEGER_ARITHMETIC | FLOAT_ARITHMETIC | CONVERSIONS | {SIGN_EXTEND_INREG, SETCC, VSELECT, FREEZE}

#: The kind of type that an operation's result must have.
RESULT_KIND = dict.fromkeys(INTEGER_ARITHMETIC | OVERFLOW_ARITHMETIC | EXTENSIONS, "integer")
RESULT_KIND |= dict.fromkeys((TRUNCATE, SIGN_EXTEND_INREG, SETCC, FP_TO_SINT, FP_TO_UINT), "integer")
RESULT_KIND |= dict.fromkeys(FLOAT_ARITHMETIC | {FP_EXTEND, FP_ROUND, SINT_TO_FP, UINT_TO_FP}, "float")

TARGET_FORM = {
    CONSTANT: TARGET_CONSTANT,
    FRAME_INDEX: TARGET_FRAME_INDEX,
    GLOBAL_ADDRESS: TARGET_GLOBAL_ADDRESS,
    GLOBAL_TLS_ADDRESS: TARGET_GLOBAL_TLS_ADDRESS,
    EXTERNAL_SYMBOL: TARGET_EXTERNAL_SYMBOL,
    CONSTANT_POOL: TARGET_CONSTANT_POOL,
    JUMP_TABLE: TARGET_JUMP_TABLE,
    BLOCK_ADDRESS: TARGET_BLOCK_ADDRESS,
}
OPERAND_LEAVES = frozenset({*TARGET_FORM.values(), REGISTER, BASIC_BLOCK, RAW_OPERAND})

#: Atomic orderings, at the indices that LLVM gives them.
ORDERINGS = ("", "unordered", "monotonic", "consume", "acquire", "release", "acq_rel", "seq_cst")
