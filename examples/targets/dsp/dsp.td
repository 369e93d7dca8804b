// A 16-bit DSP with short vectors and no 64-bit integers. An instruction is named OPERATION_type.

include "Target.td"

foreach n = 0...15 in {
  def H#n : Register;
  def R#n : Register;
  def D#n : Register;
  def Q#n : Register;
}
def SP : Register;

def Half : RegisterClass<[i16], (sequence "H%u", 0, 15)>;
def Word : RegisterClass<[i32, f32, v2i16], (add (sequence "R%u", 0, 15), SP)>;
def Pair : RegisterClass<[v4i16, v2i32, v2f32], (sequence "D%u", 0, 15)>;
def Quad : RegisterClass<[v4i32, v4f32], (sequence "Q%u", 0, 15)>;

// A legal type, its registers, and the type of a comparison of two such values.
class Kind<ValueType type, RegisterClass registers, ValueType mask, RegisterClass mask_registers = registers> {
  ValueType T = type;
  RegisterClass R = registers;
  ValueType M = mask;
  RegisterClass MR = mask_registers;
}
def I16 : Kind<i16, Half, i16>;
def I32 : Kind<i32, Word, i16, Half>;
def F32 : Kind<f32, Word, i16, Half>;
def V2I16 : Kind<v2i16, Word, v2i16>;
def V4I16 : Kind<v4i16, Pair, v4i16>;
def V2I32 : Kind<v2i32, Pair, v2i32>;
def V4I32 : Kind<v4i32, Quad, v4i32>;
def V2F32 : Kind<v2f32, Pair, v2i32>;
def V4F32 : Kind<v4f32, Quad, v4i32>;

class Unary<string op, Kind to, Kind from>
    : Inst<(outs to.R:$d), (ins from.R:$a), [(set to.R:$d, (to.T (!cast<SDNode>(op) (from.T from.R:$a))))]>;
class Binary<string op, Kind k>
    : Inst<(outs k.R:$d), (ins k.R:$a, k.R:$b), [(set k.R:$d, (k.T (!cast<SDNode>(op) k.R:$a, k.R:$b)))]>;
class Load<string op, Kind k>
    : Inst<(outs k.R:$d), (ins Word:$p), [(set k.R:$d, (k.T (!cast<PatFrag>(op) (i32 Word:$p))))]>;
class Store<string op, Kind k>
    : Inst<(outs), (ins k.R:$v, Word:$p), [(!cast<PatFrag>(op) (k.T k.R:$v), (i32 Word:$p))]>;

multiclass Common<Kind k, list<string> operations, list<string> conditions> {
  foreach op = operations in def !toupper(op) # NAME : Binary<op, k>;
  foreach cc = conditions in
    def SET # !toupper(cc) # NAME
        : Inst<(outs k.MR:$d), (ins k.R:$a, k.R:$b),
               [(set k.MR:$d, (k.M (!cast<PatFrag>("set" # cc) (k.T k.R:$a), k.R:$b)))]>;
  def LOAD # NAME : Load<"load", k>;
  def STORE # NAME : Store<"store", k>;
  def SELECT # NAME : Inst<(outs k.R:$d), (ins Half:$c, k.R:$a, k.R:$b),
                           [(set k.R:$d, (k.T (select Half:$c, k.R:$a, k.R:$b)))]>;
}
multiclass Integer<Kind k>
    : Common<k, ["add", "sub", "mul", "and", "or", "xor", "shl", "srl", "sra"], ["eq", "lt", "ult"]>;
multiclass Float<Kind k> : Common<k, ["fadd", "fsub", "fmul", "fdiv"], ["oeq", "olt", "ole"]>;

foreach k = [I16, I32, V2I16, V4I16, V2I32, V4I32] in defm "_" # k.T : Integer<k>;
foreach k = [F32, V2F32, V4F32] in defm "_" # k.T : Float<k>;

foreach k = [I16, I32] in {
  def MOVE_ # k.T : Inst<(outs k.R:$d), (ins unknown:$value), [(set k.R:$d, (k.T imm:$value))]>;
  foreach op = ["sextloadi8", "zextloadi8"] in def !toupper(op) # _ # k.T : Load<op, k>;
  def TRUNCSTOREI8_ # k.T : Store<"truncstorei8", k>;
}
foreach leaf = [frameindex, globaladdr, constpool] in def : Pat<(i32 leaf:$address), (MOVE_i32 $address)>;

def SIGN_EXTEND_i32 : Unary<"sext", I32, I16>;
def ZERO_EXTEND_i32 : Unary<"zext", I32, I16>;
def TRUNCATE_i16 : Unary<"trunc", I16, I32>;
def SINT_TO_FP_f32 : Unary<"sint_to_fp", F32, I32>;
def FP_TO_SINT_i32 : Unary<"fp_to_sint", I32, F32>;
def : Pat<(i32 (anyext Half:$a)), (ZERO_EXTEND_i32 $a)>;

// Lanes of 16 bits lie in a register in an order of their own, so a cast from or to them takes an
// instruction. Other casts cost nothing.
def dsp_repack : SDNode<"DSPISD::REPACK", SDTUnaryOp>;
foreach k = [I32, F32] in {
  def BITCAST_v2i16_ # k.T : Unary<"dsp_repack", V2I16, k>;
  def BITCAST_ # k.T # _v2i16 : Unary<"dsp_repack", k, V2I16>;
}
foreach k = [V2I32, V2F32] in {
  def BITCAST_v4i16_ # k.T : Unary<"dsp_repack", V4I16, k>;
  def BITCAST_ # k.T # _v4i16 : Unary<"dsp_repack", k, V4I16>;
}
foreach pair = [[I32, F32], [V2I32, V2F32], [V4I32, V4F32]] in {
  defvar a = pair[0];
  defvar b = pair[1];
  def : Pat<(a.T (bitconvert (b.T b.R:$x))), (a.T (COPY $x))>;
  def : Pat<(b.T (bitconvert (a.T a.R:$x))), (b.T (COPY $x))>;
}

// One instruction gives the quotient and the remainder. Either way of declaring the results selects it.
def int_dsp_divm_u16 : Intrinsic<[llvm_i16_ty, llvm_i16_ty], [llvm_i16_ty, llvm_i16_ty], [IntrNoMem]>;
def int_dsp_divm_any : Intrinsic<[llvm_any_ty], [llvm_i16_ty, llvm_i16_ty], [IntrNoMem]>;
def DIVM : Inst<(outs Half:$quotient, Half:$remainder), (ins Half:$a, Half:$b)>;
def : Pat<(int_dsp_divm_u16 i16:$a, i16:$b), (DIVM $a, $b)>;
def : Pat<(int_dsp_divm_any i16:$a, i16:$b), (DIVM $a, $b)>;

def BR : Inst<(outs), (ins unknown:$target), [(br bb:$target)]>;
def BRCOND : Inst<(outs), (ins Half:$c, unknown:$target), [(brcond Half:$c, bb:$target)]>;
def CALL : Inst<(outs), (ins unknown:$callee)>;
def RET : Inst<(outs), (ins)>;
def ADJCALLSTACKDOWN : Inst<(outs), (ins i32imm:$bytes)>;
def ADJCALLSTACKUP : Inst<(outs), (ins i32imm:$bytes)>;
