defvar Names = ["ZERO", "AT", "V0", "V1", "A0", "A1", "A2", "A3", "T0", "T1", "T2", "T3", "T4", "T5", "T6",
                "T7", "S0", "S1", "S2", "S3", "S4", "S5", "S6", "S7", "T8", "T9", "K0", "K1", "GP", "SP", "FP",
                "RA"];
foreach name = Names in {
  def name : Register;
  def name # _64 : Register;
}
foreach n = 0...31 in {
  def F # n : Register;
  def D # n # _64 : Register;
  def W # n : Register;
}
def FCR31 : Register;
def HWR29 : Register;
def sub_32 : SubRegIndex;

def GPR32 : RegisterClass<[i32], !dag(add, !foreach(name, Names, !cast<Register>(name)), ?)>;
def GPR64 : RegisterClass<[i64], !dag(add, !foreach(name, Names, !cast<Register>(name # "_64")), ?)>;
def FGR32 : RegisterClass<[f32], (sequence "F%u", 0, 31)>;
def FGR64 : RegisterClass<[f64], (sequence "D%u_64", 0, 31)>;
// LLVM has a class for each size of lane. They hold the same registers, so it takes any for any other.
def MSA128D : RegisterClass<[v2i64, v16i8, v8i16, v4i32, v4f32, v2f64], (sequence "W%u", 0, 31)>;

// Most integer instructions come in both widths. The wide one has either a prefix or a suffix.
class Width<ValueType type, int size, Register zero> {
  ValueType VT = type;
  int Bits = size;
  RegisterClass Reg = !cast<RegisterClass>("GPR" # size);
  Register Zero = zero;
  string D = !if(!eq(size, 64), "D", "");
  string Suffix = !if(!eq(size, 64), "64", "");
  Operand Signed16 = Immediate<type, -32768, 32767>;
  Operand Unsigned16 = Immediate<type, 0, 65535>;
  Operand Amount = Immediate<type, 0, !sub(size, 1)>;
}
def Word : Width<i32, 32, ZERO>;
def Doubleword : Width<i64, 64, ZERO_64>;
defvar Widths = [Word, Doubleword];

class Unary<RegisterClass to, RegisterClass from, SDPatternOperator op = null_frag>
    : Inst<(outs to:$d), (ins from:$s), [(set to:$d, (op from:$s))]>;
class Binary<RegisterClass reg, SDPatternOperator op = null_frag, RegisterClass to = reg>
    : Inst<(outs to:$d), (ins reg:$s, reg:$t), [(set to:$d, (op reg:$s, reg:$t))]>;
class WithImmediate<RegisterClass reg, Operand operand, SDPatternOperator op = null_frag, RegisterClass to = reg>
    : Inst<(outs to:$d), (ins reg:$s, operand:$value), [(set to:$d, (op reg:$s, operand:$value))]>;

// The hardware keeps every i32 sign-extended, so extending is free and truncating is not.
def Extended : OutPatFrag<(ops node:$word), (i64 (INSERT_SUBREG (IMPLICIT_DEF), $word, sub_32))>;
def LowWord : OutPatFrag<(ops node:$doubleword), (i32 (EXTRACT_SUBREG $doubleword, sub_32))>;
