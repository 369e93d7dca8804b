// NEON. vectors.py makes the target's own nodes here.

def Itself : OutPatFrag<(ops node:$v), (untyped $v)>;
def InQ : OutPatFrag<(ops node:$v), (v2i64 (INSERT_SUBREG (IMPLICIT_DEF), $v, dsub))>;
def OfQ : OutPatFrag<(ops node:$v), (EXTRACT_SUBREG $v, dsub)>;

class Shape<int lanes, string kind, int size> {
  int Lanes = lanes;
  int Bits = size;
  bit IsQ = !eq(!mul(lanes, size), 128);
  ValueType VT = !cast<ValueType>("v" # lanes # kind # size);
  ValueType IntVT = !cast<ValueType>("v" # lanes # "i" # size);
  ValueType Scalar = !cast<ValueType>(kind # !if(!and(!eq(kind, "i"), !lt(size, 32)), 32, size));
  RegisterClass Reg = !if(IsQ, FPR128, FPR64);
  string Bytes = !if(IsQ, "v16i8", "v8i8");
  Operand Lane = Immediate<i64, 0, !sub(!div(128, size), 1)>;
  // The instructions on single lanes take only Q registers.
  OutPatFrag Wide = !if(IsQ, Itself, InQ);
  OutPatFrag Narrow = !if(IsQ, Itself, OfQ);
  SubRegIndex FirstLane = !cond(!eq(size, 8): bsub, !eq(size, 16): hsub, !eq(size, 32): ssub, true: dsub);
}
defvar NarrowInts = [Shape<8, "i", 8>, Shape<16, "i", 8>, Shape<4, "i", 16>, Shape<8, "i", 16>,
                     Shape<2, "i", 32>, Shape<4, "i", 32>];
defvar Ints = NarrowInts # [Shape<2, "i", 64>];
defvar Floats = [Shape<2, "f", 32>, Shape<4, "f", 32>, Shape<2, "f", 64>];
defvar Halves = [Shape<4, "f", 16>, Shape<8, "f", 16>];
defvar Shapes = !listconcat(Ints, Floats, Halves);

// All types of a size share their registers.
foreach type = FPR64.RegTypes in def : Pat<(type (bitconvert FPR64:$n)), (type $n)>;
def : Pat<(bitconvert FPR128:$n), (untyped $n)>;

// Integer arithmetic

def SplatValue : SDNodeXForm<splat_vector, [{ N.ops[0].attr & N.vt.mask }]>;
def splat_amount : PatLeaf<(splat_vector imm), [{ 0 < N.ops[0].attr & N.vt.mask < N.vt.element.bits }], SplatValue>;
def ones : PatLeaf<(splat_vector imm), [{ ~N.ops[0].attr & N.vt.mask == 0 }]>;
def zeros : PatLeaf<(splat_vector imm), [{ N.ops[0].attr & N.vt.mask == 0 }]>;

foreach s = Ints in {
  defvar vt = s.VT;
  foreach stem = [Stem<"ADD", add>, Stem<"SUB", sub>, Stem<"SQADD", saddsat>, Stem<"UQADD", uaddsat>,
                  Stem<"SQSUB", ssubsat>, Stem<"UQSUB", usubsat>, Stem<"USHL", shl>, Stem<"SSHL", null_frag>,
                  Stem<"CMEQ", seteq>, Stem<"CMGT", setgt>, Stem<"CMGE", setge>, Stem<"CMHI", setugt>,
                  Stem<"CMHS", setuge>] in
    def stem.Name # vt : TypedBinary<s.Reg, vt, stem.Op>;
  def ABS # vt : TypedUnary<s.Reg, vt, abs>;
  def NEG # vt : Inst<(outs s.Reg:$d), (ins s.Reg:$n), [(set s.Reg:$d, (sub zeros, vt:$n))]>;

  // A negative amount shifts right.
  defvar NEG = !cast<Instruction>("NEG" # vt);
  def : Pat<(srl vt:$n, $m), (!cast<Instruction>("USHL" # vt) $n, (NEG $m))>;
  def : Pat<(sra vt:$n, $m), (!cast<Instruction>("SSHL" # vt) $n, (NEG $m))>;
  foreach stem = [Stem<"SHL", shl>, Stem<"USHR", srl>, Stem<"SSHR", sra>] in
    def stem.Name # vt # _shift : Inst<(outs s.Reg:$d), (ins s.Reg:$n, Immediate<i32, 1, !sub(s.Bits, 1)>:$amount),
                                       [(set s.Reg:$d, (stem.Op vt:$n, splat_amount:$amount))]>;
}

foreach s = NarrowInts in {
  defvar vt = s.VT;
  foreach stem = [Stem<"MUL", mul>, Stem<"SMIN", smin>, Stem<"SMAX", smax>, Stem<"UMIN", umin>,
                  Stem<"UMAX", umax>] in
    def stem.Name # vt : TypedBinary<s.Reg, vt, stem.Op>;
  def CLZ # vt : TypedUnary<s.Reg, vt, ctlz>;
}

foreach s = Ints[0...1] in {
  defvar reg = s.Reg;
  foreach stem = [Stem<"AND", and>, Stem<"ORR", or>, Stem<"EOR", xor>] in
    def stem.Name # s.VT : Binary<reg, stem.Op>;
  def BIC # s.VT : Inst<(outs reg:$d), (ins reg:$n, reg:$m), [(set reg:$d, (and $n, (xor $m, ones)))]>;
  def NOT # s.VT : Inst<(outs reg:$d), (ins reg:$n), [(set reg:$d, (xor $n, ones))]>;
  def BSP # s.VT : Inst<(outs reg:$d), (ins reg:$mask, reg:$n, reg:$m), [(set reg:$d, (vselect $mask, $n, $m))]>;
  def CNT # s.VT : TypedUnary<reg, s.VT, ctpop>;
  def RBIT # s.VT : TypedUnary<reg, s.VT, bitreverse>;
}

// From a D register to a Q register of as many lanes, and back.
foreach s = !filter(s, NarrowInts, !not(s.IsQ)) in {
  defvar narrow = s.VT;
  defvar wide = !cast<ValueType>("v" # s.Lanes # "i" # !mul(2, s.Bits));
  foreach sign = ["S", "U"] in {
    def sign # SHLL # narrow # _shift : Inst<(outs FPR128:$d), (ins FPR64:$n, i32imm:$amount)>;
    defvar extend = !if(!eq(sign, "S"), sext, zext);
    def sign # MULL # narrow # _ # wide
        : Inst<(outs FPR128:$d), (ins FPR64:$n, FPR64:$m),
               !if(!eq(s.Bits, 32), [], [(set FPR128:$d, (mul (extend narrow:$n), (extend narrow:$m)))])>;
  }
  def : Pat<(wide (sext narrow:$n)), (!cast<Instruction>("SSHLL" # narrow # "_shift") $n, 0)>;
  foreach extend = [zext, anyext] in
    def : Pat<(wide (extend narrow:$n)), (!cast<Instruction>("USHLL" # narrow # "_shift") $n, 0)>;
  def XTN # narrow : Inst<(outs FPR64:$d), (ins FPR128:$n), [(set FPR64:$d, (narrow (trunc wide:$n)))]>;
}

// Floating point

foreach s = Floats in {
  defvar vt = s.VT;
  defvar reg = s.Reg;
  foreach stem = FloatSign in def stem.Name # vt : TypedUnary<reg, vt, stem.Op>;
  let Uses = [FPCR] in {
    foreach stem = FloatBinary # [Stem<"FCMEQ", setoeq>, Stem<"FCMGT", setogt>, Stem<"FCMGE", setoge>] in
      def stem.Name # vt : TypedBinary<reg, vt, stem.Op>;
    foreach stem = FloatUnary in def stem.Name # vt : TypedUnary<reg, vt, stem.Op>;
    def FMLA # vt : Inst<(outs reg:$d), (ins reg:$a, reg:$n, reg:$m), [(set reg:$d, (fma vt:$n, $m, $a))]>;
    foreach stem = [Stem<"SCVTF", sint_to_fp>, Stem<"UCVTF", uint_to_fp>] in
      def stem.Name # vt : Inst<(outs reg:$d), (ins reg:$n), [(set reg:$d, (vt (stem.Op s.IntVT:$n)))]>;
    foreach stem = [Stem<"FCVTZS", to_signed>, Stem<"FCVTZU", to_unsigned>] in
      def stem.Name # vt : Inst<(outs reg:$d), (ins reg:$n), [(set reg:$d, (s.IntVT (stem.Op vt:$n)))]>;
  }
}

let Uses = [FPCR] in
foreach s = [Halves[0], Floats[0]] in {
  def FCVTL # s.IntVT : Inst<(outs FPR128:$d), (ins FPR64:$n), [(set FPR128:$d, (fpextend s.VT:$n))]>;
  def FCVTN # s.IntVT : Inst<(outs FPR64:$d), (ins FPR128:$n), [(set FPR64:$d, (s.VT (fpround FPR128:$n)))]>;
}

// Lanes

def duplane : SDNode<"AArch64ISD::DUPLANE", SDTUniform<1>, [SDNPAttribute]>;
def InLane : OutPatFrag<(ops node:$x, node:$index), (v2i64 (INSERT_SUBREG (IMPLICIT_DEF), $x, $index))>;

foreach s = !filter(s, Ints, s.IsQ) in {
  defvar reg = !if(!eq(s.Bits, 64), GPR64, GPR32);
  def INSvi # s.Bits # gpr : Inst<(outs FPR128:$d), (ins FPR128:$n, s.Lane:$lane, reg:$x)>;
  def INSvi # s.Bits # lane : Inst<(outs FPR128:$d), (ins FPR128:$n, s.Lane:$to, FPR128:$m, s.Lane:$from)>;
  def UMOVvi # s.Bits : Inst<(outs reg:$d), (ins FPR128:$n, s.Lane:$lane)>;
  def DUPi # s.Bits : Inst<(outs !cast<RegisterClass>("FPR" # s.Bits):$d), (ins FPR128:$n, s.Lane:$lane)>;
  if !lt(s.Bits, 32) then
    def SMOVvi # s.Bits # to32 : Inst<(outs GPR32:$d), (ins FPR128:$n, s.Lane:$lane)>;
}

foreach s = Ints in {
  defvar vt = s.VT;
  defvar Wide = s.Wide;
  defvar INS = !cast<Instruction>("INSvi" # s.Bits # "gpr");
  def DUP # vt # gpr : Inst<(outs s.Reg:$d), (ins !if(!eq(s.Bits, 64), GPR64, GPR32):$x),
                            [(set s.Reg:$d, (vt (splat_vector $x)))]>;
  def DUP # vt # lane : Inst<(outs s.Reg:$d), (ins FPR128:$n, s.Lane:$lane)>;
  def : Pat<(insertelt vt:$n, s.Scalar:$x, imm:$lane), (s.Narrow (INS (Wide $n), $lane, $x))>;
  def : Pat<(vt (scalar_to_vector s.Scalar:$x)), (s.Narrow (INS (IMPLICIT_DEF), 0, $x))>;
  def : Pat<(extractelt vt:$n, imm:$lane), (!cast<Instruction>("UMOVvi" # s.Bits) (Wide $n), $lane)>;
  if !lt(s.Bits, 32) then {
    def : Pat<(and (extractelt vt:$n, imm:$lane), !sub(!shl(1, s.Bits), 1)),
              (!cast<Instruction>("UMOVvi" # s.Bits) (Wide $n), $lane)>;
    def : Pat<(sext_inreg (extractelt vt:$n, imm:$lane), !cast<ValueType>("i" # s.Bits)),
              (!cast<Instruction>("SMOVvi" # s.Bits # "to32") (Wide $n), $lane)>;
  }
}

foreach s = Floats # Halves in {
  defvar vt = s.VT;
  defvar Wide = s.Wide;
  defvar INS = !cast<Instruction>("INSvi" # s.Bits # "lane");
  def : Pat<(vt (splat_vector s.Scalar:$x)), (!cast<Instruction>("DUP" # s.IntVT # "lane") (InLane $x, s.FirstLane), 0)>;
  def : Pat<(insertelt vt:$n, s.Scalar:$x, imm:$lane), (s.Narrow (INS (Wide $n), $lane, (InLane $x, s.FirstLane), 0))>;
  def : Pat<(vt (scalar_to_vector s.Scalar:$x)), (INSERT_SUBREG (IMPLICIT_DEF), $x, s.FirstLane)>;
  def : Pat<(s.Scalar (extractelt vt:$n, 0)), (EXTRACT_SUBREG $n, s.FirstLane)>;
  def : Pat<(s.Scalar (extractelt vt:$n, imm:$lane)), (!cast<Instruction>("DUPi" # s.Bits) (Wide $n), $lane)>;
}

foreach s = Shapes in {
  defvar vt = s.VT;
  def : Pat<(duplane vt:$n, $lane), (!cast<Instruction>("DUP" # s.IntVT # "lane") (s.Wide $n), $lane)>;
  def : Pat<(insertelt vt:$n, (extractelt vt:$m, imm:$from), imm:$to),
            (s.Narrow (!cast<Instruction>("INSvi" # s.Bits # "lane") (s.Wide $n), $to, (s.Wide $m), $from))>;
  if !not(s.IsQ) then {
    def : Pat<(vt (extract_subvector FPR128:$n, 0)), (OfQ $n)>;
    def : Pat<(vt (extract_subvector FPR128:$n, s.Lanes)), (DUPi64 $n, 1)>;
    def : Pat<(pad_vector vt:$n), (INSERT_SUBREG (IMPLICIT_DEF), $n, dsub)>;
    def : Pat<(concat_vectors vt:$low, vt:$high), (INSvi64lane (InQ $low), 1, (InQ $high), 0)>;
  }
}

// Splats of constants

def byte : Immediate<i32, 0, 255>;
def splat_byte : PatLeaf<(splat_vector imm), [{ N.ops[0].attr & N.vt.mask < 256 }], SplatValue>;
def MOVID : Inst<(outs FPR64:$d), (ins byte:$bytes)>;
def MOVIv2d_ns : Inst<(outs FPR128:$d), (ins byte:$bytes)>;
let AddedComplexity = 1 in
foreach MOVI = [MOVID, MOVIv2d_ns] in {
  def : Pat<(zeros), (MOVI 0)>;
  def : Pat<(ones), (MOVI 255)>;
}
foreach s = NarrowInts in {
  defvar source = [(set s.Reg:$d, (s.VT splat_byte:$value))];
  if !eq(s.Bits, 8) then
    def MOVIv # s.Lanes # b_ns : Inst<(outs s.Reg:$d), (ins byte:$value), source>;
  else
    def MOVI # s.VT : Inst<(outs s.Reg:$d), (ins byte:$value, OperandWithDefaultOps<i32, (ops 0)>:$shift), source>;
}

// Permutations

def ext : SDNode<"AArch64ISD::EXT", SDTUniform<2>, [SDNPAttribute]>;
def tbl : SDNode<"AArch64ISD::TBL", SDTypeProfile<1, 2, [SDTCisSameAs<0, 2>]>>;

foreach name = ["ZIP1", "ZIP2", "UZP1", "UZP2", "TRN1", "TRN2"] in {
  defvar op = SDNode<"AArch64ISD::" # name, SDTIntBinOp>;
  foreach s = Ints in def name # s.VT : TypedBinary<s.Reg, s.VT, op>;
}
foreach size = [16, 32, 64] in {
  defvar op = SDNode<"AArch64ISD::REV" # size, SDTIntUnaryOp>;
  foreach s = !filter(s, Ints, !lt(s.Bits, size)) in def REV # size # s.VT : TypedUnary<s.Reg, s.VT, op>;
}
foreach s = Ints[0...1] in {
  defvar reg = s.Reg;
  def EXT # s.VT : Inst<(outs reg:$d), (ins reg:$n, reg:$m, Immediate<i32, 0, !sub(s.Lanes, 1)>:$bytes),
                        [(set reg:$d, (ext $n, $m, $bytes))]>;
  def TBL # s.VT # One : Inst<(outs reg:$d), (ins FPR128:$table, reg:$indices),
                              [(set reg:$d, (tbl $table, $indices))]>;
}

// Reductions leave their result in the first lane of a register.

foreach s = !filter(s, NarrowInts, !gt(s.Lanes, 2)) in
  foreach stem = [Stem<"ADDV", vecreduce_add>, Stem<"SMINV", vecreduce_smin>, Stem<"SMAXV", vecreduce_smax>,
                  Stem<"UMINV", vecreduce_umin>, Stem<"UMAXV", vecreduce_umax>] in {
    defvar name = stem.Name # s.VT # "v";
    def name : Inst<(outs !cast<RegisterClass>("FPR" # s.Bits):$d), (ins s.Reg:$n)>;
    def : Pat<(i32 (stem.Op s.VT:$n)), (UMOVvi32 (InLane (!cast<Instruction>(name) $n), s.FirstLane), 0)>;
  }
def ADDPv2i64p : Inst<(outs FPR64:$d), (ins FPR128:$n)>;
def : Pat<(i64 (vecreduce_add v2i64:$n)), (COPY_TO_REGCLASS (ADDPv2i64p $n), GPR64)>;
