// Floats and doubles, one at a time (SS, SD) and a register full (PS, PD).

// A 16-byte operand in memory must be aligned.
def aligned_load : LoadFrag<load, [{ N.attr.align >= 16 }]>;

class Format<string name, ValueType type, RegisterClass registers, PatFrag access> {
  string Name = name;
  ValueType Type = type;
  RegisterClass Reg = registers;
  PatFrag Load = access;
}
def Single : Format<"SS", f32, FR32, load>;
def Double : Format<"SD", f64, FR64, load>;
def Singles : Format<"PS", v4f32, VR128, aligned_load>;
def Doubles : Format<"PD", v2f64, VR128, aligned_load>;
defvar Formats = [Single, Double, Singles, Doubles];

multiclass FloatArithmetic<SDNode op> {
  foreach f = Formats in {
    def NAME # f.Name # "rr"
        : Inst<(outs f.Reg:$d), (ins f.Reg:$a, f.Reg:$b), [(set f.Reg:$d, (op f.Type:$a, f.Reg:$b))]>;
    def NAME # f.Name # "rm" : Inst<(outs f.Reg:$d), (ins f.Reg:$a, memory:$m),
                                    [(set f.Reg:$d, (op f.Type:$a, (f.Load Address:$m)))]>;
  }
}

class Conversion<SDPatternOperator op, RegisterClass to, RegisterClass from>
    : Inst<(outs to:$d), (ins from:$x), [(set to:$d, (op from:$x))]>;

// The first operand if it is less (or greater), and otherwise the second, even if that is a NaN.
def x86_fmin : SDNode<"X86ISD::FMIN", SDTFPBinOp>;
def x86_fmax : SDNode<"X86ISD::FMAX", SDTFPBinOp>;

let Uses = [MXCSR] in {
  defm ADD : FloatArithmetic<fadd>;
  defm SUB : FloatArithmetic<fsub>;
  defm MUL : FloatArithmetic<fmul>;
  defm DIV : FloatArithmetic<fdiv>;
  defm MIN : FloatArithmetic<x86_fmin>;
  defm MAX : FloatArithmetic<x86_fmax>;
  foreach f = Formats in
    def SQRT # f.Name # "r" : Inst<(outs f.Reg:$d), (ins f.Reg:$x), [(set f.Reg:$d, (fsqrt f.Type:$x))]>;

  def CVTSS2SDrr : Conversion<fpextend, FR64, FR32>;
  def CVTSD2SSrr : Conversion<fpround, FR32, FR64>;
  foreach f = [Single, Double] in {
    def CVTSI2 # f.Name # "rr" : Conversion<sint_to_fp, f.Reg, GR32>;
    def CVTSI642 # f.Name # "rr" : Conversion<sint_to_fp, f.Reg, GR64>;
    def CVTT # f.Name # "2SIrr" : Conversion<fp_to_sint, GR32, f.Reg>;
    def CVTT # f.Name # "2SI64rr" : Conversion<fp_to_sint, GR64, f.Reg>;
    let Defs = [EFLAGS] in {
      def UCOMI # f.Name # "rr" : Inst<(outs), (ins f.Reg:$a, f.Reg:$b), [(x86_cmp f.Reg:$a, f.Reg:$b)]>;
      def UCOMI # f.Name # "rm"
          : Inst<(outs), (ins f.Reg:$a, memory:$m), [(x86_cmp f.Reg:$a, (load Address:$m))]>;
    }
  }
}

foreach f = [Single, Double] in {
  def MOV # f.Name # "rm_alt" : Inst<(outs f.Reg:$d), (ins memory:$m), [(set f.Reg:$d, (load Address:$m))]>;
  def MOV # f.Name # "mr" : Inst<(outs), (ins memory:$m, f.Reg:$x), [(store f.Reg:$x, Address:$m)]>;
  def FsFLD0 # f.Name : Inst<(outs f.Reg:$d), (ins), [(set f.Reg:$d, (FPImmLeaf<f.Type, [{ UImm == 0 }]>))]>;
}

def MOVDI2SSrr : Conversion<bitconvert, FR32, GR32>;
def MOVSS2DIrr : Conversion<bitconvert, GR32, FR32>;
def MOV64toSDrr : Conversion<bitconvert, FR64, GR64>;
def MOVSDto64rr : Conversion<bitconvert, GR64, FR64>;
