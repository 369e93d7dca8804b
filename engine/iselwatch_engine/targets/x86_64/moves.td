// Integers: constants, addresses, loads, stores, and changes of width.

foreach w = Widths in {
  def MOV # w.Bits # "rm" : Inst<(outs w.Reg:$d), (ins memory:$m), [(set w.Reg:$d, (load Address:$m))]>;
  def MOV # w.Bits # "mr" : Inst<(outs), (ins memory:$m, w.Reg:$x), [(store w.Reg:$x, Address:$m)]>;
  def MOV # w.Bits # "mi" # w.Suffix : Inst<(outs), (ins memory:$m, w.Imm:$x),
                                            [(store w.Imm:$x, Address:$m)]>;
  def MOV # w.Bits # "ri" # w.Suffix : Inst<(outs w.Reg:$d), (ins w.Imm:$x), [(set w.Reg:$d, w.Imm:$x)]>;
}
def MOV64ri : Inst<(outs GR64:$d), (ins i64imm:$x), [(set GR64:$d, imm:$x)]>;
let AddedComplexity = 1 in {
  def MOV32ri64 : Inst<(outs GR64:$d), (ins uimm32in64:$x), [(set GR64:$d, uimm32in64:$x)]>;
  let Defs = [EFLAGS] in
  def MOV32r0 : Inst<(outs GR32:$d), (ins), [(set GR32:$d, 0)]>;
  def : Pat<(i64 0), (Zeroed64 (MOV32r0))>;
}

// Addresses

def Sum64 : ComplexPattern<i64, 5, "select_sum", [add, or, mul, frameindex, globaladdr, constpool, jumptable,
                                                  blockaddress]>;
def Sum32 : ComplexPattern<i32, 5, "select_sum", [add, or, mul]>;
def LEA64r : Inst<(outs GR64:$d), (ins memory:$m), [(set GR64:$d, Sum64:$m)]>;
def LEA64_32r : Inst<(outs GR32:$d), (ins memory:$m), [(set GR32:$d, Sum32:$m)]>;

// In a static image every symbol lies in the first 2 GB.
let Predicates = [IsStatic], AddedComplexity = 20 in
foreach symbol = [globaladdr, constpool, jumptable, blockaddress] in {
  def : Pat<(i64 symbol:$s), (MOV32ri64 $s)>;
  def : Pat<(store (i64 symbol:$s), Address:$m), (MOV64mi32 $m, $s)>;
}

// Thread-local storage

def x86_thread_pointer : SDNode<"X86ISD::THREAD_POINTER", SDTIntLeaf>;
def x86_thread_offset : SDNode<"X86ISD::THREAD_OFFSET", SDTIntUnaryOp>;
def x86_tls_address : SDNode<"X86ISD::TLS_ADDRESS", SDTIntUnaryOp>;
def : Pat<(i64 (x86_thread_pointer)), (MOV64rm zero_reg, 1, zero_reg, 0, FS)>;
def : Pat<(i64 (x86_thread_offset tglobaltlsaddr:$s)), (MOV64ri32 $s)>;

