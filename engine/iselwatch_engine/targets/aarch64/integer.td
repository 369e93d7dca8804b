// Constants and addresses

foreach w = [W, X] in {
  def MOVi # w.Bits # imm : Inst<(outs w.Reg:$d), (ins unknown:$value), [(set w.Reg:$d, imm:$value)]>;
  def : Pat<(w.VT 0), (COPY w.Zero)>;
}

class Relocation<string flags> : SDNodeXForm<globaladdr, "dag.as_operand(N, '" # flags # "')">;
def Page : Relocation<"aarch64-page">;
def PageOffset : Relocation<"aarch64-pageoff, aarch64-nc">;
def GotEntry : Relocation<"aarch64-got">;

def symbol : PatFrags<(ops), [(globaladdr), (externalsym), (constpool), (blockaddress)]>;
def near_symbol : PatLeaf<(symbol), [{ target.is_near(N) }]>;
def page : SDNode<"AArch64ISD::ADRP", SDTUnaryOp>;

def MOVaddr : Inst<(outs GPR64common:$d), (ins unknown:$page, unknown:$offset)>;
def LOADgot : Inst<(outs GPR64common:$d), (ins unknown:$entry)>;
def ADRP : Inst<(outs GPR64:$d), (ins unknown:$page), [(set GPR64:$d, (page unknown:$page))]>;
def : Pat<(i64 near_symbol:$s), (MOVaddr (Page $s), (PageOffset $s))>;
def : Pat<(i64 symbol:$s), (LOADgot (GotEntry $s))>;

// Addition and subtraction. Operands that carry a shift or an extension are decoded in operands.py.

def uimm12 : Immediate<i64, 0, 4095>;
def lsl12 : Immediate<i32, 0, 12, 12>;
def ArithImm : ComplexPattern<iPTR, 2, "arithmetic_immediate">;
def NegatedImm : ComplexPattern<iPTR, 2, "negated_immediate">;
def Shifted : ComplexPattern<iPTR, 2, "shifted_register", [], 2>;
def Extended : ComplexPattern<iPTR, 2, "extended_register", [], 3>;

