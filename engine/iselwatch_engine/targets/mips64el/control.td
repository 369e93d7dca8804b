// Comparisons, branches, selects and calls. llc fills the delay slots.

def PlusOne : SDNodeXForm<imm, [{ Imm + 1 }]>;
// One more than it fits in 16 bits, and does not wrap as an unsigned number.
def below_simm16 : PatLeaf<(imm), [{ -32769 <= Imm < 32767 and Imm != -1 }], PlusOne>;

class Branch<dag operands, list<dag> pattern> : Inst<(outs), !con(operands, (ins unknown:$target)), pattern> {
  let Defs = [AT];
}
// B reaches 128 KiB, and llc lengthens it only in position-independent code.
let isBarrier = true in {
  def BC : Inst<(outs), (ins unknown:$target), [(br bb:$target)]>, Requires<[Predicate<[{ target.is_release6 }]>]>;
  def J : Branch<(ins), [(br bb:$target)]>, Requires<[Predicate<[{ not target.is_release6 and not target.is_pic }]>]>;
  def B : Branch<(ins), [(br bb:$target)]>, Requires<[Predicate<[{ not target.is_release6 and target.is_pic }]>]>;
}

foreach w = Widths in {
  defvar reg = w.Reg;
  def BEQ # w.Suffix : Branch<(ins reg:$s, reg:$t), [(brcond (seteq reg:$s, reg:$t), bb:$target)]>;
  def BNE # w.Suffix : Branch<(ins reg:$s, reg:$t), [(brcond (setne reg:$s, reg:$t), bb:$target)]>;
  def BLTZ # w.Suffix : Branch<(ins reg:$s), [(brcond (setlt reg:$s, 0), bb:$target)]>;
  def BGTZ # w.Suffix : Branch<(ins reg:$s), [(brcond (setgt reg:$s, 0), bb:$target)]>;
  def BLEZ # w.Suffix : Branch<(ins reg:$s), [(brcond (setle reg:$s, 0), bb:$target)]>;
  def BGEZ # w.Suffix : Branch<(ins reg:$s), [(brcond (setge reg:$s, 0), bb:$target)]>;
  def : Pat<(brcond (setlt reg:$s, 1), bb:$target), (!cast<Instruction>("BLEZ" # w.Suffix) $s, $target)>;
  def : Pat<(brcond (setgt reg:$s, -1), bb:$target), (!cast<Instruction>("BGEZ" # w.Suffix) $s, $target)>;

  def SLT # w.Suffix : Binary<reg, null_frag, GPR32>;
  def SLTu # w.Suffix : Binary<reg, null_frag, GPR32>;
  def SLTi # w.Suffix : WithImmediate<reg, w.Signed16, null_frag, GPR32>;
  def SLTiu # w.Suffix : WithImmediate<reg, w.Signed16, null_frag, GPR32>;
}
def : Pat<(brcond i32:$flag, bb:$target), (BNE $flag, ZERO, $target)>;
def : Pat<(brcond (xor i32:$flag, 1), bb:$target), (BEQ $flag, ZERO, $target)>;

// `flag` is 1 where `test` holds and `opposite` does not.
multiclass Order<dag test, dag opposite, dag flag> {
  def : Pat<test, flag>;
  def : Pat<opposite, (XORi flag, 1)>;
  def : Pat<(brcond opposite, bb:$target), (BEQ flag, ZERO, $target)>;
}

foreach w = Widths in {
  foreach sign = ["", "u"] in {
    defvar lt = !cast<PatFrag>("set" # sign # "lt");
    defvar le = !cast<PatFrag>("set" # sign # "le");
    defvar gt = !cast<PatFrag>("set" # sign # "gt");
    defvar ge = !cast<PatFrag>("set" # sign # "ge");
    defvar Less = !cast<Instruction>("SLT" # sign # w.Suffix);
    defvar LessThanImm = !cast<Instruction>("SLTi" # sign # w.Suffix);
    defm : Order<(lt w.VT:$s, $t), (ge w.VT:$s, $t), (Less $s, $t)>;
    defm : Order<(gt w.VT:$s, $t), (le w.VT:$s, $t), (Less $t, $s)>;
    defm : Order<(lt $s, w.Signed16:$t), (ge $s, w.Signed16:$t), (LessThanImm $s, $t)>;
    defm : Order<(le w.VT:$s, below_simm16:$t), (gt w.VT:$s, below_simm16:$t), (LessThanImm $s, $t)>;
  }

  defvar Below = !cast<Instruction>("SLTu" # w.Suffix);
  defvar BelowImm = !cast<Instruction>("SLTiu" # w.Suffix);
  defvar Differ = !cast<Instruction>("XOR" # w.Suffix);
  defvar DifferImm = !cast<Instruction>("XORi" # w.Suffix);
  def : Pat<(seteq w.VT:$s, 0), (BelowImm $s, 1)>;
  def : Pat<(setne w.VT:$s, 0), (Below w.Zero, $s)>;
  def : Pat<(seteq w.VT:$s, $t), (BelowImm (Differ $s, $t), 1)>;
  def : Pat<(setne w.VT:$s, $t), (Below w.Zero, (Differ $s, $t))>;
  def : Pat<(seteq $s, w.Unsigned16:$t), (BelowImm (DifferImm $s, $t), 1)>;
  def : Pat<(setne $s, w.Unsigned16:$t), (Below w.Zero, (DifferImm $s, $t))>;

  def SELEQZ # w.Suffix : Binary<w.Reg>;
  def SELNEZ # w.Suffix : Binary<w.Reg>;
}

// SELNEZ keeps its value where the condition is not zero, and SELEQZ where it is.
multiclass Select<Width w, dag test, dag condition, string when_true, string when_false> {
  defvar IfTrue = !cast<Instruction>(when_true # w.Suffix);
  defvar IfFalse = !cast<Instruction>(when_false # w.Suffix);
  def : Pat<(select test, w.VT:$a, $b),
            (!cast<Instruction>("OR" # w.Suffix) (IfTrue $a, condition), (IfFalse $b, condition))>;
  def : Pat<(select test, w.VT:$a, 0), (IfTrue $a, condition)>;
  def : Pat<(select test, 0, w.VT:$b), (IfFalse $b, condition)>;
}
defm : Select<Word, (i32 $c), (i32 $c), "SELNEZ", "SELEQZ">;
defm : Select<Doubleword, (i32 $c), (Extended $c), "SELNEZ", "SELEQZ">;
foreach w = Widths in {
  defm : Select<w, (setne w.VT:$c, 0), (w.VT $c), "SELNEZ", "SELEQZ">;
  defm : Select<w, (seteq w.VT:$c, 0), (w.VT $c), "SELEQZ", "SELNEZ">;
}

let isBarrier = true in {
  def PseudoIndirectBranch64R6 : Inst<(outs), (ins GPR64:$address), [(brind GPR64:$address)]>;
  def RetRA : Instruction;
}
let Defs = [RA] in {
  def JAL : Inst<(outs), (ins unknown:$callee)>;
  def JALR64Pseudo : Inst<(outs), (ins GPR64:$callee)>;
}
let Defs = [AT] in {
  def TAILCALL : Inst<(outs), (ins unknown:$callee)>;
  def TAILCALL64R6REG : Inst<(outs), (ins GPR64:$callee)>;
  def TAILCALLREG64 : Inst<(outs), (ins GPR64:$callee)>;
}
let Defs = [SP], Uses = [SP] in {
  def ADJCALLSTACKDOWN : Inst<(outs), (ins i32imm:$bytes, i32imm:$pushed)>;
  def ADJCALLSTACKUP : Inst<(outs), (ins i32imm:$bytes, i32imm:$popped)>;
}

// LLVM's TRAP must end its block, which a trap in the IR need not.
def BREAK : Inst<(outs), (ins Immediate<i32, 0, 1023>:$high, Immediate<i32, 0, 1023>:$low)>;
def : Pat<(trap), (BREAK 0, 0)>;
def : Pat<(debugtrap), (BREAK 0, 0)>;
