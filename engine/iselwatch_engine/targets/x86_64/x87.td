// long double. It reaches the other registers only through memory.

def x86_fild : SDNode<"X86ISD::FILD", SDTLoad, Reads>;    // loads an i64
def x86_fist : SDNode<"X86ISD::FIST", SDTStore, Writes>;  // stores an i64, rounded towards zero

class Load80<SDPatternOperator op> : Inst<(outs RFP80:$d), (ins memory:$m),
                                          [(set RFP80:$d, (op Address:$m))]>;
class Store80<SDPatternOperator op> : Inst<(outs), (ins memory:$m, RFP80:$x), [(op RFP80:$x, Address:$m)]>;
class Binary80<SDNode op>
    : Inst<(outs RFP80:$d), (ins RFP80:$a, RFP80:$b), [(set RFP80:$d, (op RFP80:$a, RFP80:$b))]>;

let Defs = [FPSW] in {
  def ABS_Fp80 : Conversion<fabs, RFP80, RFP80>;
  def CHS_Fp80 : Conversion<fneg, RFP80, RFP80>;

  let Uses = [FPCW] in {
    def ADD_Fp80 : Binary80<fadd>;
    def SUB_Fp80 : Binary80<fsub>;
    def MUL_Fp80 : Binary80<fmul>;
    def DIV_Fp80 : Binary80<fdiv>;
    def SQRT_Fp80 : Conversion<fsqrt, RFP80, RFP80>;

    def LD_Fp80m : Load80<load>;
    def LD_Fp64m80 : Load80<LoadFrag<extload, [{ N.attr.vt is f64 }]>>;
    def LD_Fp32m80 : Load80<extloadf32>;
    def ILD_Fp64m80 : Load80<x86_fild>;
    def ST_FpP80m : Store80<store>;
    def ST_Fp80m64 : Store80<StoreFrag<truncstore, [{ N.attr.vt is f64 }]>>;
    def ST_Fp80m32 : Store80<truncstoref32>;
    def IST_Fp64m80 : Inst<(outs), (ins memory:$m, RFP80:$x)>;  // rounds as the control word says
    def FNSTCW16m : Inst<(outs), (ins memory:$m)>;
  }
}
let Defs = [FPSW, FPCW] in
def FLDCW16m : Inst<(outs), (ins memory:$m)>;
let Defs = [EFLAGS, FPSW], Uses = [FPCW] in
def UCOM_FpIr80 : Inst<(outs), (ins RFP80:$a, RFP80:$b), [(x86_cmp RFP80:$a, RFP80:$b)]>;

let usesCustomInserter = true in
def StoreTruncated : Store80<x86_fist>;