// A call of __tls_get_addr, in the exact bytes that a linker knows how to relax.
class Numbered<string prefix, int count> {
  list<Register> Registers = !foreach(n, !range(count), !cast<Register>(prefix # n));
}
let Uses = [RSP, SSP],
    Defs = !listconcat([RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11], Numbered<"FP", 8>.Registers,
                       Numbered<"ST", 8>.Registers, Numbered<"MM", 8>.Registers,
                       Numbered<"XMM", 16>.Registers, [EFLAGS, DF]) in
def TLS_addr64 : Inst<(outs), (ins memory:$m)>;
let usesCustomInserter = true in
def TLSCall : Inst<(outs GR64:$d), (ins unknown:$s), [(set GR64:$d, (x86_tls_address tglobaltlsaddr:$s))]>;

// Extensions

multiclass Extension<Width to, Width from, SDNode extend, list<PatFrag> loads> {
  def NAME # to.Bits # "rr" # from.Bits
      : Inst<(outs to.Reg:$d), (ins from.Reg:$x), [(set to.Reg:$d, (extend from.Reg:$x))]>;
  def NAME # to.Bits # "rm" # from.Bits
      : Inst<(outs to.Reg:$d), (ins memory:$m),
             !foreach(base, loads, (set to.Reg:$d, (!cast<PatFrag>(base # from.Type) Address:$m)))>;
}
defm MOVSX : Extension<Word, Byte, sext, [sextload]>;
defm MOVZX : Extension<Word, Byte, zext, [zextload, extload]>;
defm MOVSX : Extension<Quad, Long, sext, [sextload]>;
foreach from = [Byte, Word] in {
  defm MOVSX : Extension<Long, from, sext, [sextload]>;
  defm MOVSX : Extension<Quad, from, sext, [sextload]>;
  defm MOVZX : Extension<Long, from, zext, [zextload, extload]>;
}

def : Pat<(i64 (zext GR8:$x)), (Zeroed64 (MOVZX32rr8 $x))>;
def : Pat<(i64 (zext GR16:$x)), (Zeroed64 (MOVZX32rr16 $x))>;
foreach base = ["zextload", "extload"] in {
  def : Pat<(i64 (!cast<PatFrag>(base # "i8") Address:$m)), (Zeroed64 (MOVZX32rm8 $m))>;
  def : Pat<(i64 (!cast<PatFrag>(base # "i16") Address:$m)), (Zeroed64 (MOVZX32rm16 $m))>;
  def : Pat<(i64 (!cast<PatFrag>(base # "i32") Address:$m)), (Zeroed64 (MOV32rm $m))>;
}
def MOV32rr : Inst<(outs GR32:$d), (ins GR32:$x)>;
def written32 : PatLeaf<(i32 GR32:$x), [{ target.writes_whole_register(N) }]>;
def : Pat<(i64 (zext GR32:$x)), (Zeroed64 (MOV32rr $x))>;
def : Pat<(i64 (zext written32:$x)), (Zeroed64 $x)>;

def Any32From8 : OutPatFrag<(ops node:$x), (INSERT_SUBREG (i32 (IMPLICIT_DEF)), $x, sub_8bit)>;
def Any32From16 : OutPatFrag<(ops node:$x), (INSERT_SUBREG (i32 (IMPLICIT_DEF)), $x, sub_16bit)>;
def Any64From32 : OutPatFrag<(ops node:$x), (INSERT_SUBREG (i64 (IMPLICIT_DEF)), $x, sub_32bit)>;
def : Pat<(i16 (anyext GR8:$x)), (Low16 (Any32From8 $x))>;
def : Pat<(i32 (anyext GR8:$x)), (Any32From8 $x)>;
def : Pat<(i32 (anyext GR16:$x)), (Any32From16 $x)>;
def : Pat<(i64 (anyext GR8:$x)), (Any64From32 (Any32From8 $x))>;
def : Pat<(i64 (anyext GR16:$x)), (Any64From32 (Any32From16 $x))>;
def : Pat<(i64 (anyext GR32:$x)), (Any64From32 $x)>;

def : Pat<(i32 (trunc GR64:$x)), (Low32 $x)>;
def : Pat<(i16 (trunc GR64:$x)), (Low16 $x)>;
def : Pat<(i16 (trunc GR32:$x)), (Low16 $x)>;
def : Pat<(i8 (trunc GR64:$x)), (Low8 (Low32 $x))>;
def : Pat<(i8 (trunc GR32:$x)), (Low8 $x)>;
def : Pat<(i8 (trunc GR16:$x)), (Low8 $x)>;

def : Pat<(sext_inreg GR16:$x, i8), (MOVSX16rr8 (Low8 $x))>;
def : Pat<(sext_inreg GR32:$x, i8), (MOVSX32rr8 (Low8 $x))>;
def : Pat<(sext_inreg GR32:$x, i16), (MOVSX32rr16 (Low16 $x))>;
def : Pat<(sext_inreg GR64:$x, i8), (MOVSX64rr8 (Low8 (Low32 $x)))>;
def : Pat<(sext_inreg GR64:$x, i16), (MOVSX64rr16 (Low16 $x))>;
def : Pat<(sext_inreg GR64:$x, i32), (MOVSX64rr32 (Low32 $x))>;

def : Pat<(and GR32:$x, 0xFF), (MOVZX32rr8 (Low8 $x))>;
def : Pat<(and GR32:$x, 0xFFFF), (MOVZX32rr16 (Low16 $x))>;
def : Pat<(and GR64:$x, 0xFF), (Zeroed64 (MOVZX32rr8 (Low8 (Low32 $x))))>;
def : Pat<(and GR64:$x, 0xFFFF), (Zeroed64 (MOVZX32rr16 (Low16 $x)))>;
def : Pat<(and GR64:$x, 0xFFFFFFFF), (Zeroed64 (MOV32rr (Low32 $x)))>;