multiclass AddSub<SDPatternOperator op, Width w, list<Register> flags = []> {
  defvar result = !if(!empty(flags), w.RegSP, w.Reg);
  let Defs = flags in {
    def rr : Binary<w.Reg>;
    def ri : Inst<(outs result:$d), (ins w.RegSP:$n, uimm12:$value, lsl12:$shift)>;
    def rs : Inst<(outs w.Reg:$d), (ins w.Reg:$n, w.Reg:$m, i32imm:$shift)>;
    def rx : Inst<(outs result:$d), (ins w.RegSP:$n, GPR32:$m, i32imm:$extension)>;
  }
  def : Pat<(op w.VT:$n, w.VT:$m), (!cast<Instruction>(NAME # "rr") $n, $m)>;
  def : Pat<(op w.VT:$n, ArithImm:$m), (!cast<Instruction>(NAME # "ri") $n, $m)>;
  def : Pat<(op w.VT:$n, Shifted:$m), (!cast<Instruction>(NAME # "rs") $n, $m)>;
  def : Pat<(op w.VT:$n, Extended:$m), (!cast<Instruction>(NAME # "rx") $n, $m)>;
}

def SDTCompare : SDTypeProfile<0, 2, [SDTCisSameAs<0, 1>]>;
def cmp : SDNode<"AArch64ISD::CMP", SDTCompare, [SDNPOutGlue]>;
def cmn : SDNode<"AArch64ISD::CMN", SDTCompare, [SDNPOutGlue, SDNPCommutative]>;
def tst : SDNode<"AArch64ISD::TST", SDTCompare, [SDNPOutGlue, SDNPCommutative]>;

foreach w = [W, X] in {
  defm ADD # w : AddSub<add, w>;
  defm SUB # w : AddSub<sub, w>;
  defm ADDS # w : AddSub<cmn, w, [NZCV]>;
  defm SUBS # w : AddSub<cmp, w, [NZCV]>;
  def : Pat<(add w.VT:$n, NegatedImm:$m), (!cast<Instruction>("SUB" # w # "ri") $n, $m)>;
  def : Pat<(cmp w.VT:$n, NegatedImm:$m), (!cast<Instruction>("ADDS" # w # "ri") $n, $m)>;
}

def : Pat<(i64 frameindex:$slot), (ADDXri $slot, 0, 0)>;

// Logic

def LogicalImm : ComplexPattern<iPTR, 1, "logical_immediate", [], 4>;

multiclass Logic<SDPatternOperator op, Width w, list<Register> flags = []> {
  let Defs = flags in {
    def rr : Binary<w.Reg>;
    def rs : Inst<(outs w.Reg:$d), (ins w.Reg:$n, w.Reg:$m, i32imm:$shift)>;
  }
  def : Pat<(op w.VT:$n, w.VT:$m), (!cast<Instruction>(NAME # "rr") $n, $m)>;
  def : Pat<(op w.VT:$n, Shifted:$m), (!cast<Instruction>(NAME # "rs") $n, $m)>;
}
multiclass LogicWithImmediate<SDPatternOperator op, Width w, list<Register> flags = []> : Logic<op, w, flags> {
  let Defs = flags in
  def ri : Inst<(outs !if(!empty(flags), w.RegSP, w.Reg):$d), (ins w.Reg:$n, Immediate<i32, 0, 8191>:$encoding)>;
  def : Pat<(op w.VT:$n, LogicalImm:$m), (!cast<Instruction>(NAME # "ri") $n, $m)>;
}
class Inverting<SDNode op> : PatFrag<(ops node:$n, node:$m), (op node:$n, (not node:$m))>;

foreach w = [W, X] in {
  defm AND # w : LogicWithImmediate<and, w>;
  defm ORR # w : LogicWithImmediate<or, w>;
  defm EOR # w : LogicWithImmediate<xor, w>;
  defm ANDS # w : LogicWithImmediate<tst, w, [NZCV]>;
  defm BIC # w : Logic<Inverting<and>, w>;
  defm ORN # w : Logic<Inverting<or>, w>;
  def : Pat<(not w.VT:$m), (!cast<Instruction>("ORN" # w # "rr") w.Zero, $m)>;
}

// Shifts and bit fields. A constant shift is a move of a bit field.

def UnsignedField : ComplexPattern<iPTR, 3, "unsigned_field", [shl, srl, and]>;
def SignedField : ComplexPattern<iPTR, 3, "signed_field", [shl, sra, sext_inreg, sext], 10>;

foreach w = [W, X] in {
  def UBFM # w # ri : Inst<(outs w.Reg:$d), (ins w.Reg:$n, w.BitNumber:$rotate, w.BitNumber:$top),
                           [(set w.Reg:$d, (UnsignedField $n, $rotate, $top))]>;
  def SBFM # w # ri : Inst<(outs w.Reg:$d), (ins w.Reg:$n, w.BitNumber:$rotate, w.BitNumber:$top),
                           [(set w.Reg:$d, (SignedField $n, $rotate, $top))]>;
  def EXTR # w # rri : Inst<(outs w.Reg:$d), (ins w.Reg:$n, w.Reg:$m, w.BitNumber:$shift)>;
  def : Pat<(rotr w.VT:$n, w.BitNumber:$shift), (!cast<Instruction>("EXTR" # w # "rri") $n, $n, $shift)>;

  def LSLV # w # r : Binary<w.Reg, shl>;
  def LSRV # w # r : Binary<w.Reg, srl>;
  def ASRV # w # r : Binary<w.Reg, sra>;
  def RORV # w # r : Binary<w.Reg, rotr>;

  def CLZ # w # r : Unary<w.Reg, w.Reg, ctlz>;
  def RBIT # w # r : Unary<w.Reg, w.Reg, bitreverse>;
  def REV # w # r : Unary<w.Reg, w.Reg, bswap>;
  def : Pat<(cttz w.VT:$n), (!cast<Instruction>("CLZ" # w # "r") (!cast<Instruction>("RBIT" # w # "r") $n))>;
}

// Changes of width

def computed32 : PatLeaf<(i32 GPR32), [{ target.writes_whole_register(N) }]>;
def : Pat<(i64 (zext computed32:$n)), (ZeroExtended $n)>;
def : Pat<(i64 (zext i32:$n)), (ZeroExtended (ORRWrs WZR, $n, 0))>;
def : Pat<(i64 (anyext i32:$n)), (AnyExtended $n)>;
def : Pat<(i32 (trunc i64:$n)), (EXTRACT_SUBREG $n, sub_32)>;

// Multiplication and division

multiclass MultiplyAdd<string adding, string subtracting, Width w, RegisterClass factor, PatFrags product> {
  def adding # NAME : Inst<(outs w.Reg:$d), (ins factor:$n, factor:$m, w.Reg:$a)>;
  def subtracting # NAME : Inst<(outs w.Reg:$d), (ins factor:$n, factor:$m, w.Reg:$a)>;
  defvar only = PatFrag<(ops node:$n, node:$m), (product node:$n, node:$m), [{ dag.has_one_use(N) }]>;
  def : Pat<(w.VT (product $n, $m)), (!cast<Instruction>(adding # NAME) $n, $m, w.Zero)>;
  def : Pat<(add (only $n, $m), w.VT:$a), (!cast<Instruction>(adding # NAME) $n, $m, $a)>;
  def : Pat<(sub w.VT:$a, (only $n, $m)), (!cast<Instruction>(subtracting # NAME) $n, $m, $a)>;
}
def plain_product : PatFrag<(ops node:$n, node:$m), (mul node:$n, node:$m)>;
class LongProduct<SDNode extend> : PatFrag<(ops node:$n, node:$m), (mul (extend node:$n), (extend node:$m))>;

defm Wrrr : MultiplyAdd<"MADD", "MSUB", W, GPR32, plain_product>;
defm Xrrr : MultiplyAdd<"MADD", "MSUB", X, GPR64, plain_product>;
defm Lrrr : MultiplyAdd<"SMADD", "SMSUB", X, GPR32, LongProduct<sext>>;
defm Lrrr : MultiplyAdd<"UMADD", "UMSUB", X, GPR32, LongProduct<zext>>;
def SMULHrr : Binary<GPR64, mulhs>;
def UMULHrr : Binary<GPR64, mulhu>;

foreach w = [W, X] in {
  def SDIV # w # r : Binary<w.Reg, sdiv>;
  def UDIV # w # r : Binary<w.Reg, udiv>;
}

// Thread-local storage

def thread_pointer : SDNode<"AArch64ISD::THREAD_POINTER", SDTPtrLeaf>;
def add_relocation : SDNode<"AArch64ISD::ADD_RELOCATION", SDTIntBinOp>;
def load_got : SDNode<"AArch64ISD::LOADgot", SDTIntUnaryOp>;
def tls_descriptor : SDNode<"AArch64ISD::TLSDESC_CALLSEQ", SDTIntUnaryOp>;

def MOVbaseTLS : Inst<(outs GPR64:$d), (ins), [(set GPR64:$d, (thread_pointer))]>;
let Defs = [NZCV, LR, X0, X1] in
def TLSDESC_CALLSEQ : Inst<(outs), (ins i64imm:$symbol), [(set X0, (tls_descriptor i64imm:$symbol))]>;
def : Pat<(add_relocation i64:$n, tglobaltlsaddr:$symbol), (ADDXri $n, $symbol, 0)>;
def : Pat<(i64 (load_got tglobaltlsaddr:$symbol)), (LOADgot $symbol)>;
