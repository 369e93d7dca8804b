def Address : ComplexPattern<i64, 2, "select_address">;

class Load<RegisterClass reg, list<SDPatternOperator> loads, Operand offsets = Doubleword.Signed16,
           ComplexPattern mode = Address>
    : Inst<(outs reg:$t), (ins GPR64:$base, offsets:$offset),
           !foreach(op, loads, (set reg:$t, (op (mode $base, $offset))))>;
class Store<RegisterClass reg, SDPatternOperator op, Operand offsets = Doubleword.Signed16,
            ComplexPattern mode = Address>
    : Inst<(outs), (ins reg:$t, GPR64:$base, offsets:$offset), [(op reg:$t, (mode $base, $offset))]>;

foreach w = Widths in {
  def LB # w.Suffix : Load<w.Reg, [sextloadi8]>;
  def LBu # w.Suffix : Load<w.Reg, [zextloadi8, extloadi8]>;
  def LH # w.Suffix : Load<w.Reg, [sextloadi16]>;
  def LHu # w.Suffix : Load<w.Reg, [zextloadi16, extloadi16]>;
  def SB # w.Suffix : Store<w.Reg, truncstorei8>;
  def SH # w.Suffix : Store<w.Reg, truncstorei16>;
}
def LW : Load<GPR32, [load]>;
def LW64 : Load<GPR64, [sextloadi32, extloadi32]>;
def LWu : Load<GPR64, [zextloadi32]>;
def LD : Load<GPR64, [load]>;
def SW : Store<GPR32, store>;
def SW64 : Store<GPR64, truncstorei32>;
def SD : Store<GPR64, store>;
def LWC1 : Load<FGR32, [load]>;
def SWC1 : Store<FGR32, store>;
def LDC164 : Load<FGR64, [load]>;
def SDC164 : Store<FGR64, store>;

// Atomics. lowering.py puts fences around plain accesses, and around these loops of LL and SC.

def SYNC : Inst<(outs), (ins Immediate<i32, 0, 31>:$kind)>;
def : Pat<(atomic_fence timm), (SYNC 0)>;

class Exchange<int size, RegisterClass reg, dag operands>
    : Inst<(outs reg:$old), !con((ins GPR64:$address), operands)> {
  defvar op = SDNode<"MipsISD::CmpSwap" # size, SDTypeProfile<1, -1>, [SDNPHasChain]>;
  let Pattern = [(set reg:$old, !setdagop(InOperandList, op))];
  let Constraints = "@earlyclobber $old";
  let usesCustomInserter = true;
}
foreach w = Widths in
  def ATOMIC_CMP_SWAP_I # w.Bits # _POSTRA : Exchange<w.Bits, w.Reg, (ins w.Reg:$expected, w.Reg:$new)>;
foreach size = [8, 16] in
  def ATOMIC_CMP_SWAP_I # size # _POSTRA
      : Exchange<size, GPR32, (ins GPR32:$mask, GPR32:$expected, GPR32:$rest, GPR32:$new, GPR32:$shift)>;
