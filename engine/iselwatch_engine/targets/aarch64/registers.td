foreach n = 0...30 in def W # n : Register;
foreach n = 0...28 in def X # n : Register;
foreach name = ["FP", "LR", "SP", "WSP", "XZR", "WZR", "NZCV", "FPCR"] in def name : Register;
foreach bank = ["B", "H", "S", "D", "Q"] in
  foreach n = 0...31 in def bank # n : Register;

foreach name = ["sub_32", "bsub", "hsub", "ssub", "dsub"] in def name : SubRegIndex;

// Register 31 is zero in some operands, and the stack pointer in others.
def GPR32common : RegisterClass<[i32], (sequence "W%u", 0, 30)>;
def GPR32 : RegisterClass<[i32], (add GPR32common, WZR)>;
def GPR32sp : RegisterClass<[i32], (add GPR32common, WSP)>;
def GPR64common : RegisterClass<[i64], (add (sequence "X%u", 0, 28), FP, LR)>;
def GPR64 : RegisterClass<[i64], (add GPR64common, XZR)>;
def GPR64sp : RegisterClass<[i64], (add GPR64common, SP)>;

def FPR8 : RegisterClass<[i8], (sequence "B%u", 0, 31)>;
def FPR16 : RegisterClass<[f16], (sequence "H%u", 0, 31)>;
def FPR32 : RegisterClass<[f32], (sequence "S%u", 0, 31)>;
def FPR64 : RegisterClass<[f64, v8i8, v4i16, v2i32, v4f16, v2f32], (sequence "D%u", 0, 31)>;
def FPR128 : RegisterClass<[v2i64, v16i8, v8i16, v4i32, v8f16, v4f32, v2f64, f128], (sequence "Q%u", 0, 31)>;

// Most integer instructions come in both of these widths.
class Width<ValueType type, int size, Register zero> {
  ValueType VT = type;
  int Bits = size;
  RegisterClass Reg = !cast<RegisterClass>("GPR" # size);
  RegisterClass RegSP = !cast<RegisterClass>("GPR" # size # "sp");
  Register Zero = zero;
  Operand BitNumber = Immediate<type, 0, !sub(size, 1)>;
}
def W : Width<i32, 32, WZR>;
def X : Width<i64, 64, XZR>;

class Unary<RegisterClass to, RegisterClass from, SDPatternOperator op = null_frag>
    : Inst<(outs to:$d), (ins from:$n), [(set to:$d, (op from:$n))]>;
class Binary<RegisterClass reg, SDPatternOperator op = null_frag>
    : Inst<(outs reg:$d), (ins reg:$n, reg:$m), [(set reg:$d, (op reg:$n, reg:$m))]>;

// Writing a W register clears the upper half of its X register.
def ZeroExtended : OutPatFrag<(ops node:$w), (i64 (SUBREG_TO_REG 0, $w, sub_32))>;
def AnyExtended : OutPatFrag<(ops node:$w), (i64 (INSERT_SUBREG (IMPLICIT_DEF), $w, sub_32))>;
