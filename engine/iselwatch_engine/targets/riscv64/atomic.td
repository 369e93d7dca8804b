// Fences and the A extension. Orderings are indices into isd.ORDERINGS.

let hasSideEffects = true in {
  def FENCE : Inst<(outs), (ins i64imm:$before, i64imm:$after)>;  // 2 is reads, 1 is writes
  def FENCE_TSO : Inst<(outs), (ins), [(atomic_fence (i64 6))]>;
}
def : Pat<(atomic_fence (i64 4)), (FENCE 2, 3)>;
def : Pat<(atomic_fence (i64 5)), (FENCE 3, 1)>;
def : Pat<(atomic_fence (i64 7)), (FENCE 3, 3)>;

class Ordered<PatFrag op, string orderings>
    : PatFrag<(ops node:$address, node:$value), (op node:$address, node:$value),
              "N.attr.ordering in '" # orderings # "'.split()">;
class AMO<PatFrag op, string orderings>
    : Inst<(outs GPR:$rd), (ins GPR:$value, GPR:$address),
           [(set GPR:$rd, (Ordered<op, orderings> GPR:$address, GPR:$value))]>;

multiclass Orderings<PatFrag op> {
  def NAME : AMO<op, "monotonic">;
  def _AQ : AMO<op, "acquire">;
  def _RL : AMO<op, "release">;
  def _AQRL : AMO<op, "acq_rel seq_cst">;
}
multiclass Update<string name> {
  defm _W : Orderings<!cast<PatFrag>("atomic_" # name # "_i32")>;
  defm _D : Orderings<!cast<PatFrag>("atomic_" # name # "_i64")>;
}

// (address, expected, new, [mask,] ordering). LLVM makes the loops of these after register allocation.
defvar Exchanges = [SDNPHasChain, SDNPMemOperand, SDNPMayLoad, SDNPMayStore];
def riscv_cmpxchg32 : SDNode<"RISCVISD::CMPXCHG32", SDTUniform<4>, Exchanges>;
def riscv_cmpxchg64 : SDNode<"RISCVISD::CMPXCHG64", SDTUniform<4>, Exchanges>;
def riscv_masked_cmpxchg : SDNode<"RISCVISD::MASKED_CMPXCHG", SDTUniform<5>, Exchanges>;

class Exchange<dag operands> : Inst<(outs GPR:$rd, GPR:$scratch), operands> {
  let Constraints = "@earlyclobber $rd, @earlyclobber $scratch";
  let mayLoad = true;
  let mayStore = true;
}

let Predicates = [HasA] in {
  defm AMOSWAP : Update<"swap">;
  defm AMOADD : Update<"load_add">;
  defm AMOAND : Update<"load_and">;
  defm AMOOR : Update<"load_or">;
  defm AMOXOR : Update<"load_xor">;
  defm AMOMIN : Update<"load_min">;
  defm AMOMAX : Update<"load_max">;
  defm AMOMINU : Update<"load_umin">;
  defm AMOMAXU : Update<"load_umax">;

  foreach size = ["32", "64"] in {
    def PseudoCmpXchg # size : Exchange<(ins GPR:$address, GPR:$old, GPR:$new, i64imm:$ordering)>;
    def : Pat<(!cast<SDNode>("riscv_cmpxchg" # size) GPR:$address, GPR:$old, GPR:$new, timm:$ordering),
              (!cast<Instruction>("PseudoCmpXchg" # size) $address, $old, $new, $ordering)>;
  }
  def PseudoMaskedCmpXchg32 : Exchange<(ins GPR:$address, GPR:$old, GPR:$new, GPR:$mask, i64imm:$ordering)>;
  def : Pat<(riscv_masked_cmpxchg GPR:$address, GPR:$old, GPR:$new, GPR:$mask, timm:$ordering),
            (PseudoMaskedCmpXchg32 $address, $old, $new, $mask, $ordering)>;
}
