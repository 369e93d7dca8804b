// The shared opcodes, and the usual fragments of them.

def SDTNone : SDTypeProfile<0, 0>;
def SDTLeaf : SDTypeProfile<1, 0>;
def SDTIntLeaf : SDTypeProfile<1, 0, [SDTCisInt<0>]>;
def SDTFPLeaf : SDTypeProfile<1, 0, [SDTCisFP<0>]>;
def SDTPtrLeaf : SDTypeProfile<1, 0, [SDTCisPtrTy<0>]>;
def SDTUnaryOp : SDTypeProfile<1, 1>;

// The result and all operands have one type.
class SDTUniform<int operands, list<SDTypeConstraint> kind = []>
    : SDTypeProfile<1, operands, kind # !foreach(n, !range(operands), SDTCisSameAs<0, !add(n, 1)>)>;
def SDTIntUnaryOp : SDTUniform<1, [SDTCisInt<0>]>;
def SDTIntBinOp : SDTUniform<2, [SDTCisInt<0>]>;
def SDTIntTernaryOp : SDTUniform<3, [SDTCisInt<0>]>;
def SDTFPUnaryOp : SDTUniform<1, [SDTCisFP<0>]>;
def SDTFPBinOp : SDTUniform<2, [SDTCisFP<0>]>;
def SDTFPTernaryOp : SDTUniform<3, [SDTCisFP<0>]>;

class SDTConvert<list<SDTypeConstraint> kinds> : SDTypeProfile<1, 1, kinds # [SDTCisSameNumEltsAs<0, 1>]>;
def SDTIntExtendOp : SDTConvert<[SDTCisInt<0>, SDTCisInt<1>, SDTCisOpSmallerThanOp<1, 0>]>;
def SDTIntTruncOp : SDTConvert<[SDTCisInt<0>, SDTCisInt<1>, SDTCisOpSmallerThanOp<0, 1>]>;
def SDTFPExtendOp : SDTConvert<[SDTCisFP<0>, SDTCisFP<1>, SDTCisOpSmallerThanOp<1, 0>]>;
def SDTFPRoundOp : SDTConvert<[SDTCisFP<0>, SDTCisFP<1>, SDTCisOpSmallerThanOp<0, 1>]>;
def SDTIntToFPOp : SDTConvert<[SDTCisFP<0>, SDTCisInt<1>]>;
def SDTFPToIntOp : SDTConvert<[SDTCisInt<0>, SDTCisFP<1>]>;

def SDTOverflowOp : SDTypeProfile<2, 2, [SDTCisInt<0>, SDTCisInt<1>, SDTCisSameAs<0, 2>, SDTCisSameAs<0, 3>]>;
def SDTSetCC : SDTypeProfile<1, 2, [SDTCisInt<0>, SDTCisSameAs<1, 2>, SDTCisSameNumEltsAs<0, 1>]>;
def SDTSelect : SDTypeProfile<1, 3, [SDTCisInt<1>, SDTCisSameAs<0, 2>, SDTCisSameAs<0, 3>]>;
def SDTVecReduce : SDTypeProfile<1, 1, [SDTCisVec<1>]>;
def SDTLoad : SDTypeProfile<1, 1, [SDTCisPtrTy<1>]>;
def SDTStore : SDTypeProfile<0, 2, [SDTCisPtrTy<1>]>;
def SDTAtomicUpdate : SDTypeProfile<1, 2, [SDTCisPtrTy<1>, SDTCisSameAs<0, 2>]>;
def SDTAtomicCmpSwap : SDTypeProfile<1, 3, [SDTCisPtrTy<1>, SDTCisSameAs<0, 2>, SDTCisSameAs<0, 3>]>;

class Shared<string name, SDTypeProfile profile, list<SDNodeProperty> properties = []>
    : SDNode<"ISD::" # !toupper(name), profile, properties>;

// Leaves

def imm : SDNode<"ISD::CONSTANT", SDTIntLeaf>;
def timm : SDNode<"ISD::TARGET_CONSTANT", SDTIntLeaf>;
def fpimm : SDNode<"ISD::CONSTANT_FP", SDTFPLeaf>;
def undef : SDNode<"ISD::UNDEF", SDTLeaf>;
def bb : SDNode<"ISD::BASIC_BLOCK", SDTLeaf>;

