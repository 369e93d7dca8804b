// Integer arithmetic, addresses, loads and stores.

// Operations on the low 32 bits, whose results are sign-extended.
foreach name = ["sllw", "srlw", "sraw", "divw", "divuw", "remw", "remuw"] in
  def riscv_ # name : SDNode<"RISCVISD::" # !toupper(name), SDTIntBinOp>;

class Word<SDPatternOperator op> : PatFrag<(ops node:$a, node:$b), (sext_inreg (op node:$a, node:$b), i32)>;
def addw : Word<add>;
def subw : Word<sub>;
def mulw : Word<mul>;
def shlw : Word<shl>;
def zext32 : PatFrag<(ops node:$a), (and node:$a, 0xffffffff)>;

class RR<SDPatternOperator op>
    : Inst<(outs GPR:$rd), (ins GPR:$a, GPR:$b), [(set GPR:$rd, (op GPR:$a, GPR:$b))]>;
class RI<SDPatternOperator op, Immediate kind = simm12>
    : Inst<(outs GPR:$rd), (ins GPR:$a, kind:$b), [(set GPR:$rd, (op GPR:$a, kind:$b))]>;

def ADD : RR<add>;
def SUB : RR<sub>;
def AND : RR<and>;
def OR : RR<or>;
def XOR : RR<xor>;
def SLL : RR<shl>;
def SRL : RR<srl>;
def SRA : RR<sra>;
def SLT : RR<setlt>;
def SLTU : RR<setult>;
def ADDW : RR<addw>;
def SUBW : RR<subw>;
def SLLW : RR<riscv_sllw>;
def SRLW : RR<riscv_srlw>;
def SRAW : RR<riscv_sraw>;

def ADDI : RI<add>;
def ANDI : RI<and>;
def ORI : RI<or>;
def XORI : RI<xor>;
def SLTI : RI<setlt>;
def SLTIU : RI<setult>;
def SLLI : RI<shl, uimm6>;
def SRLI : RI<srl, uimm6>;
def SRAI : RI<sra, uimm6>;
def ADDIW : RI<addw>;
def SLLIW : RI<shlw, uimm5>;
def SRLIW : RI<riscv_srlw, uimm5>;
def SRAIW : RI<riscv_sraw, uimm5>;
def LUI : Inst<(outs GPR:$rd), (ins uimm20:$imm)>;

let Predicates = [HasM] in {
  def MUL : RR<mul>;
  def MULH : RR<mulhs>;
  def MULHU : RR<mulhu>;
  def DIV : RR<sdiv>;
  def DIVU : RR<udiv>;
  def REM : RR<srem>;
  def REMU : RR<urem>;
  def MULW : RR<mulw>;
  def DIVW : RR<riscv_divw>;
  def DIVUW : RR<riscv_divuw>;
  def REMW : RR<riscv_remw>;
  def REMUW : RR<riscv_remuw>;
}

// Extensions, alone and under shifts

def LeadingZeros : SDNodeXForm<imm, [{ 64 - UImm.bit_length() }]>;
def From32 : SDNodeXForm<imm, [{ 32 - Imm }]>;
def wide_mask : ImmLeaf<i64, [{ UImm > 2047 and UImm & UImm + 1 == 0 }], LeadingZeros>;
def shift_1_to_31 : ImmLeaf<i64, [{ 0 < Imm < 32 }]>;

def : Pat<(sext_inreg GPR:$a, i32), (ADDIW $a, 0)>;
def : Pat<(and GPR:$a, wide_mask:$n), (SRLI (SLLI $a, $n), $n)>;
def : Pat<(srl (zext32 GPR:$a), shift_1_to_31:$n), (SRLIW $a, $n)>;
def : Pat<(shl (zext32 GPR:$a), shift_1_to_31:$n), (SRLI (SLLI $a, 32), (From32 $n))>;
def : Pat<(sra (sext_inreg GPR:$a, i32), uimm5:$n), (SRAIW $a, $n)>;

// A shift reads only the low bits of its amount.
def : Pat<(shl GPR:$a, (and GPR:$b, 63)), (SLL $a, $b)>;
def : Pat<(srl GPR:$a, (and GPR:$b, 63)), (SRL $a, $b)>;
def : Pat<(sra GPR:$a, (and GPR:$b, 63)), (SRA $a, $b)>;

