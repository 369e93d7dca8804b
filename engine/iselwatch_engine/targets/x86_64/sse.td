// Vectors in SSE2. Their floating-point arithmetic is in float.td.

// Moves

def aligned_store : StoreFrag<store, [{ N.attr.align >= 16 }]>;
def MOVAPSrm : Inst<(outs VR128:$d), (ins memory:$m), [(set VR128:$d, (aligned_load Address:$m))]>;
def MOVAPSmr : Inst<(outs), (ins memory:$m, VR128:$x), [(aligned_store VR128:$x, Address:$m)]>;
let AddedComplexity = -1 in {
  def MOVUPSrm : Inst<(outs VR128:$d), (ins memory:$m), [(set VR128:$d, (load Address:$m))]>;
  def MOVUPSmr : Inst<(outs), (ins memory:$m, VR128:$x), [(store VR128:$x, Address:$m)]>;
}
def V_SET0 : Inst<(outs VR128:$d), (ins), [(set VR128:$d, immAllZerosV)]>;
def V_SETALLONES : Inst<(outs VR128:$d), (ins), [(set VR128:$d, immAllOnesV)]>;
def : Pat<(bitconvert VR128:$x), (untyped $x)>;

// Integer arithmetic. A name ends in the size of the lanes: B, W, D or Q.

class Lanes<string letter, ValueType type> {
  string Letter = letter;
  ValueType Type = type;
}
def Bytes : Lanes<"B", v16i8>;
def Words : Lanes<"W", v8i16>;
def Longs : Lanes<"D", v4i32>;
def Quads : Lanes<"Q", v2i64>;
def AnyLanes : Lanes<"", untyped>;

multiclass Packed<SDPatternOperator op, list<Lanes> sizes> {
  foreach l = sizes in {
    def NAME # l.Letter # "rr"
        : Inst<(outs VR128:$d), (ins VR128:$a, VR128:$b), [(set VR128:$d, (op l.Type:$a, VR128:$b))]>;
    def NAME # l.Letter # "rm" : Inst<(outs VR128:$d), (ins VR128:$a, memory:$m),
                                      [(set VR128:$d, (op l.Type:$a, (aligned_load Address:$m)))]>;
  }
}

def and_not : PatFrag<(ops node:$a, node:$b), (and (vnot node:$a), node:$b)>;
// The whole product of the low 32 bits of each lane.
def x86_pmuludq : SDNode<"X86ISD::PMULUDQ", SDTIntBinOp, [SDNPCommutative]>;

defm PADD : Packed<add, [Bytes, Words, Longs, Quads]>;
defm PSUB : Packed<sub, [Bytes, Words, Longs, Quads]>;
defm PADDS : Packed<saddsat, [Bytes, Words]>;
defm PADDUS : Packed<uaddsat, [Bytes, Words]>;
defm PSUBS : Packed<ssubsat, [Bytes, Words]>;
defm PSUBUS : Packed<usubsat, [Bytes, Words]>;
defm PMULL : Packed<mul, [Words]>;
defm PMULH : Packed<mulhs, [Words]>;
defm PMULHU : Packed<mulhu, [Words]>;
defm PMULUD : Packed<x86_pmuludq, [Quads]>;
defm PMINS : Packed<smin, [Words]>;
defm PMAXS : Packed<smax, [Words]>;
defm PMINU : Packed<umin, [Bytes]>;
defm PMAXU : Packed<umax, [Bytes]>;
defm PAND : Packed<and, [AnyLanes]>;
defm PANDN : Packed<and_not, [AnyLanes]>;
defm POR : Packed<or, [AnyLanes]>;
defm PXOR : Packed<xor, [AnyLanes]>;
defm PCMPEQ : Packed<seteq, [Bytes, Words, Longs]>;
defm PCMPGT : Packed<setgt, [Bytes, Words, Longs]>;

// Between lane 0 and other places

class ToLane<ValueType type, RegisterClass from>
    : Inst<(outs VR128:$d), (ins from:$x), [(set VR128:$d, (type (scalar_to_vector from:$x)))]>;
class FromLane<RegisterClass to, ValueType type>
    : Inst<(outs to:$d), (ins VR128:$x), [(set to:$d, (extractelt type:$x, 0))]>;
class LoadLane<ValueType type, ValueType lane>
    : Inst<(outs VR128:$d), (ins memory:$m),
           [(set VR128:$d, (type (scalar_to_vector (lane (load Address:$m)))))]>;
