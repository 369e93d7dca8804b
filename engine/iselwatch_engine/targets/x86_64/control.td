// The flags, what reads them, and calls. conditions.py makes these nodes.

def SDTCompare : SDTypeProfile<0, 2, [SDTCisSameAs<0, 1>]>;
def x86_cmp : SDNode<"X86ISD::CMP", SDTCompare, [SDNPOutGlue]>;
// The flags that an operation would leave.
def x86_test : SDNode<"X86ISD::TEST", SDTCompare, [SDNPOutGlue, SDNPCommutative]>;
def x86_add_flags : SDNode<"X86ISD::ADD_FLAGS", SDTCompare, [SDNPOutGlue, SDNPCommutative]>;
def x86_imul_flags : SDNode<"X86ISD::IMUL_FLAGS", SDTCompare, [SDNPOutGlue]>;
def x86_mul_flags : SDNode<"X86ISD::MUL_FLAGS", SDTCompare, [SDNPOutGlue]>;

def x86_setcc : SDNode<"X86ISD::SETCC", SDTIntLeaf, [SDNPInGlue, SDNPAttribute]>;
// (if false, if true)
def x86_cmov : SDNode<"X86ISD::CMOV", SDTUniform<2>, [SDNPInGlue, SDNPAttribute]>;
def x86_brcond : SDNode<"X86ISD::BRCOND", SDTypeProfile<0, 1>, [SDNPHasChain, SDNPInGlue, SDNPAttribute]>;

multiclass Comparison<SDNode op> {
  foreach w = Widths in {
    def NAME # w.Bits # "rr" : Inst<(outs), (ins w.Reg:$a, w.Reg:$b), [(op w.Reg:$a, w.Reg:$b)]>;
    def NAME # w.Bits # "mr" : Inst<(outs), (ins memory:$m, w.Reg:$b), [(op (load Address:$m), w.Reg:$b)]>;
    def NAME # w.Bits # "ri" # w.Suffix : Inst<(outs), (ins w.Reg:$a, w.Imm:$b), [(op w.Reg:$a, w.Imm:$b)]>;
    def NAME # w.Bits # "mi" # w.Suffix
        : Inst<(outs), (ins memory:$m, w.Imm:$b), [(op (load Address:$m), w.Imm:$b)]>;
  }
}
let Defs = [EFLAGS] in {
  defm CMP : Comparison<x86_cmp>;
  defm TEST : Comparison<x86_test>;
  foreach w = Widths in
    def CMP # w.Bits # "rm" : Inst<(outs), (ins w.Reg:$a, memory:$m),
                                   [(x86_cmp w.Reg:$a, (load Address:$m))]>;
}
foreach w = Widths in {
  def : Pat<(x86_cmp w.Reg:$x, 0), (!cast<Instruction>("TEST" # w.Bits # "rr") $x, $x)>;
  def : Pat<(x86_add_flags w.Reg:$a, w.Reg:$b), (!cast<Instruction>("ADD" # w.Bits # "rr") $a, $b)>;
  def : Pat<(x86_add_flags w.Reg:$a, w.Imm:$b),
            (!cast<Instruction>("ADD" # w.Bits # "ri" # w.Suffix) $a, $b)>;
}
foreach w = [Long, Quad] in {
  def : Pat<(x86_imul_flags w.Reg:$a, w.Reg:$b), (!cast<Instruction>("IMUL" # w.Bits # "rr") $a, $b)>;
  def : Pat<(x86_mul_flags w.Accumulator, w.Reg:$b), (!cast<Instruction>("MUL" # w.Bits # "r") $b)>;
}

let Uses = [EFLAGS] in {
  def SETCCr : Inst<(outs GR8:$d), (ins condition:$cc), [(set GR8:$d, (x86_setcc $cc))]>;
  def JCC_1 : Inst<(outs), (ins unknown:$target, condition:$cc), [(x86_brcond bb:$target, $cc)]>;
  foreach w = [Word, Long, Quad] in
    def CMOV # w.Bits # "rr" : Inst<(outs w.Reg:$d), (ins w.Reg:$no, w.Reg:$yes, condition:$cc),
                                    [(set w.Reg:$d, (x86_cmov w.Reg:$no, w.Reg:$yes, $cc))]>;
  // In the other classes a select is a branch around a copy.
  let usesCustomInserter = true in
  foreach kind = [FR32, FR64, VR128, RFP80] in
    def Select # kind : Inst<(outs kind:$d), (ins kind:$no, kind:$yes, condition:$cc),
                             [(set kind:$d, (x86_cmov kind:$no, kind:$yes, $cc))]>;
}

let isBarrier = true in {
  def JMP_1 : Inst<(outs), (ins unknown:$target), [(br bb:$target)]>;
  def JMP64r : Inst<(outs), (ins GR64:$target), [(brind GR64:$target)]>;
  def JMP64m : Inst<(outs), (ins memory:$m), [(brind (i64 (load Address:$m)))]>;
  def RET : Inst<(outs), (ins i32imm:$popped)>;
}

let Uses = [RSP, SSP] in {
  def CALL64pcrel32 : Inst<(outs), (ins unknown:$callee)>;
  def CALL64r : Inst<(outs), (ins GR64:$callee)>;
  def TCRETURNdi64 : Inst<(outs), (ins unknown:$callee, i32imm:$popped)>;
  def TCRETURNri64 : Inst<(outs), (ins GR64:$callee, i32imm:$popped)>;
  let Defs = [RSP, EFLAGS, SSP] in {
    def ADJCALLSTACKDOWN64 : Inst<(outs), (ins i32imm:$bytes, i32imm:$pushed, i32imm:$earlier)>;
    def ADJCALLSTACKUP64 : Inst<(outs), (ins i32imm:$bytes, i32imm:$popped)>;
  }
}

def TRAP : Inst<(outs), (ins), [(trap)]>;
def INT3 : Inst<(outs), (ins), [(debugtrap)]>;
