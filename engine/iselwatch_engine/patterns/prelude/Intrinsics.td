// A target's own intrinsics. `def int_dsp_div_u16` describes @llvm.dsp.div.u16, with any suffix.

class LLVMType<string kind, ValueType type = OtherVT> {
  string Kind = kind;
  ValueType VT = type;
}
foreach type = [i1, i8, i16, i32, i64, i128] in def llvm_ # type # _ty : LLVMType<"type", type>;
foreach lanes = [1, 2, 4, 8, 16, 32, 64] in
  foreach element = [i1, i8, i16, i32, i64, f16, f32, f64] in
    def llvm_v # lanes # element # _ty : LLVMType<"type", !cast<ValueType>("v" # lanes # element)>;
def llvm_half_ty : LLVMType<"type", f16>;
def llvm_float_ty : LLVMType<"type", f32>;
def llvm_double_ty : LLVMType<"type", f64>;
def llvm_ptr_ty : LLVMType<"pointer">;

class LLVMAnyType<string kind> : LLVMType<kind>;
// As a result this may be a struct: it stands for as many results as the pattern's output has.
def llvm_any_ty : LLVMAnyType<"any">;
def llvm_anyint_ty : LLVMAnyType<"integer">;
def llvm_anyfloat_ty : LLVMAnyType<"float">;
def llvm_anyvector_ty : LLVMAnyType<"vector">;
def llvm_anyptr_ty : LLVMAnyType<"pointer">;

// The same type as the intrinsic's nth LLVMAnyType.
class LLVMMatchType<int n> : LLVMType<"same"> { int Number = n; }

class IntrinsicProperty;
def IntrNoMem : IntrinsicProperty;  // has no chain, unless it also has side effects
def IntrReadMem : IntrinsicProperty;
def IntrWriteMem : IntrinsicProperty;
def IntrHasSideEffects : IntrinsicProperty;
def Commutative : IntrinsicProperty;

class ArgIndex<int n> { int Value = n; }
// The argument is a constant, which becomes a TargetConstant.
class ImmArg<ArgIndex argument> : IntrinsicProperty { int ArgNo = argument.Value; }

class Intrinsic<list<LLVMType> results, list<LLVMType> parameters = [],
                list<IntrinsicProperty> properties = [], string name = ""> : SDPatternOperator {
  list<LLVMType> RetTypes = results;
  list<LLVMType> ParamTypes = parameters;
  list<IntrinsicProperty> IntrProperties = properties;
  string LLVMName = name;
}