class StoreLane<ValueType type, ValueType lane>
    : Inst<(outs), (ins memory:$m, VR128:$x), [(store (lane (extractelt type:$x, 0)), Address:$m)]>;

// MOVD and MOVQ clear the other lanes.
def MOVDI2PDIrr : ToLane<v4i32, GR32>;
def MOV64toPQIrr : ToLane<v2i64, GR64>;
def MOVPDI2DIrr : FromLane<GR32, v4i32>;
def MOVPQIto64rr : FromLane<GR64, v2i64>;
def MOVDI2PDIrm : LoadLane<v4i32, i32>;
def MOVQI2PQIrm : LoadLane<v2i64, i64>;
def MOVPDI2DImr : StoreLane<v4i32, i32>;
def MOVPQI2QImr : StoreLane<v2i64, i64>;
def : Pat<(v8i16 (scalar_to_vector GR16:$x)), (MOVDI2PDIrr (Any32From16 $x))>;
def : Pat<(v16i8 (scalar_to_vector GR8:$x)), (MOVDI2PDIrr (Any32From8 $x))>;
def : Pat<(v4f32 (scalar_to_vector FR32:$x)), (COPY_TO_REGCLASS $x, VR128)>;
def : Pat<(v2f64 (scalar_to_vector FR64:$x)), (COPY_TO_REGCLASS $x, VR128)>;
def : Pat<(f32 (extractelt v4f32:$x, 0)), (COPY_TO_REGCLASS $x, FR32)>;
def : Pat<(f64 (extractelt v2f64:$x, 0)), (COPY_TO_REGCLASS $x, FR64)>;

def PEXTRWrri : Inst<(outs GR32:$d), (ins VR128:$x, byte:$lane)>;
def PINSRWrri : Inst<(outs VR128:$d), (ins VR128:$x, GR32:$new, byte:$lane)>;
def : Pat<(i16 (extractelt v8i16:$x, imm:$lane)), (Low16 (PEXTRWrri $x, $lane))>;
def : Pat<(insertelt v8i16:$x, GR16:$new, imm:$lane), (PINSRWrri $x, (Any32From16 $new), $lane)>;

// The sign bit of each lane.
def x86_movmsk : SDNode<"X86ISD::MOVMSK", SDTypeProfile<1, 1, [SDTCisVT<0, i32>, SDTCisVec<1>]>>;
class SignBits<ValueType type> : Inst<(outs GR32:$d), (ins VR128:$x), [(set GR32:$d, (x86_movmsk type:$x))]>;
def PMOVMSKBrr : SignBits<v16i8>;
def MOVMSKPSrr : SignBits<v4i32>;
def MOVMSKPDrr : SignBits<v2i64>;

// Shifts move all lanes alike: by an immediate, or by the low 64 bits of a register.

def splat_count : PatLeaf<(build_vector), [{ splat_value(N) is not None }],
                          SDNodeXForm<build_vector, [{ min(splat_value(N), 255) }]>>;
def SDTShiftAll : SDTypeProfile<1, 2, [SDTCisVec<0>, SDTCisSameAs<0, 1>, SDTCisVT<2, i32>]>;

