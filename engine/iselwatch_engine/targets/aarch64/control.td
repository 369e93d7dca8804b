// Branches, calls and conditional selects. conditions.py makes these nodes; their attribute is a condition.

def branch_if : SDNode<"AArch64ISD::BRCOND", SDTypeProfile<0, 1>, [SDNPHasChain, SDNPInGlue, SDNPAttribute]>;
def csel : SDNode<"AArch64ISD::CSEL", SDTUniform<2>, [SDNPInGlue, SDNPAttribute]>;
def cset : SDNode<"AArch64ISD::CSET", SDTIntLeaf, [SDNPInGlue, SDNPAttribute]>;

def condition : Immediate<i32, 0, 13>;
def Inverse : SDNodeXForm<timm, [{ Imm ^ 1 }]>;

let isBarrier = true in {
  def B : Inst<(outs), (ins unknown:$target), [(br bb:$target)]>;
  def BR : Inst<(outs), (ins GPR64:$address), [(brind GPR64:$address)]>;
  def RET_ReallyLR : Instruction;
}
let Uses = [NZCV] in
def Bcc : Inst<(outs), (ins condition:$cc, unknown:$target), [(branch_if bb:$target, $cc)]>;

def single_bit : PatLeaf<(imm), [{ UImm.bit_count() == 1 }], SDNodeXForm<imm, [{ UImm.bit_length() - 1 }]>>;
def low_bit : PatLeaf<(single_bit), [{ UImm < 1 << 32 }]>;

multiclass BranchOnZero<PatFrag test, PatFrag sign, int threshold> {
  foreach w = [W, X] in {
    def CB # NAME # w : Inst<(outs), (ins w.Reg:$n, unknown:$target), [(brcond (test w.Reg:$n, 0), bb:$target)]>;
    def TB # NAME # w : Inst<(outs), (ins w.Reg:$n, Immediate<i64, !sub(w.Bits, 32), !sub(w.Bits, 1)>:$bit,
                                          unknown:$target)>;
    defvar TB = !cast<Instruction>("TB" # NAME # w);
    def : Pat<(brcond (test (and w.VT:$n, single_bit:$bit), 0), bb:$target), (TB $n, $bit, $target)>;
    def : Pat<(brcond (sign w.VT:$n, threshold), bb:$target), (TB $n, !sub(w.Bits, 1), $target)>;
  }
  let AddedComplexity = 1 in
  def : Pat<(brcond (test (and i64:$n, low_bit:$bit), 0), bb:$target),
            (!cast<Instruction>("TB" # NAME # "W") (EXTRACT_SUBREG $n, sub_32), $bit, $target)>;
}
defm Z : BranchOnZero<seteq, setgt, -1>;
defm NZ : BranchOnZero<setne, setlt, 0>;

def : Pat<(brcond (setge i32:$n, 0), bb:$target), (TBZW $n, 31, $target)>;
def : Pat<(brcond (setge i64:$n, 0), bb:$target), (TBZX $n, 63, $target)>;
def : Pat<(brcond i32:$flag, bb:$target), (CBNZW $flag, $target)>;
def : Pat<(brcond (xor i32:$flag, 1), bb:$target), (CBZW $flag, $target)>;
def : Pat<(brcond (and i32:$flag, 1), bb:$target), (TBNZW $flag, 0, $target)>;

foreach w = [W, X] in {
  let Uses = [NZCV] in
  foreach name = ["CSEL", "CSINC", "CSINV", "CSNEG"] in
    def name # w # r : Inst<(outs w.Reg:$d), (ins w.Reg:$n, w.Reg:$m, condition:$cc)>;
  defvar CSINC = !cast<Instruction>("CSINC" # w # "r");
  defvar CSINV = !cast<Instruction>("CSINV" # w # "r");
  defvar CSNEG = !cast<Instruction>("CSNEG" # w # "r");
  def : Pat<(csel w.VT:$n, $m, $cc), (!cast<Instruction>("CSEL" # w # "r") $n, $m, $cc)>;
  def : Pat<(w.VT (cset $cc)), (CSINC w.Zero, w.Zero, (Inverse $cc))>;
  def : Pat<(csel w.VT:$n, 1, $cc), (CSINC $n, w.Zero, $cc)>;
  def : Pat<(csel 1, w.VT:$n, $cc), (CSINC $n, w.Zero, (Inverse $cc))>;
  def : Pat<(csel w.VT:$n, -1, $cc), (CSINV $n, w.Zero, $cc)>;
  def : Pat<(csel -1, w.VT:$n, $cc), (CSINV $n, w.Zero, (Inverse $cc))>;
  def : Pat<(csel w.VT:$n, (add $m, 1), $cc), (CSINC $n, $m, $cc)>;
  def : Pat<(csel (add $m, 1), w.VT:$n, $cc), (CSINC $n, $m, (Inverse $cc))>;
  def : Pat<(csel w.VT:$n, (ineg $m), $cc), (CSNEG $n, $m, $cc)>;
  def : Pat<(csel (ineg $m), w.VT:$n, $cc), (CSNEG $n, $m, (Inverse $cc))>;
}

let Defs = [LR], Uses = [SP] in {
  def BL : Inst<(outs), (ins unknown:$callee)>;
  def BLR : Inst<(outs), (ins GPR64:$callee)>;
}
let Uses = [SP] in {
  def TCRETURNdi : Inst<(outs), (ins unknown:$callee, i32imm:$popped)>;
  def TCRETURNri : Inst<(outs), (ins GPR64:$callee, i32imm:$popped)>;
}
let Defs = [SP], Uses = [SP] in {
  def ADJCALLSTACKDOWN : Inst<(outs), (ins i32imm:$bytes, i32imm:$pushed)>;
  def ADJCALLSTACKUP : Inst<(outs), (ins i32imm:$bytes, i32imm:$popped)>;
}

def BRK : Inst<(outs), (ins Immediate<i32, 0, 65535>:$reason)>;
def : Pat<(trap), (BRK 1)>;
def : Pat<(debugtrap), (BRK 0xF000)>;

// Removes a pointer authentication code from a return address. Older processors do nothing.
def strip_code : SDNode<"AArch64ISD::XPACLRI", SDTIntUnaryOp>;
let Defs = [LR], Uses = [LR] in def XPACLRI : Inst<(outs), (ins), [(set LR, (strip_code LR))]>;
