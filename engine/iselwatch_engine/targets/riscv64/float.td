// Single and double precision.

// The rounding mode: as the frm register says, to nearest where the result is exact, and towards zero.
def dynamic : OperandWithDefaultOps<i64, (ops 7)>;
def exact : OperandWithDefaultOps<i64, (ops 0)>;
def truncating : OperandWithDefaultOps<i64, (ops 1)>;

class Unary<RegisterClass to, RegisterClass from, SDPatternOperator op>
    : Inst<(outs to:$rd), (ins from:$a), [(set to:$rd, (op from:$a))]>;
class Rounded<RegisterClass to, RegisterClass from, SDPatternOperator op, Operand mode = dynamic>
    : Inst<(outs to:$rd), (ins from:$a, mode:$rm), [(set to:$rd, (op from:$a))]> {
  let Uses = !if(!eq(mode, dynamic), [FRM], []);
}
class Binary<RegisterClass to, RegisterClass from, SDPatternOperator op>
    : Inst<(outs to:$rd), (ins from:$a, from:$b), [(set to:$rd, (op from:$a, from:$b))]>;
class RoundedBinary<RegisterClass R, SDPatternOperator op>
    : Inst<(outs R:$rd), (ins R:$a, R:$b, dynamic:$rm), [(set R:$rd, (op R:$a, R:$b))]> {
  let Uses = [FRM];
}
class Fused<RegisterClass R, dag pattern>
    : Inst<(outs R:$rd), (ins R:$a, R:$b, R:$c, dynamic:$rm), [(set R:$rd, pattern)]> {
  let Uses = [FRM];
}

multiclass Precision<RegisterClass R> {
  def FADD_#NAME : RoundedBinary<R, fadd>;
  def FSUB_#NAME : RoundedBinary<R, fsub>;
  def FMUL_#NAME : RoundedBinary<R, fmul>;
  def FDIV_#NAME : RoundedBinary<R, fdiv>;
  def FSQRT_#NAME : Rounded<R, R, fsqrt>;
  def FMADD_#NAME : Fused<R, (fma R:$a, R:$b, R:$c)>;
  def FMSUB_#NAME : Fused<R, (fma R:$a, R:$b, (fneg R:$c))>;
  def FNMSUB_#NAME : Fused<R, (fma (fneg R:$a), R:$b, R:$c)>;
  def FMIN_#NAME : Binary<R, R, fminnum>;
  def FMAX_#NAME : Binary<R, R, fmaxnum>;
  def FEQ_#NAME : Binary<GPR, R, setoeq>;
  def FLT_#NAME : Binary<GPR, R, setolt>;
  def FLE_#NAME : Binary<GPR, R, setole>;
  def FSGNJ_#NAME : Binary<R, R, fcopysign>;
  def FSGNJN_#NAME : Binary<R, R, null_frag>;
  def FSGNJX_#NAME : Binary<R, R, null_frag>;
  def FCVT_L_#NAME : Rounded<GPR, R, fp_to_sint, truncating>;
  def FCVT_LU_#NAME : Rounded<GPR, R, fp_to_uint, truncating>;
  def FCVT_#NAME#_L : Rounded<R, GPR, sint_to_fp>;
  def FCVT_#NAME#_LU : Rounded<R, GPR, uint_to_fp>;
  def : Pat<(fneg R:$a), (!cast<Instruction>("FSGNJN_" # NAME) $a, $a)>;
  def : Pat<(fabs R:$a), (!cast<Instruction>("FSGNJX_" # NAME) $a, $a)>;
}

// i32 is not a legal type, so the bits of a float move through the low half of an i64.
def riscv_fmv_w_x : SDNode<"RISCVISD::FMV_W_X", SDTypeProfile<1, 1, [SDTCisVT<0, f32>, SDTCisVT<1, i64>]>>;
def riscv_fmv_x_w : SDNode<"RISCVISD::FMV_X_W", SDTypeProfile<1, 1, [SDTCisVT<0, i64>, SDTCisVT<1, f32>]>>;

let Predicates = [HasF] in {
  defm S : Precision<FPR32>;
  def FLW : Load<load, FPR32>;
  def FSW : Store<store, FPR32>;
  def FMV_W_X : Unary<FPR32, GPR, riscv_fmv_w_x>;
  def FMV_X_W : Unary<GPR, FPR32, riscv_fmv_x_w>;
}

let Predicates = [HasD] in {
  defm D : Precision<FPR64>;
  def FLD : Load<load, FPR64>;
  def FSD : Store<store, FPR64>;
  def FMV_D_X : Unary<FPR64, GPR, bitconvert>;
  def FMV_X_D : Unary<GPR, FPR64, bitconvert>;
  def FCVT_D_S : Rounded<FPR64, FPR32, fpextend, exact>;
  def FCVT_S_D : Rounded<FPR32, FPR64, fpround>;
}
