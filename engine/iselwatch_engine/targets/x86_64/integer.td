// Integer arithmetic. The first operand is also the result; LLVM adds the copy where it is still needed.

// With a constant, the form with an immediate is better than one that folds a load.
def variable : PatLeaf<(iPTR node:$x), [{ N.op != isd.CONSTANT }]>;

// In a name, r is a register, m is memory and i is an immediate.
multiclass Arithmetic<SDNode op> {
  foreach w = Widths in {
    def NAME # w.Bits # "rr"
        : Inst<(outs w.Reg:$d), (ins w.Reg:$a, w.Reg:$b), [(set w.Reg:$d, (op w.Reg:$a, w.Reg:$b))]>;
    def NAME # w.Bits # "rm"
        : Inst<(outs w.Reg:$d), (ins w.Reg:$a, memory:$m), [(set w.Reg:$d, (op variable:$a, (load Address:$m)))]>;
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
def SDTFunnelByCL : SDTypeProfile<1, 3, [SDTCisInt<0>, SDTCisSameAs<0, 1>, SDTCisSameAs<0, 2>, SDTCisVT<3, i8>]>;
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
        : Inst<(outs w.Reg:$d), (ins w.Reg:$a, memory:$m), [(set w.Reg:$d, (mul w.Reg:$a, (load Address:$m)))]>;
    def IMUL # w.Bits # "rri" # w.Suffix
        : Inst<(outs w.Reg:$d), (ins w.Reg:$a, w.Imm:$b), [(set w.Reg:$d, (mul w.Reg:$a, w.Imm:$b))]>;
    def IMUL # w.Bits # "rmi" # w.Suffix
        : Inst<(outs w.Reg:$d), (ins memory:$m, w.Imm:$b), [(set w.Reg:$d, (mul (load Address:$m), w.Imm:$b))]>;
  }
}

// A mask of up to 32 bits needs no MOV64ri.
def high_mask32 : ImmLeaf<i64, [{ UImm >> 31 == 1 }], SDNodeXForm<imm, [{ signed(UImm, 32) }]>>;
def : Pat<(and GR64:$x, high_mask32:$mask), (Zeroed64 (AND32ri (Low32 $x), $mask))>;

// Double-width products and quotients, in the D and A registers.

def SDTWideProduct : SDTypeProfile<2, 2, [SDTCisInt<0>, SDTCisSameAs<0, 1>, SDTCisSameAs<0, 2>, SDTCisSameAs<0, 3>]>;
def SDTWideQuotient : SDTypeProfile<2, 3, SDTWideProduct.Constraints # [SDTCisSameAs<0, 4>]>;
def x86_sign : SDNode<"X86ISD::SIGN", SDTIntUnaryOp>;

multiclass Wide<Width w, Register high> {
  defvar low = w.Accumulator;
  let Defs = [low, high, EFLAGS] in {
    // (a, b) -> low half, high half
    let Uses = [low] in
    foreach name = ["MUL", "IMUL"] in
      def name # NAME : Inst<(outs), (ins w.Reg:$b),
                             [(set low, high, (SDNode<"X86ISD::" # name, SDTWideProduct> low, w.Reg:$b))]>;
    // (low half, high half, divisor) -> quotient, remainder
    let Uses = [low, high] in
    foreach name = ["DIV", "IDIV"] in
      def name # NAME : Inst<(outs), (ins w.Reg:$b),
                             [(set low, high, (SDNode<"X86ISD::" # name, SDTWideQuotient> low, high, w.Reg:$b))]>;
  }
}
defm "32r" : Wide<Long, EDX>;
defm "64r" : Wide<Quad, RDX>;
let Defs = [EAX, EDX], Uses = [EAX] in
def CDQ : Inst<(outs), (ins), [(set EDX, (i32 (x86_sign EAX)))]>;
let Defs = [RAX, RDX], Uses = [RAX] in
def CQO : Inst<(outs), (ins), [(set RDX, (i64 (x86_sign RAX)))]>;

// Bits

// BSF and BSR give the position of the lowest and of the highest one; of zero, their first operand.
multiclass BitCounts<Width w, int size> {
  def BSWAP # NAME : Inst<(outs w.Reg:$d), (ins w.Reg:$x), [(set w.Reg:$d, (bswap w.Reg:$x))]>;
  let Defs = [EFLAGS] in {
    foreach name = ["BSF", "BSR"] in
      def name # NAME # "r" : Inst<(outs w.Reg:$d), (ins w.Reg:$fallback, w.Reg:$x)>;
    let Predicates = [HasPOPCNT] in
    def POPCNT # NAME # "r" : Inst<(outs w.Reg:$d), (ins w.Reg:$x), [(set w.Reg:$d, (ctpop w.Reg:$x))]>;
  }
  defvar forward = !cast<Instruction>("BSF" # NAME # "r");
  defvar reverse = !cast<Instruction>("BSR" # NAME # "r");
  defvar number = !cast<Instruction>("MOV" # NAME # "i" # w.Suffix);
  defvar flip = !cast<Instruction>("XOR" # NAME # "i" # w.Suffix);
  defvar top = !sub(size, 1);
  def : Pat<(cttz_zero_undef w.Reg:$x), (forward (IMPLICIT_DEF), $x)>;
  def : Pat<(cttz w.Reg:$x), (forward (number size), $x)>;
  def : Pat<(ctlz_zero_undef w.Reg:$x), (flip (reverse (IMPLICIT_DEF), $x), top)>;
  def : Pat<(ctlz w.Reg:$x), (flip (reverse (number !xor(size, top)), $x), top)>;
}
defm "32r" : BitCounts<Long, 32>;
defm "64r" : BitCounts<Quad, 64>;