multiclass Address<string opcode> {
  def NAME : SDNode<"ISD::" # opcode, SDTPtrLeaf>;
  def t # NAME : SDNode<"ISD::TARGET_" # opcode, SDTPtrLeaf>;
}
defm frameindex : Address<"FRAME_INDEX">;
defm globaladdr : Address<"GLOBAL_ADDRESS">;
defm globaltlsaddr : Address<"GLOBAL_TLS_ADDRESS">;
defm externalsym : Address<"EXTERNAL_SYMBOL">;
defm constpool : Address<"CONSTANT_POOL">;
defm jumptable : Address<"JUMP_TABLE">;
defm blockaddress : Address<"BLOCK_ADDRESS">;

class ImmLeaf<ValueType type, code predicate, SDNodeXForm transform = NOOP_SDNodeXForm>
    : PatLeaf<(type imm), predicate, transform>;
class TImmLeaf<ValueType type, code predicate, SDNodeXForm transform = NOOP_SDNodeXForm>
    : PatLeaf<(type timm), predicate, transform>;
// The code sees the bit pattern as UImm.
class FPImmLeaf<ValueType type, code predicate, SDNodeXForm transform = NOOP_SDNodeXForm>
    : PatLeaf<(type fpimm), predicate, transform>;

// An instruction's operand that also matches the constants that fit in it.
class Immediate<ValueType type, int min, int max, int step = 1>
    : Operand<type>,
      ImmLeaf<type, min # " <= Imm <= " # max # !if(!eq(step, 1), "", " and Imm % " # step # " == 0")> {
  let Min = min;
  let Max = max;
  let Step = step;
}

// Arithmetic

foreach name = ["add", "mul", "mulhs", "mulhu", "and", "or", "xor", "smin", "smax", "umin", "umax",
                "saddsat", "uaddsat"] in
  def name : Shared<name, SDTIntBinOp, [SDNPCommutative]>;
foreach name = ["sub", "sdiv", "udiv", "srem", "urem", "shl", "srl", "sra", "rotl", "rotr", "ssubsat",
                "usubsat", "sshlsat", "ushlsat"] in
  def name : Shared<name, SDTIntBinOp>;
foreach name = ["abs", "ctpop", "ctlz", "cttz", "ctlz_zero_undef", "cttz_zero_undef", "bswap", "bitreverse"]
                in
  def name : Shared<name, SDTIntUnaryOp>;
foreach name = ["fshl", "fshr"] in
  def name : Shared<name, SDTIntTernaryOp>;
foreach name = ["saddo", "uaddo", "smulo", "umulo"] in
  def name : Shared<name, SDTOverflowOp, [SDNPCommutative]>;
foreach name = ["ssubo", "usubo"] in
  def name : Shared<name, SDTOverflowOp>;

foreach name = ["fadd", "fmul", "fminnum", "fmaxnum", "fminimum", "fmaximum"] in
  def name : Shared<name, SDTFPBinOp, [SDNPCommutative]>;
foreach name = ["fsub", "fdiv", "frem", "fpow"] in
  def name : Shared<name, SDTFPBinOp>;
foreach name = ["fneg", "fabs", "fsqrt", "ffloor", "fceil", "ftrunc", "frint", "fnearbyint", "fround",
                "froundeven", "fsin", "fcos", "fexp2", "flog2"] in
  def name : Shared<name, SDTFPUnaryOp>;
def fma : SDNode<"ISD::FMA", SDTFPTernaryOp, [SDNPCommutative]>;
def fcopysign : SDNode<"ISD::FCOPYSIGN", SDTypeProfile<1, 2, [SDTCisFP<0>, SDTCisSameAs<0, 1>, SDTCisFP<2>]>>;

// Conversions

