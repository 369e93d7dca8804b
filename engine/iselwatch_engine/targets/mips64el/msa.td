// The MIPS SIMD Architecture. Lanes of floats are moved and shuffled as integers.

defvar V = MSA128D;

class Format<string letter, int size> {
  string Suffix = "_" # letter;
  int Bits = size;
  ValueType VT = !cast<ValueType>("v" # !div(128, size) # "i" # size);
  RegisterClass Scalar = !if(!eq(size, 64), GPR64, GPR32);
  Operand Lane = Immediate<i64, 0, !sub(!div(128, size), 1)>;
}
defvar Formats = [Format<"B", 8>, Format<"H", 16>, Format<"W", 32>, Format<"D", 64>];

class Stem<string name, SDPatternOperator operator> {
  string Name = name;
  SDPatternOperator Op = operator;
}
class VectorUnary<ValueType type, SDPatternOperator op, ValueType result = type>
    : Inst<(outs V:$d), (ins V:$s), [(set V:$d, (result (op type:$s)))]>;
class VectorBinary<ValueType type, SDPatternOperator op>
    : Inst<(outs V:$d), (ins V:$s, V:$t), [(set V:$d, (op type:$s, type:$t))]>;

def SplatValue : SDNodeXForm<splat_vector, [{ signed(splat_value(N), N.vt.element.bits) }]>;
class Splat<int min, int max>
    : PatLeaf<(splat_vector imm), min # " <= signed(splat_value(N), N.vt.element.bits) <= " # max, SplatValue>;
class VectorImmediate<ValueType type, SDPatternOperator op, int max>
    : Inst<(outs V:$d), (ins V:$s, Immediate<i32, 0, max>:$value),
           [(set V:$d, (op type:$s, Splat<0, max>:$value))]>;

// An offset is ten bits, scaled by the size of a lane; so those of doublewords reach furthest.
def VectorAddress : ComplexPattern<i64, 2, "select_vector_address">;
def vector_offset : Immediate<i64, -4096, 4088, 8>;
def LD_D : Load<V, [load], vector_offset, VectorAddress>;
def ST_D : Store<V, store, vector_offset, VectorAddress>;
def : Pat<(bitconvert V:$s), (untyped $s)>;

def AND_V : Binary<V, and>;
def OR_V : Binary<V, or>;
def XOR_V : Binary<V, xor>;
def NOR_V : Binary<V>;
def BSEL_V : Inst<(outs V:$d), (ins V:$mask, V:$if_false, V:$if_true),
                  [(set V:$d, (vselect $mask, $if_true, $if_false))]>;
def : Pat<(xor V:$s, Splat<-1, -1>), (NOR_V $s, $s)>;

def splati : SDNode<"MipsISD::SPLATI", SDTIntUnaryOp, [SDNPAttribute]>;
def vshf : SDNode<"MipsISD::VSHF", SDTIntTernaryOp>;
defvar Permutations = !foreach(name, ["ILVR", "ILVL", "ILVEV", "ILVOD", "PCKEV", "PCKOD"],
                               Stem<name, SDNode<"MipsISD::" # name, SDTIntBinOp>>);

foreach f = Formats in {
  defvar vt = f.VT;
  foreach stem = [Stem<"ADDV", add>, Stem<"SUBV", sub>, Stem<"MULV", mul>, Stem<"DIV_S", sdiv>,
                  Stem<"DIV_U", udiv>, Stem<"MOD_S", srem>, Stem<"MOD_U", urem>, Stem<"SLL", shl>,
                  Stem<"SRL", srl>, Stem<"SRA", sra>, Stem<"MIN_S", smin>, Stem<"MIN_U", umin>,
                  Stem<"MAX_S", smax>, Stem<"MAX_U", umax>, Stem<"ADDS_S", saddsat>, Stem<"ADDS_U", uaddsat>,
                  Stem<"SUBS_S", ssubsat>, Stem<"SUBS_U", usubsat>, Stem<"CEQ", seteq>, Stem<"CLT_S", setlt>,
                  Stem<"CLT_U", setult>, Stem<"CLE_S", setle>, Stem<"CLE_U", setule>] # Permutations in
    def stem.Name # f.Suffix : VectorBinary<vt, stem.Op>;
  foreach stem = [Stem<"SLLI", shl>, Stem<"SRLI", srl>, Stem<"SRAI", sra>] in
    def stem.Name # f.Suffix : VectorImmediate<vt, stem.Op, !sub(f.Bits, 1)>;
  def ADDVI # f.Suffix : VectorImmediate<vt, add, 31>;
  def NLZC # f.Suffix : VectorUnary<vt, ctlz>;
  def PCNT # f.Suffix : VectorUnary<vt, ctpop>;

  def LDI # f.Suffix : Inst<(outs V:$d), (ins Immediate<i32, -512, 511>:$value),
                            [(set V:$d, (vt Splat<-512, 511>:$value))]>;
  def FILL # f.Suffix : Inst<(outs V:$d), (ins f.Scalar:$x), [(set V:$d, (vt (splat_vector $x)))]>;
  def SPLATI # f.Suffix : Inst<(outs V:$d), (ins V:$s, f.Lane:$lane), [(set V:$d, (splati vt:$s, $lane))]>;
  def INSERT # f.Suffix : Inst<(outs V:$d), (ins V:$s, f.Scalar:$x, f.Lane:$lane),
                               [(set V:$d, (insertelt vt:$s, $x, imm:$lane))]>;
  def COPY_S # f.Suffix : Inst<(outs f.Scalar:$d), (ins V:$s, f.Lane:$lane),
                               [(set f.Scalar:$d, (extractelt vt:$s, imm:$lane))]>;
  def VSHF # f.Suffix : Inst<(outs V:$d), (ins V:$mask, V:$s, V:$t), [(set V:$d, (vshf vt:$mask, $s, $t))]>;
}

foreach f = Formats[2...3] in {
  defvar vt = !if(!eq(f.Bits, 32), v4f32, v2f64);
  foreach stem = [Stem<"FADD", fadd>, Stem<"FSUB", fsub>, Stem<"FMUL", fmul>, Stem<"FDIV", fdiv>,
                  Stem<"FMIN", fminnum>, Stem<"FMAX", fmaxnum>, Stem<"FCEQ", setoeq>, Stem<"FCLT", setolt>,
                  Stem<"FCLE", setole>, Stem<"FCNE", setone>, Stem<"FCOR", seto>, Stem<"FCUEQ", setueq>,
                  Stem<"FCULT", setult>, Stem<"FCULE", setule>, Stem<"FCUNE", setune>, Stem<"FCUN", setuo>] in
    def stem.Name # f.Suffix : VectorBinary<vt, stem.Op>;
  def FSQRT # f.Suffix : VectorUnary<vt, fsqrt>;
  def FRINT # f.Suffix : VectorUnary<vt, frint>;
  def FMADD # f.Suffix : Inst<(outs V:$d), (ins V:$a, V:$s, V:$t), [(set V:$d, (fma vt:$s, $t, $a))]>;
  def FFINT_S # f.Suffix : VectorUnary<f.VT, sint_to_fp, vt>;
  def FFINT_U # f.Suffix : VectorUnary<f.VT, uint_to_fp, vt>;
  def FTRUNC_S # f.Suffix : VectorUnary<vt, fp_to_sint, f.VT>;
  def FTRUNC_U # f.Suffix : VectorUnary<vt, fp_to_uint, f.VT>;
}
