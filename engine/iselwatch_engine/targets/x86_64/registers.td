// Registers and their classes, less those that selection never names.

foreach name = ["AX", "CX", "DX", "BX", "SP", "BP", "SI", "DI"] in
  foreach prefix = ["", "E", "R"] in
    def prefix # name : Register;
foreach name = ["AL", "CL", "DL", "BL", "SPL", "BPL", "SIL", "DIL"] in
  def name : Register;
foreach n = 8...15 in
  foreach suffix = ["B", "W", "D", ""] in
    def R # n # suffix : Register;
foreach n = 0...15 in
  def XMM # n : Register;
foreach n = 0...7 in
  foreach prefix = ["FP", "ST", "MM"] in
    def prefix # n : Register;
foreach name = ["RIP", "FS", "EFLAGS", "DF", "SSP", "MXCSR", "FPCW", "FPSW"] in
  def name : Register;

def sub_8bit : SubRegIndex;
def sub_16bit : SubRegIndex;
def sub_32bit : SubRegIndex;

def GR8 : RegisterClass<[i8], (add AL, CL, DL, BL, SPL, BPL, SIL, DIL, (sequence "R%uB", 8, 15))>;
def GR16 : RegisterClass<[i16], (add AX, CX, DX, BX, SP, BP, SI, DI, (sequence "R%uW", 8, 15))>;
def GR32 : RegisterClass<[i32], (add EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, (sequence "R%uD", 8, 15))>;
def GR64 : RegisterClass<[i64], (add RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, (sequence "R%u", 8, 15), RIP)>;
// What can be the index of an address.
def GR64_NOSP : RegisterClass<[i64], (sub GR64, RSP, RIP)>;
def SEGMENT_REG : RegisterClass<[i16], (add FS)>;

def FR32 : RegisterClass<[f32], (sequence "XMM%u", 0, 15)>;
def FR64 : RegisterClass<[f64], (sequence "XMM%u", 0, 15)>;
def v8bf16 : ValueType;
def VR128 : RegisterClass<[v16i8, v8i16, v4i32, v2i64, v8f16, v8bf16, v4f32, v2f64, f128],
                          (sequence "XMM%u", 0, 15)>;
// LLVM maps these onto the x87 stack after register allocation.
def RFP80 : RegisterClass<[f80], (sequence "FP%u", 0, 6)>;
