// A SIMD machine with eight lanes of 64 bits. Vector instructions start with V.

include "Target.td"

foreach n = 0...31 in {
  def X#n : Register;
  def V#n : Register;
}
def GPR : RegisterClass<[i64], (sequence "X%u", 0, 31)>;
def VR : RegisterClass<[v8i64], (sequence "V%u", 0, 31)>;

def HasPoolLoads : Predicate<[{ "pool-loads" in target.features }]>;

def simm16 : Immediate<i64, -32768, 32767>;
// A register plus an offset. The constant pool is in a memory of its own, out of this mode's reach.
def Address : ComplexPattern<i64, 2, "select_address">;

multiclass Both<SDPatternOperator op> {
  def NAME : Inst<(outs GPR:$d), (ins GPR:$a, GPR:$b), [(set GPR:$d, (op GPR:$a, GPR:$b))]>;
  def V#NAME : Inst<(outs VR:$d), (ins VR:$a, VR:$b), [(set VR:$d, (op VR:$a, VR:$b))]>;
}
foreach op = ["add", "sub", "mul", "and", "or", "xor", "shl", "srl", "sra"] in
  defm !toupper(op) : Both<!cast<SDNode>(op)>;
foreach cc = ["eq", "lt", "ult"] in
  defm "CMP" # !toupper(cc) : Both<!cast<PatFrag>("set" # cc)>;

def MOVE : Inst<(outs GPR:$d), (ins unknown:$value), [(set GPR:$d, imm:$value)]>;
foreach leaf = [frameindex, globaladdr] in def : Pat<(i64 leaf:$address), (MOVE $address)>;

class Load<RegisterClass R, PatFrag op>
    : Inst<(outs R:$d), (ins GPR:$base, simm16:$offset), [(set R:$d, (op (Address GPR:$base, simm16:$offset)))]>;
class Store<RegisterClass R, PatFrag op>
    : Inst<(outs), (ins R:$v, GPR:$base, simm16:$offset), [(op R:$v, (Address GPR:$base, simm16:$offset))]>;
def LOAD : Load<GPR, load>;
def VLOAD : Load<VR, load>;
def STORE : Store<GPR, store>;
def VSTORE : Store<VR, store>;
foreach bits = ["8", "16", "32"] in {
  def LOAD # bits : Load<GPR, !cast<PatFrag>("zextloadi" # bits)>;
  def STORE # bits : Store<GPR, !cast<PatFrag>("truncstorei" # bits)>;
}

// The first cure for a constant vector: a pattern for loading from the pool.
def VLOADPOOL : Inst<(outs VR:$d), (ins unknown:$entry), [(set VR:$d, (load (i64 constpool:$entry)))]>,
                Requires<[HasPoolLoads]>;

def VSPLAT : Inst<(outs VR:$d), (ins GPR:$a), [(set VR:$d, (splat_vector GPR:$a))]>;
def VINSERT : Inst<(outs VR:$d), (ins VR:$v, GPR:$a, GPR:$i), [(set VR:$d, (insertelt VR:$v, GPR:$a, GPR:$i))]>;
def VEXTRACT : Inst<(outs GPR:$d), (ins VR:$v, GPR:$i), [(set GPR:$d, (extractelt VR:$v, GPR:$i))]>;

// Each lane's own number, for the second cure.
def wide_iota : SDNode<"WIDEISD::IOTA", SDTypeProfile<1, 0, [SDTCisVT<0, v8i64>]>>;
def VIOTA : Inst<(outs VR:$d), (ins), [(set VR:$d, (wide_iota))]>;

def BR : Inst<(outs), (ins unknown:$target), [(br bb:$target)]>;
def BRCOND : Inst<(outs), (ins GPR:$c, unknown:$target), [(brcond GPR:$c, bb:$target)]>;
def CALL : Inst<(outs), (ins unknown:$callee)>;
def RET : Inst<(outs), (ins)>;
def ADJCALLSTACKDOWN : Inst<(outs), (ins i64imm:$bytes)>;
def ADJCALLSTACKUP : Inst<(outs), (ins i64imm:$bytes)>;
