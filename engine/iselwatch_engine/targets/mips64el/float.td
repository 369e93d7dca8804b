def MTC1 : Unary<FGR32, GPR32, bitconvert>;
def MFC1 : Unary<GPR32, FGR32, bitconvert>;
def DMTC1 : Unary<FGR64, GPR64, bitconvert>;
def DMFC1 : Unary<GPR64, FGR64, bitconvert>;

// The low word of a register, where a comparison leaves all ones or zero.
def BitsOfSingle : OutPatFrag<(ops node:$f), (MFC1 $f)>;
def BitsOfDouble : OutPatFrag<(ops node:$f), (LowWord (DMFC1 $f))>;
def SingleOfBits : OutPatFrag<(ops node:$bits), (MTC1 $bits)>;
def DoubleOfBits : OutPatFrag<(ops node:$bits), (DMTC1 (Extended $bits))>;

// Instructions older than release 6 have `legacy` as their suffix.
multiclass Precision<RegisterClass reg, string legacy, OutPatFrag BitsOf, OutPatFrag OfBits> {
  foreach entry = [["FADD", "fadd"], ["FSUB", "fsub"], ["FMUL", "fmul"], ["FDIV", "fdiv"]] in
    def entry[0] # NAME # legacy : Binary<reg, !cast<SDNode>(entry[1])> { let Uses = [FCR31]; }
  foreach entry = [["FSQRT", "fsqrt"], ["FNEG", "fneg"], ["FABS", "fabs"]] in
    def entry[0] # NAME # legacy : Unary<reg, reg, !cast<SDNode>(entry[1])> { let Uses = [FCR31]; }
  let Uses = [FCR31] in {
    def MIN # NAME : Binary<reg, fminnum>;
    def MAX # NAME : Binary<reg, fmaxnum>;
    def MADDF # NAME : Inst<(outs reg:$d), (ins reg:$a, reg:$s, reg:$t), [(set reg:$d, (fma $s, $t, $a))]>;
  }

  def SEL # NAME : Inst<(outs reg:$d), (ins reg:$condition, reg:$if_false, reg:$if_true)>;
  defvar SEL = !cast<Instruction>("SEL" # NAME);
  def : Pat<(select i32:$c, reg:$a, $b), (SEL (OfBits $c), $b, $a)>;

  foreach entry = [["EQ", "setoeq", "setune"], ["LT", "setolt", "setuge"], ["LE", "setole", "setugt"],
                   ["UEQ", "setueq", "setone"], ["ULT", "setult", "setoge"], ["ULE", "setule", "setogt"],
                   ["UN", "setuo", "seto"]] in {
    def CMP_ # entry[0] # NAME : Binary<reg> { let Uses = [FCR31]; }
    defvar CMP = !cast<Instruction>("CMP_" # entry[0] # NAME);
    defvar test = !cast<PatFrag>(entry[1]);
    defvar opposite = !cast<PatFrag>(entry[2]);
    def : Pat<(i32 (test reg:$s, $t)), (ANDi (BitsOf (CMP $s, $t)), 1)>;
    def : Pat<(i32 (opposite reg:$s, $t)), (SLTiu (BitsOf (CMP $s, $t)), 1)>;
    def : Pat<(select (test reg:$s, $t), reg:$a, $b), (SEL (CMP $s, $t), $b, $a)>;
    def : Pat<(select (opposite reg:$s, $t), reg:$a, $b), (SEL (CMP $s, $t), $a, $b)>;
  }
}
defm _S : Precision<FGR32, "", BitsOfSingle, SingleOfBits>;
defm _D : Precision<FGR64, "64", BitsOfDouble, DoubleOfBits>;

// Conversions work between floating-point registers.
let Uses = [FCR31] in {
  def CVT_D64_S : Unary<FGR64, FGR32, fpextend>;
  def CVT_S_D64 : Unary<FGR32, FGR64, fpround>;
  def CVT_S_W : Unary<FGR32, FGR32>;
  def CVT_S_L : Unary<FGR32, FGR64>;
  def CVT_D64_W : Unary<FGR64, FGR32>;
  def CVT_D64_L : Unary<FGR64, FGR64>;
  def TRUNC_W_S : Unary<FGR32, FGR32>;
  def TRUNC_W_D64 : Unary<FGR32, FGR64>;
  def TRUNC_L_S : Unary<FGR64, FGR32>;
  def TRUNC_L_D64 : Unary<FGR64, FGR64>;
}
def : Pat<(f32 (sint_to_fp i32:$s)), (CVT_S_W (MTC1 $s))>;
def : Pat<(f32 (sint_to_fp i64:$s)), (CVT_S_L (DMTC1 $s))>;
def : Pat<(f64 (sint_to_fp i32:$s)), (CVT_D64_W (MTC1 $s))>;
def : Pat<(f64 (sint_to_fp i64:$s)), (CVT_D64_L (DMTC1 $s))>;
def : Pat<(i32 (fp_to_sint f32:$s)), (MFC1 (TRUNC_W_S $s))>;
def : Pat<(i32 (fp_to_sint f64:$s)), (MFC1 (TRUNC_W_D64 $s))>;
def : Pat<(i64 (fp_to_sint f32:$s)), (DMFC1 (TRUNC_L_S $s))>;
def : Pat<(i64 (fp_to_sint f64:$s)), (DMFC1 (TRUNC_L_D64 $s))>;