multiclass PackedShift<SDNode op, list<Lanes> sizes> {
  defvar by_scalar = SDNode<"X86ISD::" # NAME, SDTShiftAll>;
  foreach l = sizes in {
    def NAME # l.Letter # "ri" : Inst<(outs VR128:$d), (ins VR128:$x, byte:$count),
                                      [(set VR128:$d, (op l.Type:$x, splat_count:$count))]>;
    def NAME # l.Letter # "rr" : Inst<(outs VR128:$d), (ins VR128:$x, VR128:$count)>;
    def : Pat<(by_scalar l.Type:$x, GR32:$count),
              (!cast<Instruction>(NAME # l.Letter # "rr") $x, (v4i32 (MOVDI2PDIrr $count)))>;
  }
}
defm PSLL : PackedShift<shl, [Words, Longs, Quads]>;
defm PSRL : PackedShift<srl, [Words, Longs, Quads]>;
defm PSRA : PackedShift<sra, [Words, Longs]>;

// Shuffles. Each node is named after its instruction; shuffles.py chooses among them.

multiclass Shuffle {
  defvar op = SDNode<"X86ISD::" # NAME, SDTypeProfile<1, 2, [SDTCisVec<0>, SDTCisSameAs<1, 2>]>>;
  def rr : Inst<(outs VR128:$d), (ins VR128:$a, VR128:$b), [(set VR128:$d, (op VR128:$a, VR128:$b))]>;
}
foreach name = ["PUNPCKLBW", "PUNPCKLWD", "PUNPCKLDQ", "PUNPCKLQDQ", "PUNPCKHBW", "PUNPCKHWD", "PUNPCKHDQ",
                "PUNPCKHQDQ", "UNPCKLPS", "UNPCKHPS", "UNPCKLPD", "UNPCKHPD", "PACKSSWB", "PACKSSDW"] in
  defm name : Shuffle;

foreach name = ["PSHUFD", "PSHUFLW", "PSHUFHW", "PSLLDQ", "PSRLDQ"] in
  def name # "ri" : Inst<(outs VR128:$d), (ins VR128:$x, byte:$control),
                         [(set VR128:$d, (SDNode<"X86ISD::" # name, SDTUniform<1>, [SDNPAttribute]>
                                          VR128:$x, $control))]>;
foreach name = ["SHUFPS", "SHUFPD"] in
  def name # "rri" : Inst<(outs VR128:$d), (ins VR128:$a, VR128:$b, byte:$control),
                          [(set VR128:$d, (SDNode<"X86ISD::" # name, SDTUniform<2>, [SDNPAttribute]>
                                           VR128:$a, VR128:$b, $control))]>;

def Splat32 : OutPatFrag<(ops node:$x), (PSHUFDri (v4i32 (MOVDI2PDIrr $x)), 0)>;
def : Pat<(v16i8 (splat_vector GR8:$x)), (Splat32 (IMUL32rri (MOVZX32rr8 $x), 0x01010101))>;
def : Pat<(v8i16 (splat_vector GR16:$x)), (Splat32 (IMUL32rri (MOVZX32rr16 $x), 0x00010001))>;
def : Pat<(v4i32 (splat_vector GR32:$x)), (Splat32 $x)>;
def : Pat<(v2i64 (splat_vector GR64:$x)), (PSHUFDri (v2i64 (MOV64toPQIrr $x)), 0x44)>;
def : Pat<(v4f32 (splat_vector FR32:$x)), (PSHUFDri (v4f32 (COPY_TO_REGCLASS $x, VR128)), 0)>;
def : Pat<(v2f64 (splat_vector FR64:$x)), (PSHUFDri (v2f64 (COPY_TO_REGCLASS $x, VR128)), 0x44)>;

// Floating-point comparisons and conversions

class PackedConversion<SDNode op, ValueType to, ValueType from>
    : Inst<(outs VR128:$d), (ins VR128:$x), [(set VR128:$d, (to (op from:$x)))]>;

let Uses = [MXCSR] in {
  def CVTDQ2PSrr : PackedConversion<sint_to_fp, v4f32, v4i32>;
  def CVTTPS2DQrr : PackedConversion<fp_to_sint, v4i32, v4f32>;
  // Two doubles, from or to the first two of four lanes.
  def CVTPS2PDrr : PackedConversion<SDNode<"X86ISD::CVTPS2PD", SDTUnaryOp>, v2f64, v4f32>;
  def CVTDQ2PDrr : PackedConversion<SDNode<"X86ISD::CVTDQ2PD", SDTUnaryOp>, v2f64, v4i32>;
  def CVTPD2PSrr : PackedConversion<SDNode<"X86ISD::CVTPD2PS", SDTUnaryOp>, v4f32, v2f64>;
  def CVTTPD2DQrr : PackedConversion<SDNode<"X86ISD::CVTTPD2DQ", SDTUnaryOp>, v4i32, v2f64>;
  foreach f = [Singles, Doubles] in
    def CMP # f.Name # "rri" : Inst<(outs VR128:$d), (ins VR128:$a, VR128:$b, Range<0, 7>:$predicate)>;
}

defvar FloatPredicates = [setoeq, setolt, setole, setuo, setune, setuge, setugt, seto];
foreach f = [Singles, Doubles] in
  foreach n = 0...7 in
    def : Pat<(FloatPredicates[n] f.Type:$a, f.Type:$b),
              (!cast<Instruction>("CMP" # f.Name # "rri") $a, $b, n)>;
