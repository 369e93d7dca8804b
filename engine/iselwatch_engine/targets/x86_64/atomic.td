// Plain accesses are ordered already, except a store before a load. Only seq_cst must prevent that.

def is_seq_cst : TImmLeaf<i64, [{ isd.ORDERINGS[Imm] == "seq_cst" }]>;
def MFENCE : Inst<(outs), (ins), [(atomic_fence is_seq_cst)]>;
def MEMBARRIER : Inst<(outs), (ins), [(atomic_fence timm)]>;  // no code

def atomic_store_seq_cst : StoreFrag<atomic_store, [{ N.attr.ordering == "seq_cst" }]>;

foreach w = Widths in {
  def XCHG # w.Bits # "rm"
      : Inst<(outs w.Reg:$d), (ins w.Reg:$x, memory:$m),
             [(set w.Reg:$d, (atomic_swap Address:$m, w.Reg:$x))]>;
  let Defs = [EFLAGS] in
  def LXADD # w.Bits : Inst<(outs w.Reg:$d), (ins w.Reg:$x, memory:$m),
                            [(set w.Reg:$d, (atomic_load_add Address:$m, w.Reg:$x))]>;
  let Defs = [w.Accumulator, EFLAGS], Uses = [w.Accumulator] in
  def LCMPXCHG # w.Bits
      : Inst<(outs), (ins memory:$m, w.Reg:$new),
             [(set w.Accumulator, (atomic_cmp_swap Address:$m, w.Accumulator, w.Reg:$new))]>;

  def : Pat<(w.Type (atomic_load Address:$m)), (!cast<Instruction>("MOV" # w.Bits # "rm") $m)>;
  def : Pat<(atomic_store w.Reg:$x, Address:$m), (!cast<Instruction>("MOV" # w.Bits # "mr") $m, $x)>;
  def : Pat<(atomic_store_seq_cst w.Reg:$x, Address:$m), (!cast<Instruction>("XCHG" # w.Bits # "rm") $x, $m)>;
  def : Pat<(atomic_load_sub Address:$m, w.Reg:$x),
            (!cast<Instruction>("LXADD" # w.Bits) (!cast<Instruction>("NEG" # w.Bits # "r") $x), $m)>;
}