def sext : SDNode<"ISD::SIGN_EXTEND", SDTIntExtendOp>;
def zext : SDNode<"ISD::ZERO_EXTEND", SDTIntExtendOp>;
def anyext : SDNode<"ISD::ANY_EXTEND", SDTIntExtendOp>;
def trunc : SDNode<"ISD::TRUNCATE", SDTIntTruncOp>;
def sext_inreg : SDNode<"ISD::SIGN_EXTEND_INREG", SDTIntUnaryOp, [SDNPAttribute]>;
def assertsext : SDNode<"ISD::ASSERT_SEXT", SDTIntUnaryOp, [SDNPAttribute]>;
def assertzext : SDNode<"ISD::ASSERT_ZEXT", SDTIntUnaryOp, [SDNPAttribute]>;
def bitconvert : SDNode<"ISD::BITCAST", SDTypeProfile<1, 1, [SDTCisSameSizeAs<0, 1>]>>;
def fpextend : SDNode<"ISD::FP_EXTEND", SDTFPExtendOp>;
def fpround : SDNode<"ISD::FP_ROUND", SDTFPRoundOp>;
foreach name = ["sint_to_fp", "uint_to_fp"] in
  def name : Shared<name, SDTIntToFPOp>;
foreach name = ["fp_to_sint", "fp_to_uint", "fp_to_sint_sat", "fp_to_uint_sat", "lround", "lrint"] in
  def name : Shared<name, SDTFPToIntOp>;

// Conditions and control

def setcc : SDNode<"ISD::SETCC", SDTSetCC, [SDNPAttribute]>;
foreach name = ["select", "vselect"] in
  def name : Shared<name, SDTSelect>;

// SETLT is a condition code, and (setlt a, b) is short for (setcc a, b, SETLT).
class CondCode;
foreach name = ["eq", "ne", "lt", "le", "gt", "ge", "ult", "ule", "ugt", "uge", "oeq", "one", "olt", "ole",
                "ogt", "oge", "ueq", "une", "o", "uo"] in {
  defvar record = "SET" # !toupper(name);
  def record : CondCode;
  def "set" # name : PatFrag<(ops node:$a, node:$b), (setcc node:$a, node:$b, !cast<CondCode>(record))>;
}

def br : SDNode<"ISD::BR", SDTypeProfile<0, 1>, [SDNPHasChain]>;
def brcond : SDNode<"ISD::BRCOND", SDTypeProfile<0, 2, [SDTCisInt<0>]>, [SDNPHasChain]>;
def brind : SDNode<"ISD::BRIND", SDTypeProfile<0, 1, [SDTCisPtrTy<0>]>, [SDNPHasChain]>;
foreach name = ["trap", "debugtrap"] in
  def name : Shared<name, SDTNone, [SDNPHasChain]>;

// Vectors

def build_vector : SDNode<"ISD::BUILD_VECTOR", SDTypeProfile<1, -1, [SDTCisVec<0>]>>;
def concat_vectors : SDNode<"ISD::CONCAT_VECTORS", SDTypeProfile<1, -1, [SDTCisVec<0>]>>;
foreach name = ["splat_vector", "scalar_to_vector"] in
  def name : Shared<name, SDTypeProfile<1, 1, [SDTCisVec<0>]>>;
def insertelt : SDNode<"ISD::INSERT_VECTOR_ELT",
                       SDTypeProfile<1, 3, [SDTCisVec<0>, SDTCisSameAs<0, 1>, SDTCisPtrTy<3>]>>;
def extractelt : SDNode<"ISD::EXTRACT_VECTOR_ELT", SDTypeProfile<1, 2, [SDTCisVec<1>, SDTCisPtrTy<2>]>>;
def extract_subvector : SDNode<"ISD::EXTRACT_SUBVECTOR",
                               SDTypeProfile<1, 2, [SDTCisSubVecOfVec<0, 1>, SDTCisPtrTy<2>]>>;
def pad_vector : SDNode<"ISD::PAD_VECTOR", SDTypeProfile<1, 1, [SDTCisSubVecOfVec<1, 0>]>>;
// A fragment's code finds the mask in N.attr.
def vector_shuffle : SDNode<"ISD::VECTOR_SHUFFLE", SDTUniform<2, [SDTCisVec<0>]>>;
foreach name = ["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax", "fmin", "fmax",
                "fminimum", "fmaximum"] in
  def vecreduce_ # name : Shared<"vecreduce_" # name, SDTVecReduce>;

