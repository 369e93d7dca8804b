// Branches, selects, calls and traps.

class Branch : Inst<(outs), (ins GPR:$a, GPR:$b, unknown:$target)>;

// A select is a branch around a copy. `branch` is an index into BRANCHES in selection.py.
let usesCustomInserter = true in
foreach kind = [GPR, FPR32, FPR64] in
  def Select # kind : Inst<(outs kind:$rd), (ins GPR:$a, GPR:$b, i64imm:$branch, kind:$yes, kind:$no)>;

multiclass Condition<int index, PatFrag test, list<PatFrag> swapped = []> {
  def NAME : Branch;
  def : Pat<(brcond (i64 (test GPR:$a, GPR:$b)), bb:$target), (!cast<Branch>(NAME) $a, $b, $target)>;
  foreach other = swapped in
    def : Pat<(brcond (i64 (other GPR:$a, GPR:$b)), bb:$target), (!cast<Branch>(NAME) $b, $a, $target)>;
  foreach kind = [GPR, FPR32, FPR64] in {
    defvar pseudo = !cast<Instruction>("Select" # kind);
    def : Pat<(select (i64 (test GPR:$a, GPR:$b)), kind:$yes, kind:$no), (pseudo $a, $b, index, $yes, $no)>;
    foreach other = swapped in
      def : Pat<(select (i64 (other GPR:$a, GPR:$b)), kind:$yes, kind:$no), (pseudo $b, $a, index, $yes, $no)>;
  }
}
defm BEQ : Condition<0, seteq>;
defm BNE : Condition<1, setne>;
defm BLT : Condition<2, setlt, [setgt]>;
defm BGE : Condition<3, setge, [setle]>;
defm BLTU : Condition<4, setult, [setugt]>;
defm BGEU : Condition<5, setuge, [setule]>;

def : Pat<(brcond GPR:$test, bb:$target), (BNE $test, X0, $target)>;
def : Pat<(brcond (xor GPR:$test, 1), bb:$target), (BEQ $test, X0, $target)>;
foreach kind = [GPR, FPR32, FPR64] in
  def : Pat<(select GPR:$test, kind:$yes, kind:$no),
            (!cast<Instruction>("Select" # kind) $test, X0, 1, $yes, $no)>;

let isBarrier = true in {
  def PseudoBR : Inst<(outs), (ins unknown:$target), [(br bb:$target)]>;
  def PseudoBRIND : Inst<(outs), (ins GPRJALR:$address, simm12:$offset)>;
  def PseudoRET : Inst<(outs), (ins)>;
}
def : Pat<(brind GPRJALR:$address), (PseudoBRIND $address, 0)>;

let Defs = [X1] in {
  def PseudoCALL : Inst<(outs), (ins unknown:$callee)>;
  def PseudoCALLIndirect : Inst<(outs), (ins GPRJALR:$callee)>;
}
let Uses = [X2] in {
  def PseudoTAIL : Inst<(outs), (ins unknown:$callee)>;
  def PseudoTAILIndirect : Inst<(outs), (ins GPRTC:$callee)>;
}
let Defs = [X2], Uses = [X2] in {
  def ADJCALLSTACKDOWN : Inst<(outs), (ins i64imm:$bytes, i64imm:$unused)>;
  def ADJCALLSTACKUP : Inst<(outs), (ins i64imm:$bytes, i64imm:$unused)>;
}

def UNIMP : Inst<(outs), (ins), [(trap)]>;
def EBREAK : Inst<(outs), (ins), [(debugtrap)]>;
