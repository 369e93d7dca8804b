// Scalar floating point. Half precision is only converted, and f128 only moved.

def fcmp : SDNode<"AArch64ISD::FCMP", SDTCompare, [SDNPOutGlue]>;
def fpzero : PatLeaf<(fpimm), [{ UImm == 0 }]>;
def fpimm8 : PatLeaf<(fpimm), [{ target.float_immediate(N) is not None }],
                     SDNodeXForm<fpimm, [{ target.float_immediate(N) }]>>;
def BitPattern : SDNodeXForm<fpimm, [{ signed(UImm, N.vt.bits) }]>;

// The operations that scalars and vectors share, by the stem of the instruction's name.
class Stem<string name, SDPatternOperator operator> {
  string Name = name;
  SDPatternOperator Op = operator;
}
defvar FloatBinary = [Stem<"FADD", fadd>, Stem<"FSUB", fsub>, Stem<"FMUL", fmul>, Stem<"FDIV", fdiv>,
                      Stem<"FMINNM", fminnum>, Stem<"FMAXNM", fmaxnum>, Stem<"FMIN", fminimum>,
                      Stem<"FMAX", fmaximum>];
defvar FloatUnary = [Stem<"FSQRT", fsqrt>, Stem<"FRINTM", ffloor>, Stem<"FRINTP", fceil>,
                     Stem<"FRINTZ", ftrunc>, Stem<"FRINTX", frint>, Stem<"FRINTI", fnearbyint>,
                     Stem<"FRINTA", fround>, Stem<"FRINTN", froundeven>];
// These only touch the sign, so the control register does not matter.
defvar FloatSign = [Stem<"FNEG", fneg>, Stem<"FABS", fabs>];

// The hardware saturates.
def to_signed : PatFrags<(ops node:$n), [(fp_to_sint node:$n), (fp_to_sint_sat node:$n)]>;
def to_unsigned : PatFrags<(ops node:$n), [(fp_to_uint node:$n), (fp_to_uint_sat node:$n)]>;

// FPR64 also holds vectors, so patterns must name their type.
class TypedUnary<RegisterClass reg, ValueType type, SDPatternOperator op>
    : Inst<(outs reg:$d), (ins reg:$n), [(set reg:$d, (type (op type:$n)))]>;
class TypedBinary<RegisterClass reg, ValueType type, SDPatternOperator op>
    : Inst<(outs reg:$d), (ins reg:$n, reg:$m), [(set reg:$d, (op type:$n, type:$m))]>;

multiclass Precision<RegisterClass reg, ValueType type, Width same> {
  defvar three = (ins reg:$n, reg:$m, reg:$a);
  foreach stem = FloatSign in def stem.Name # NAME # r : TypedUnary<reg, type, stem.Op>;
  let Uses = [FPCR] in {
    foreach stem = FloatBinary in def stem.Name # NAME # rr : TypedBinary<reg, type, stem.Op>;
    foreach stem = FloatUnary in def stem.Name # NAME # r : TypedUnary<reg, type, stem.Op>;
    def FMADD # NAME # rrr : Inst<(outs reg:$d), three, [(set reg:$d, (fma $n, type:$m, $a))]>;
    def FMSUB # NAME # rrr : Inst<(outs reg:$d), three, [(set reg:$d, (fma (fneg $n), type:$m, $a))]>;
    def FNMSUB # NAME # rrr : Inst<(outs reg:$d), three, [(set reg:$d, (fma $n, type:$m, (fneg $a)))]>;
    foreach w = [W, X] in {
      def SCVTFU # w # NAME # ri : Unary<reg, w.Reg, sint_to_fp>;
      def UCVTFU # w # NAME # ri : Unary<reg, w.Reg, uint_to_fp>;
      def FCVTZSU # w # NAME # r : Unary<w.Reg, reg, to_signed>;
      def FCVTZUU # w # NAME # r : Unary<w.Reg, reg, to_unsigned>;
      def FCVTASU # w # NAME # r : Unary<w.Reg, reg, lround>;
    }
    let Defs = [NZCV] in {
      def FCMP # NAME # rr : Inst<(outs), (ins reg:$n, reg:$m), [(fcmp reg:$n, reg:$m)]>;
      def FCMP # NAME # ri : Inst<(outs), (ins reg:$n), [(fcmp reg:$n, fpzero)]>;
    }
  }
  let Uses = [NZCV] in
  def FCSEL # NAME # rrr : Inst<(outs reg:$d), (ins reg:$n, reg:$m, condition:$cc),
                                [(set reg:$d, (csel type:$n, $m, $cc))]>;

  def FMOV # NAME # "0" : Inst<(outs reg:$d), (ins), [(set reg:$d, (fpzero))]>;
  def FMOV # NAME # i : Inst<(outs reg:$d), (ins Immediate<i32, 0, 255>:$value), [(set reg:$d, fpimm8:$value)]>;
  def : Pat<(type fpimm:$value),
            (COPY_TO_REGCLASS (!cast<Instruction>("MOVi" # same.Bits # "imm") (BitPattern $value)), reg)>;

  def : Pat<(same.VT (bitconvert reg:$n)), (COPY_TO_REGCLASS $n, same.Reg)>;
  def : Pat<(bitconvert same.VT:$n), (COPY_TO_REGCLASS $n, reg)>;
}

defm S : Precision<FPR32, f32, W>;
defm D : Precision<FPR64, f64, X>;

let Uses = [FPCR] in {
  def FCVTSHr : Unary<FPR32, FPR16, fpextend>;
  def FCVTDHr : Unary<FPR64, FPR16, fpextend>;
  def FCVTDSr : Unary<FPR64, FPR32, fpextend>;
  def FCVTHSr : Unary<FPR16, FPR32, fpround>;
  def FCVTHDr : Unary<FPR16, FPR64, fpround>;
  def FCVTSDr : Unary<FPR32, FPR64, fpround>;
}

// A half's bits, in the low bits of a single.
def half_in_single : SDNode<"AArch64ISD::HALF_IN_SINGLE", SDTUnaryOp>;
def half_of_single : SDNode<"AArch64ISD::HALF_OF_SINGLE", SDTUnaryOp>;
def : Pat<(f32 (half_in_single f16:$n)), (INSERT_SUBREG (IMPLICIT_DEF), $n, hsub)>;
def : Pat<(f16 (half_of_single f32:$n)), (EXTRACT_SUBREG $n, hsub)>;
