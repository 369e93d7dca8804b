// RV64I with the M, A, F and D extensions.

include "Target.td"

foreach n = 0...31 in {
  def X#n : Register;
  def F#n#_F : Register;
  def F#n#_D : Register;
}
def FRM : Register;

def GPR : RegisterClass<[i64], (sequence "X%u", 0, 31)>;
def GPRNoX0 : RegisterClass<[i64], (sequence "X%u", 1, 31)>;
// A jump through x1 or x5 would be taken for a return.
def GPRJALR : RegisterClass<[i64], (sequence "X%u", 6, 31)>;
// The epilogue before a tail call restores none of these.
def GPRTC : RegisterClass<[i64], (add X6, X7, (sequence "X%u", 10, 17), (sequence "X%u", 28, 31))>;
def FPR32 : RegisterClass<[f32], (sequence "F%u_F", 0, 31)>;
def FPR64 : RegisterClass<[f64], (sequence "F%u_D", 0, 31)>;

def HasM : Predicate<[{ "m" in target.features }]>;
def HasA : Predicate<[{ "a" in target.features }]>;
def HasF : Predicate<[{ "f" in target.features }]>;
def HasD : Predicate<[{ "d" in target.features }]>;

def simm12 : Immediate<i64, -2048, 2047>;
def uimm5 : Immediate<i64, 0, 31>;
def uimm6 : Immediate<i64, 0, 63>;
def uimm20 : Immediate<i64, 0, 1048575>;

def Address : ComplexPattern<i64, 2, "select_address">;

include "integer.td"
include "control.td"
include "float.td"
include "atomic.td"
