// Immediates, addresses, and the four widths in which most integer instructions come.

def IsStatic : Predicate<[{ not target.is_pic }]>;
def HasPOPCNT : Predicate<[{ "popcnt" in target.features }]>;

def simm8 : Immediate<i8, -128, 127>;
def simm16 : Immediate<i16, -32768, 32767>;
def simm32 : Immediate<i32, -2147483648, 2147483647>;
def simm32in64 : Immediate<i64, -2147483648, 2147483647>;
def uimm32in64 : Immediate<i64, 0, 4294967295>;

class Range<int min, int max> : Operand<OtherVT> {
  let Min = min;
  let Max = max;
}
def byte : Range<0, 255>;
def condition : Range<0, 15>;  // as numbered in conditions.py
def scale : Range<1, 8>;
def displacement : Range<-2147483648, 2147483647>;  // or a symbol

// segment:[base + scale * index + displacement]
def memory : Operand<i64> {
  let MIOperandInfo = (ops GR64:$base, scale:$scale, GR64_NOSP:$index, displacement:$offset,
                       unknown:$segment);
}
def Address : ComplexPattern<i64, 5, "select_address">;

// `suffix` ends the name of an instruction with an immediate, which has 32 bits at most.
class Width<ValueType type, int size, RegisterClass registers, Immediate immediate, Register accumulator,
            string suffix = ""> {
  ValueType Type = type;
  int Size = size;
  string Bits = !cast<string>(size);
  RegisterClass Reg = registers;
  Immediate Imm = immediate;
  Register Accumulator = accumulator;
  string Suffix = suffix;
}
def Byte : Width<i8, 8, GR8, simm8, AL>;
def Word : Width<i16, 16, GR16, simm16, AX>;
def Long : Width<i32, 32, GR32, simm32, EAX>;
def Quad : Width<i64, 64, GR64, simm32in64, RAX, "32">;
defvar Widths = [Byte, Word, Long, Quad];

// The low part of a register. Not every member of GR64 has a low byte, so that takes two steps.
def Low32 : OutPatFrag<(ops node:$x), (i32 (EXTRACT_SUBREG $x, sub_32bit))>;
def Low16 : OutPatFrag<(ops node:$x), (i16 (EXTRACT_SUBREG $x, sub_16bit))>;
def Low8 : OutPatFrag<(ops node:$x), (i8 (EXTRACT_SUBREG $x, sub_8bit))>;
// An instruction that writes 32 bits clears the 32 above them.
def Zeroed64 : OutPatFrag<(ops node:$x), (i64 (SUBREG_TO_REG 0, $x, sub_32bit))>;
