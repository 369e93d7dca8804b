// Integer arithmetic. The first operand is also the result; LLVM adds the copy where it is still needed.

// With a constant, the form with an immediate is better than one that folds a load.
def variable : PatLeaf<(iPTR node:$x), [{ N.op != isd.CONSTANT }]>;

// In a name, r is a register, m is memory and i is an immediate.
multiclass Arithmetic<SDNode op> {
  foreach w = Widths in {
    def NAME # w.Bits # "rr"
        : Inst<(outs w.Reg:$d), (ins w.Reg:$a, w.Reg:$b), [(set w.Reg:$d, (op w.Reg:$a, w.Reg:$b))]>;
    def NAME # w.Bits # "rm"
        : Inst<(outs w.Reg:$d), (ins w.Reg:$a, memory:$m),
               [(set w.Reg:$d, (op variable:$a, (load Address:$m)))]>;
    def NAME # w.Bits # "ri" # w.Suffix
        : Inst<(outs w.Reg:$d), (ins w.Reg:$a, w.Imm:$b), [(set w.Reg:$d, (op w.Reg:$a, w.Imm:$b))]>;
    def NAME # w.Bits # "mr"
        : Inst<(outs), (ins memory:$m, w.Reg:$b), [(store (op (load Address:$m), w.Reg:$b), Address:$m)]>;
    def NAME # w.Bits # "mi" # w.Suffix
        : Inst<(outs), (ins memory:$m, w.Imm:$b), [(store (op (load Address:$m), w.Imm:$b), Address:$m)]>;
  }
}

multiclass Unary<PatFrag op> {
  foreach w = Widths in
    def NAME # w.Bits # "r" : Inst<(outs w.Reg:$d), (ins w.Reg:$x), [(set w.Reg:$d, (op w.Reg:$x))]>;
}

// Shifts by a register take their count from CL, so selection makes these nodes, with a count of type i8.
def SDTShiftByCL : SDTypeProfile<1, 2, [SDTCisInt<0>, SDTCisSameAs<0, 1>, SDTCisVT<2, i8>]>;
def SDTFunnelByCL : SDTypeProfile<1, 3, SDTIntBinOp.Constraints # [SDTCisVT<3, i8>]>;
def shift_count : PatLeaf<(imm), [{}], SDNodeXForm<imm, [{ UImm % N.vt.bits }]>>;

multiclass Shift<SDNode op> {
  defvar by_cl = SDNode<"X86ISD::" # NAME, SDTShiftByCL>;
  foreach w = Widths in {
    def NAME # w.Bits # "ri" : Inst<(outs w.Reg:$d), (ins w.Reg:$x, byte:$count),
                                    [(set w.Reg:$d, (op w.Reg:$x, shift_count:$count))]>;
    let Uses = [CL] in
    def NAME # w.Bits # "rCL"
        : Inst<(outs w.Reg:$d), (ins w.Reg:$x), [(set w.Reg:$d, (by_cl w.Reg:$x, CL))]>;
  }
}

// Bits of the second operand fill what the first one vacates.
multiclass DoubleShift {
  defvar op = SDNode<"X86ISD::" # NAME, SDTFunnelByCL>;
  foreach w = [Long, Quad] in {
    def NAME # w.Bits # "rri8" : Inst<(outs w.Reg:$d), (ins w.Reg:$x, w.Reg:$fill, byte:$count),
                                      [(set w.Reg:$d, (op w.Reg:$x, w.Reg:$fill, imm:$count))]>;
    let Uses = [CL] in
    def NAME # w.Bits # "rrCL" : Inst<(outs w.Reg:$d), (ins w.Reg:$x, w.Reg:$fill),
                                      [(set w.Reg:$d, (op w.Reg:$x, w.Reg:$fill, CL))]>;
  }
}

defm NOT : Unary<not>;

