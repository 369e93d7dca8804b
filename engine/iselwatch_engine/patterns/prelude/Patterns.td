// The classes from which nodes and patterns are made.

// Constraints number a node's results first, then its operands. Chains and glue are not counted.
class SDTypeConstraint<string kind, int operand, int other = -1> {
  string Kind = kind;
  int OperandNum = operand;
  int OtherOperandNum = other;
}
class SDTCisVT<int n, ValueType type> : SDTypeConstraint<"type", n> { ValueType VT = type; }
class SDTCisPtrTy<int n> : SDTypeConstraint<"pointer", n>;
class SDTCisInt<int n> : SDTypeConstraint<"integer", n>;
class SDTCisFP<int n> : SDTypeConstraint<"float", n>;
class SDTCisVec<int n> : SDTypeConstraint<"vector", n>;
class SDTCisSameAs<int n, int other> : SDTypeConstraint<"same", n, other>;
class SDTCisOpSmallerThanOp<int n, int other> : SDTypeConstraint<"narrower", n, other>;
class SDTCisEltOfVec<int n, int other> : SDTypeConstraint<"element", n, other>;
class SDTCisSubVecOfVec<int n, int other> : SDTypeConstraint<"subvector", n, other>;
class SDTCisSameNumEltsAs<int n, int other> : SDTypeConstraint<"lanes", n, other>;
class SDTCisSameSizeAs<int n, int other> : SDTypeConstraint<"size", n, other>;

// A negative number of operands stands for any number.
class SDTypeProfile<int results, int operands, list<SDTypeConstraint> constraints = []> {
  int NumResults = results;
  int NumOperands = operands;
  list<SDTypeConstraint> Constraints = constraints;
}

class SDNodeProperty;
def SDNPCommutative : SDNodeProperty;  // in its first two operands
def SDNPHasChain : SDNodeProperty;
def SDNPInGlue : SDNodeProperty;
def SDNPOutGlue : SDNodeProperty;
def SDNPMayLoad : SDNodeProperty;
def SDNPMayStore : SDNodeProperty;
def SDNPMemOperand : SDNodeProperty;  // its attribute is a Mem
// Patterns write the node's attribute as one more operand: a condition code, a type, a number or a $name.
def SDNPAttribute : SDNodeProperty;

class SDPatternOperator;
def set;
def node;
def null_frag : SDPatternOperator;  // a pattern that holds it is dropped

// "ISD::ADD" names a shared opcode. Any other string is the opcode itself.
class SDNode<string opcode, SDTypeProfile profile, list<SDNodeProperty> properties = []> : SDPatternOperator {
  string Opcode = opcode;
  SDTypeProfile TypeProfile = profile;
  list<SDNodeProperty> Properties = properties;
}

// Code sees the node as N, and a constant's value as Imm (signed) and UImm; also dag, target, isd, the value
// types, and signed, splat_value and splat_source.

// Makes an instruction's operand from a matched node. The code gives a number or a node.
class SDNodeXForm<SDNode opcode, code function> {
  SDNode Opcode = opcode;
  code XFormFunction = function;
}
def NOOP_SDNodeXForm : SDNodeXForm<?, [{}]>;

// A named piece of a pattern, with any number of alternatives. Where it is bound to a name, `transform` is
// applied whenever that name is an operand of an instruction.
class PatFrags<dag operands, list<dag> fragments, code predicate = [{}],
               SDNodeXForm transform = NOOP_SDNodeXForm> : SDPatternOperator {
  dag Operands = operands;
  list<dag> Fragments = fragments;
  code PredicateCode = predicate;
  SDNodeXForm OperandTransform = transform;
}
class PatFrag<dag operands, dag fragment, code predicate = [{}], SDNodeXForm transform = NOOP_SDNodeXForm>
    : PatFrags<operands, [fragment], predicate, transform>;
class PatLeaf<dag fragment, code predicate = [{}], SDNodeXForm transform = NOOP_SDNodeXForm>
    : PatFrag<(ops), fragment, predicate, transform>;
class OutPatFrag<dag operands, dag fragment> : PatFrag<operands, fragment>;

// Matches by calling `target.method(dag, node, parent)`, which gives `operands` nodes or None. At the root of
// a pattern it is tried on the opcodes in `roots`.
class ComplexPattern<ValueType type, int operands, string method, list<SDNode> roots = [],
                     int complexity = !mul(3, operands)> : SDPatternOperator {
  ValueType Ty = type;
  int NumOperands = operands;
  string SelectFunc = method;
  list<SDNode> RootNodes = roots;
  int Complexity = complexity;
}

// One output gives all the results of the matched node; several give one each.
class Pattern<dag source, list<dag> results> {
  dag PatternToMatch = source;
  list<dag> ResultInstrs = results;
  list<Predicate> Predicates = [];
  int AddedComplexity = 0;
}
class Pat<dag source, dag result> : Pattern<source, [result]>;
