// A value type is known by its record's name, so `def v3i24 : ValueType;` adds one.
class ValueType;

foreach bits_ = [1, 8, 16, 32, 64, 128] in def i # bits_ : ValueType;
foreach bits_ = [16, 32, 64, 80, 128] in def f # bits_ : ValueType;
def bf16 : ValueType;

foreach lanes = [1, 2, 4, 8, 16, 32, 64] in
  foreach element = [i1, i8, i16, i32, i64, f16, f32, f64] in
    def v # lanes # element : ValueType;

// These stand for sets of types.
def iPTR : ValueType;     // any scalar integer
def OtherVT : ValueType;  // anything: a block, say
def untyped : ValueType;  // anything