def immAllZerosV : PatLeaf<(build_vector), [{ splat_value(N) == 0 }]>;
def immAllOnesV : PatLeaf<(build_vector), [{ splat_value(N) == N.vt.mask }]>;

def not : PatFrag<(ops node:$x), (xor node:$x, -1)>;
def ineg : PatFrag<(ops node:$x), (sub 0, node:$x)>;
def vnot : PatFrag<(ops node:$x), (xor node:$x, immAllOnesV)>;

// Memory

defvar Reads = [SDNPHasChain, SDNPMemOperand, SDNPMayLoad];
defvar Writes = [SDNPHasChain, SDNPMemOperand, SDNPMayStore];
defvar Updates = Reads # [SDNPMayStore];

def ld : SDNode<"ISD::LOAD", SDTLoad, Reads>;
def st : SDNode<"ISD::STORE", SDTStore, Writes>;
def atomic_load : SDNode<"ISD::ATOMIC_LOAD", SDTLoad, Reads>;
def atomic_store : SDNode<"ISD::ATOMIC_STORE", SDTStore, Writes>;
def atomic_cmp_swap : SDNode<"ISD::ATOMIC_CMP_SWAP", SDTAtomicCmpSwap, Updates>;
def atomic_fence : SDNode<"ISD::ATOMIC_FENCE", SDTypeProfile<0, 1>, [SDNPHasChain]>;

class LoadFrag<SDPatternOperator base, code predicate>
    : PatFrag<(ops node:$address), (base node:$address), predicate>;
class StoreFrag<SDPatternOperator base, code predicate>
    : PatFrag<(ops node:$value, node:$address), (base node:$value, node:$address), predicate>;

def load : LoadFrag<ld, [{ N.attr.vt is N.vt }]>;
def extload : LoadFrag<ld, [{ N.attr.extension == isd.ANY_EXTEND }]>;
def sextload : LoadFrag<ld, [{ N.attr.extension == isd.SIGN_EXTEND }]>;
def zextload : LoadFrag<ld, [{ N.attr.extension == isd.ZERO_EXTEND }]>;
def store : StoreFrag<st, [{ N.attr.vt is N.ops[1].vt }]>;
def truncstore : StoreFrag<st, [{ N.attr.vt is not N.ops[1].vt }]>;

// sextloadi8, truncstorei16 and so on; with `v`, as in sextloadvi8, of a vector's elements.
foreach type = ["i8", "i16", "i32", "f32"] in
  foreach shape = ["", "v"] in {
    defvar test = "N.attr.vt" # !if(!empty(shape), "", ".element") # " is " # type;
    foreach base = [extload, sextload, zextload] in def base # shape # type : LoadFrag<base, test>;
    def truncstore # shape # type : StoreFrag<truncstore, test>;
  }

// atomic_load_i8, atomic_swap_i16, atomic_load_add_i32 and so on, by the type in memory.
defvar AtomicTypes = ["i8", "i16", "i32", "i64"];
foreach type = AtomicTypes in {
  defvar test = "N.attr.vt is " # type;
  def atomic_load_ # type : LoadFrag<atomic_load, test>;
  def atomic_store_ # type : StoreFrag<atomic_store, test>;
  def atomic_cmp_swap_ # type : PatFrag<(ops node:$address, node:$old, node:$new),
                                        (atomic_cmp_swap node:$address, node:$old, node:$new), test>;
}
foreach update = ["swap", "load_add", "load_sub", "load_and", "load_or", "load_xor", "load_nand", "load_min",
                  "load_max", "load_umin", "load_umax"] in {
  defvar name = "atomic_" # update;
  def name : Shared<name, SDTAtomicUpdate, Updates>;
  foreach type = AtomicTypes in
    def name # _ # type : PatFrag<(ops node:$address, node:$value),
                                  (!cast<SDNode>(name) node:$address, node:$value), "N.attr.vt is " # type>;
}
