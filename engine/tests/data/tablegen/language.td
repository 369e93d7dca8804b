// Every construct that the reader supports, for comparison with llvm-tblgen.
class Forward;
class Base<int n, string label = "n" # n> {
  int Number = n;
  int Twice = !mul(Number, 2);
  string Label = label;
  bit Flag = false;
  bits<8> Byte = n;
  list<int> Items = [];
  dag Tree = ?;
  Forward Link = ?;
}
class Forward { code Text = [{ a [b] "c" }]; }
class Extra<int x> { int Added = x; }
class Self { string Own = NAME; }
def op;
def link : Forward;

def Plain : Base<3>, Self;
def Named : Base<4, label = "four">, Extra<!add(1, 2, 3)> { let Number = 10; let Link = link; }
def Encoded : Base<0> {
  let Byte{7-4} = 0b1010;
  let Byte{0} = 1;
  bits<4> High = Byte{7...4};
  bits<3> Mixed = { 1, Byte{1-0} };
  int FromBits = High;
  defvar half = !div(-7, 2);
  int Half = half;
}
let Flag = true, Items = [1, 2] in {
  def Outer : Base<0x10>;
  let Items = [3] in def Inner : Base<-1> { let Flag = 0; }
  class Flagged : Base<9>;
}
def FromFlagged : Flagged;

multiclass Pair<int n, string suffix = "x"> {
  def _a : Base<n>;
  let Flag = 1 in def _ # suffix : Base<!add(n, 1), NAME> { let Items = [n]; }
  def pre # NAME : Base<n> { let Tree = (op !cast<Base>(NAME # "_a"):$first, $second, 3, "s"); }
  def : Extra<n>;
}
multiclass Nested<int n> : Pair<n, "y"> {
  defm _in : Pair<!shl(n, 1)>;
  if !gt(n, 2) then def _big : Base<n>; else { def _small : Base<n>; }
}
multiclass Lone { def 8rr : Base<8>; }
defm P : Pair<1>;
defm N : Nested<3>;
defm M : Nested<2>;
let Items = [7] in defm L : Lone, Extra<5>;

defvar sizes = [8, 16, 32];
defset list<Base> All = {
  foreach size = sizes in def R # size : Base<size>;
}
foreach i = 0...2 in foreach j = {4-5, 9} in { defvar sum = !add(i, j); def G # i # _ # j : Base<sum>; }
foreach i = 1-2 in def H # i;
assert !eq(!size(All), 3), "three sizes";

def Operators {
  list<int> Numbers = [!sub(1, 3), !and(6, 3), !or(4, 1), !xor(5, 1), !not(0), !sra(-8, 1), !srl(-1, 60),
                       !logtwo(64), 0xFFFFFFFFFFFFFFFF, !find("abcabc", "c", 3), sizes[1]];
  list<bit> Tests = [!eq("a", "a"), !ne(op, op), !lt(1, 2), !le(2, 1), !ge("b", "a"), !empty(""),
                     !isa<Base>(Plain), !isa<Extra>(Plain), !exists<Base>("R8"), !initialized(Plain.Tree)];
  list<string> Strings = [!strconcat("a", "b"), "x" "y\n", !interleave(sizes, ", "), !substr("hello", 1, 3),
                          !toupper("a"), !tolower("B"), !subst("l", "L", "hello"), !cast<string>(Plain),
                          "R" # op, !cond(!lt(2, 1): "no", true: "yes"), !if(0, "a", "b")];
  list<list<int>> Lists = [!tail(sizes), sizes[0...1], sizes # [1], !listsplat(1, 2), !range(1, 7, 2),
                           !range(sizes), !listremove(sizes, [16]), !listconcat([]<int>, [1]),
                           !foreach(r, All, r.Twice), !filter(s, sizes, !gt(s, 8)), !listflatten([[1], [2]])];
  int Sum = !foldl(0, sizes, total, size, !add(total, size));
  Base First = !head(All);
  int Anonymous = Base<21>.Twice;
  list<dag> Dags = [!con((op 1:$a), (op 2)), !dag(op, sizes, ["a", "b", "c"]), !setdagop((op 1), link),
                    !foreach(x, (op link, (op link)), !subst(link, Plain, x)), (op (op), ?, Extra<77>)];
}