let Defs = [EFLAGS] in {
  defm ADD : Arithmetic<add>;
  defm SUB : Arithmetic<sub>;
  defm AND : Arithmetic<and>;
  defm OR : Arithmetic<or>;
  defm XOR : Arithmetic<xor>;
  defm NEG : Unary<ineg>;

  defm SHL : Shift<shl>;
  defm SHR : Shift<srl>;
  defm SAR : Shift<sra>;
  defm ROL : Shift<rotl>;
  defm ROR : Shift<rotr>;
  defm SHLD : DoubleShift;
  defm SHRD : DoubleShift;

  foreach w = [Word, Long, Quad] in {
    def IMUL # w.Bits # "rr"
        : Inst<(outs w.Reg:$d), (ins w.Reg:$a, w.Reg:$b), [(set w.Reg:$d, (mul w.Reg:$a, w.Reg:$b))]>;
    def IMUL # w.Bits # "rm"
        : Inst<(outs w.Reg:$d), (ins w.Reg:$a, memory:$m),
               [(set w.Reg:$d, (mul w.Reg:$a, (load Address:$m)))]>;
    def IMUL # w.Bits # "rri" # w.Suffix
        : Inst<(outs w.Reg:$d), (ins w.Reg:$a, w.Imm:$b), [(set w.Reg:$d, (mul w.Reg:$a, w.Imm:$b))]>;
    def IMUL # w.Bits # "rmi" # w.Suffix
        : Inst<(outs w.Reg:$d), (ins memory:$m, w.Imm:$b),
               [(set w.Reg:$d, (mul (load Address:$m), w.Imm:$b))]>;
  }
}

// A mask of up to 32 bits needs no MOV64ri.
def high_mask32 : ImmLeaf<i64, [{ UImm >> 31 == 1 }], SDNodeXForm<imm, [{ signed(UImm, 32) }]>>;
def : Pat<(and GR64:$x, high_mask32:$mask), (Zeroed64 (AND32ri (Low32 $x), $mask))>;

// Double-width products and quotients, in the D and A registers.

// (a, b) -> low half, high half
def SDTWideProduct : SDTypeProfile<2, 2, SDTIntTernaryOp.Constraints>;
// (low half, high half, divisor) -> quotient, remainder
def SDTWideQuotient : SDTypeProfile<2, 3, SDTWideProduct.Constraints # [SDTCisSameAs<0, 4>]>;
def x86_sign : SDNode<"X86ISD::SIGN", SDTIntUnaryOp>;

foreach w = [Long, Quad] in {
  defvar low = w.Accumulator;
  defvar high = !if(!eq(w.Size, 32), EDX, RDX);
  let Defs = [low, high, EFLAGS], Uses = [low] in
  foreach name = ["MUL", "IMUL"] in
    def name # w.Bits # "r"
        : Inst<(outs), (ins w.Reg:$b),
               [(set low, high, (SDNode<"X86ISD::" # name, SDTWideProduct> low, w.Reg:$b))]>;
  let Defs = [low, high, EFLAGS], Uses = [low, high] in
  foreach name = ["DIV", "IDIV"] in
    def name # w.Bits # "r"
        : Inst<(outs), (ins w.Reg:$b),
               [(set low, high, (SDNode<"X86ISD::" # name, SDTWideQuotient> low, high, w.Reg:$b))]>;
}
let Defs = [EAX, EDX], Uses = [EAX] in
def CDQ : Inst<(outs), (ins), [(set EDX, (i32 (x86_sign EAX)))]>;
let Defs = [RAX, RDX], Uses = [RAX] in
def CQO : Inst<(outs), (ins), [(set RDX, (i64 (x86_sign RAX)))]>;

// Bits

foreach w = [Long, Quad] in {
  def BSWAP # w.Bits # "r" : Inst<(outs w.Reg:$d), (ins w.Reg:$x), [(set w.Reg:$d, (bswap w.Reg:$x))]>;
  let Defs = [EFLAGS], Predicates = [HasPOPCNT] in
  def POPCNT # w.Bits # "rr" : Inst<(outs w.Reg:$d), (ins w.Reg:$x), [(set w.Reg:$d, (ctpop w.Reg:$x))]>;
  // The position of the lowest one, and of the highest; `fallback` if there is none.
  let Defs = [EFLAGS] in
  foreach name = ["BSF", "BSR"] in
    def name # w.Bits # "rr" : Inst<(outs w.Reg:$d), (ins w.Reg:$fallback, w.Reg:$x)>;

  defvar lowest = !cast<Instruction>("BSF" # w.Bits # "rr");
  defvar highest = !cast<Instruction>("BSR" # w.Bits # "rr");
  defvar number = !cast<Instruction>("MOV" # w.Bits # "ri" # w.Suffix);
  defvar flip = !cast<Instruction>("XOR" # w.Bits # "ri" # w.Suffix);
  defvar top = !sub(w.Size, 1);
  def : Pat<(cttz_zero_undef w.Reg:$x), (lowest (IMPLICIT_DEF), $x)>;
  def : Pat<(cttz w.Reg:$x), (lowest (number w.Size), $x)>;
  def : Pat<(ctlz_zero_undef w.Reg:$x), (flip (highest (IMPLICIT_DEF), $x), top)>;
  def : Pat<(ctlz w.Reg:$x), (flip (highest (number !xor(w.Size, top)), $x), top)>;
}