// Comparisons, from "less than" alone

def PlusOne : SDNodeXForm<imm, [{ Imm + 1 }]>;
def simm12_less_one : ImmLeaf<i64, [{ -2049 <= Imm < 2047 and Imm != -1 }], PlusOne>;

multiclass Order<string sign, Instruction less, Instruction less_immediate> {
  defvar gt = !cast<PatFrag>("set" # sign # "gt");
  defvar ge = !cast<PatFrag>("set" # sign # "ge");
  defvar le = !cast<PatFrag>("set" # sign # "le");
  def : Pat<(gt GPR:$a, GPR:$b), (less $b, $a)>;
  def : Pat<(ge GPR:$a, GPR:$b), (XORI (less $a, $b), 1)>;
  def : Pat<(le GPR:$a, GPR:$b), (XORI (less $b, $a), 1)>;
  def : Pat<(ge GPR:$a, simm12:$b), (XORI (less_immediate $a, $b), 1)>;
  def : Pat<(le GPR:$a, simm12_less_one:$b), (less_immediate $a, $b)>;
}
defm : Order<"", SLT, SLTI>;
defm : Order<"u", SLTU, SLTIU>;

def : Pat<(seteq GPR:$a, 0), (SLTIU $a, 1)>;
def : Pat<(seteq GPR:$a, simm12:$b), (SLTIU (XORI $a, $b), 1)>;
def : Pat<(seteq GPR:$a, GPR:$b), (SLTIU (XOR $a, $b), 1)>;
def : Pat<(setne GPR:$a, 0), (SLTU X0, $a)>;
def : Pat<(setne GPR:$a, simm12:$b), (SLTU X0, (XORI $a, $b))>;
def : Pat<(setne GPR:$a, GPR:$b), (SLTU X0, (XOR $a, $b))>;

// Addresses

def riscv_hi : SDNode<"RISCVISD::HI", SDTIntUnaryOp>;
def : Pat<(riscv_hi i64:$symbol), (LUI $symbol)>;
def PseudoMovAddr : Inst<(outs GPR:$rd), (ins i64imm:$hi, i64imm:$lo)>;
def PseudoLLA : Inst<(outs GPR:$rd), (ins i64imm:$symbol)>;
def PseudoLGA : Inst<(outs GPR:$rd), (ins i64imm:$symbol)>;
foreach name = ["LA_TLS_IE", "LA_TLS_GD"] in {
  def riscv_ # name : SDNode<"RISCVISD::" # name, SDTIntUnaryOp>;
  def Pseudo # name : Inst<(outs GPR:$rd), (ins i64imm:$symbol),
                           [(set GPR:$rd, (!cast<SDNode>("riscv_" # name) i64:$symbol))]>;
}

def FrameAddress : ComplexPattern<i64, 2, "select_frame_address", [frameindex, add, or], 20>;
def : Pat<(FrameAddress GPR:$base, simm12:$offset), (ADDI $base, $offset)>;

// Loads and stores

class Load<SDPatternOperator op, RegisterClass kind = GPR>
    : Inst<(outs kind:$rd), (ins GPR:$base, simm12:$offset),
           [(set kind:$rd, (op (Address GPR:$base, simm12:$offset)))]>;
class Store<SDPatternOperator op, RegisterClass kind = GPR>
    : Inst<(outs), (ins kind:$value, GPR:$base, simm12:$offset),
           [(op kind:$value, (Address GPR:$base, simm12:$offset))]>;
class Either<PatFrag a, PatFrag b> : PatFrags<(ops node:$address), [(a node:$address), (b node:$address)]>;

def LB : Load<sextloadi8>;
def LBU : Load<Either<zextloadi8, extloadi8>>;
def LH : Load<sextloadi16>;
def LHU : Load<Either<zextloadi16, extloadi16>>;
def LW : Load<Either<sextloadi32, extloadi32>>;
def LWU : Load<zextloadi32>;
def LD : Load<load>;
def SB : Store<truncstorei8>;
def SH : Store<truncstorei16>;
def SW : Store<truncstorei32>;
def SD : Store<store>;
