"""The DAG of one block: it makes nodes, folds them and keeps equal ones unique."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from iselwatch_engine.dag import floats, isd
from iselwatch_engine.dag.fold import FOLDS
from iselwatch_engine.dag.node import Mem, Node, Symbol
from iselwatch_engine.dag.types import CHAIN, UNTYPED, VT, i1, i32, integer
from iselwatch_engine.errors import InvariantError
from iselwatch_engine.mir.description import Instruction, MachineOp, Register

if TYPE_CHECKING:
    from iselwatch_engine.mir.function import MachineBlock, MachineFunction
    from iselwatch_engine.target.lowering import Target

_KINDS = isd.RESULT_KIND
_BY_ID = attrgetter("id")


class DAG:
    """The nodes that `root` reaches.

    `source` and `step` are stamped on each new node, as its provenance. `uses` counts the users of each
    value as of the last call of `nodes`.
    """

    def __init__(self, target: Target, function: MachineFunction) -> None:
        self.target = target
        self.function = function
        self.pointer: VT = target.pointer
        self.source: object = None
        self.step = ""
        self.types_are_legal = False
        self.operations_are_legal = False
        self.uses: dict[Node, int] = {}
        self.substitutions: dict[Node, Node] = {}  # of loads that a combine has absorbed
        self.spills: dict[Node, tuple[Node, Node]] = {}  # the address and the store of vectors on the stack
        self.argument_loads: list[Node] = []  # they read what a tail call may overwrite
        self.next_id = 1
        self.entry = self.root = Node(0, isd.ENTRY_TOKEN, CHAIN.alone, (), None, None, "")
        self._unique: dict[tuple[object, ...], Node] = {}
        self._counted_root: Node | None = None
        self._live: list[Node] = []

    def node(self, op: str, vt: VT, *ops: Node, attr: Any = None) -> Node:
        """The value of an operation with one result. Folding may give a node of another kind."""
        key = (op, vt, ops, attr)
        node = self._unique.get(key)
        if node is None:
            if op in _KINDS and _KINDS[op] != vt.kind:
                raise InvariantError(f"Cannot build {op} with the type {vt}")
            if op in FOLDS and (node := FOLDS[op](self, op, vt, ops, attr)) is not None:
                return node
            node = self._unique[key] = Node(self.next_id, op, vt.alone, ops, attr, self.source, self.step)
            self.next_id += 1
        return node

    def multi(self, op: str, vts: tuple[VT, ...], *ops: Node, attr: Any = None) -> Node:
        """An operation with any number of results."""
        if len(vts) == 1:
            return self.node(op, vts[0], *ops, attr=attr)
        key = (op, vts, ops, attr)
        node = self._unique.get(key)
        if node is None:
            node = self._unique[key] = Node(self.next_id, op, vts, ops, attr, self.source, self.step)
            self.next_id += 1
        return node

    def result(self, node: Node, index: int) -> Node:
        """Result `index` of `node`; -1 is the last."""
        if index < 0:
            index += len(node.vts)
        if node.op == isd.MERGE_VALUES:
            return node.ops[index]
        return self.node(isd.RESULT, node.vts[index], node, attr=index) if index else node

    def results(self, node: Node) -> list[Node]:
        if len(node.vts) == 2 and node.op != isd.MERGE_VALUES:
            return [node, self.node(isd.RESULT, node.vts[1], node, attr=1)]
        return [self.result(node, index) for index in range(len(node.vts))]

    def merge(self, *values: Node) -> Node:
        """One replacement for a node with several results."""
        if len(values) == 1:
            return values[0]
        return self.multi(isd.MERGE_VALUES, tuple(value.vt for value in values), *values)

    def with_operands(self, node: Node, ops: Iterable[Node]) -> Node:
        return self.multi(node.op, node.vts, *ops, attr=node.attr)

    def nodes(self) -> list[Node]:
        """The nodes that the root reaches, operands first. Brings `uses` up to date."""
        if self._counted_root is not self.root:
            uses = {self.root: 1}
            live = [self.root]
            for node in live:
                for operand in node.ops:
                    if operand in uses:
                        uses[operand] += 1
                    else:
                        uses[operand] = 1
                        live.append(operand)
            live.sort(key=_BY_ID)
            self.uses, self._live, self._counted_root = uses, live, self.root
        return self._live

    def has_one_use(self, value: Node) -> bool:
        """Whether `value` has one user at most. Users of the node's other results do not count."""
        count = self.uses.get(value, 1)
        for index in range(1, len(value.vts)):
            if self._unique.get((isd.RESULT, value.vts[index], (value,), index)) in self.uses:
                count -= 1
        return count <= 1

    # Leaves

    def constant(self, value: int, vt: VT) -> Node:
        """An integer, in every lane if `vt` is a vector."""
        if vt.is_vector:
            return self.splat(vt, self.constant(value & vt.mask, self.lane_type(vt)))
        return self.node(isd.CONSTANT, vt, attr=value & vt.mask)

    def constant_fp(self, value: float, vt: VT) -> Node:
        scalar = self.node(isd.CONSTANT_FP, vt.element, attr=floats.to_bits(value, vt.element))
        return self.splat(vt, scalar) if vt.is_vector else scalar

    def target_constant(self, value: int, vt: VT = i32) -> Node:
        return self.node(isd.TARGET_CONSTANT, vt, attr=value)

    def undef(self, vt: VT) -> Node:
        return self.node(isd.UNDEF, vt)

    def register(self, register: Register, vt: VT) -> Node:
        return self.node(isd.REGISTER, vt, attr=register)

    def block(self, block: MachineBlock) -> Node:
        return self.node(isd.BASIC_BLOCK, UNTYPED, attr=block)

    def raw_operand(self, text: str) -> Node:
        return self.node(isd.RAW_OPERAND, UNTYPED, attr=text)

    def external_symbol(self, name: str) -> Node:
        return self.node(isd.EXTERNAL_SYMBOL, self.pointer, attr=Symbol(f"&{name}", is_local=False))

    def stack_temporary(self, size: int, align: int) -> Node:
        return self.node(isd.FRAME_INDEX, self.pointer, attr=self.function.new_stack_object(size, align))

    def as_operand(self, leaf: Node, flags: str = "") -> Node:
        """The Target form of a constant, frame index or symbol. A symbol takes MIR's target `flags`."""
        attr: Any = leaf.signed if leaf.op == isd.CONSTANT else leaf.attr
        if flags:
            attr = Symbol(attr.text, attr.offset, flags, *attr[3:])
        return self.node(isd.TARGET_FORM.get(leaf.op, leaf.op), leaf.vt, attr=attr)

    # Arithmetic

    def binary(self, op: str, a: Node, b: Node | int) -> Node:
        """An operation in the type of `a`."""
        return self.node(op, a.vt, a, self.constant(b, a.vt) if isinstance(b, int) else b)

    def invert(self, value: Node) -> Node:
        return self.binary(isd.XOR, value, -1)

    def negate(self, value: Node) -> Node:
        return self.binary(isd.SUB, self.constant(0, value.vt), value)

    def resize(self, value: Node, vt: VT, extension: str = isd.ANY_EXTEND) -> Node:
        """An integer in another width: truncated, or extended as `extension` says."""
        if value.vt is vt:
            return value
        return self.node(extension if vt.bits > value.vt.bits else isd.TRUNCATE, vt, value)

    def extend_in_register(self, value: Node, narrow: VT, extension: str) -> Node:
        """`value` with the bits above those of the scalar type `narrow` made as `extension` says."""
        if extension == isd.SIGN_EXTEND:
            return self.node(isd.SIGN_EXTEND_INREG, value.vt, value, attr=narrow)
        return self.binary(isd.AND, value, narrow.mask) if extension == isd.ZERO_EXTEND else value

    def bitcast(self, value: Node, vt: VT) -> Node:
        return value if value.vt is vt else self.node(isd.BITCAST, vt, value)

    # Conditions

    def condition_type(self, compared: VT) -> VT:
        """The type of a comparison of two values of type `compared`."""
        if compared.is_vector:
            return compared.as_integer()
        return self.target.boolean if self.types_are_legal else i1

    def setcc(self, a: Node, b: Node | int, code: str, vt: VT | None = None) -> Node:
        other = self.constant(b, a.vt) if isinstance(b, int) else b
        if a.vt.is_vector:
            mask = self.node(isd.SETCC, a.vt.as_integer(), a, other, attr=code)
            return self.resize(mask, vt or mask.vt, isd.SIGN_EXTEND)
        return self.node(isd.SETCC, vt or self.condition_type(a.vt), a, other, attr=code)

    def logical_not(self, condition: Node) -> Node:
        return self.binary(isd.XOR, condition, -1 if condition.vt.is_vector else 1)

    def select(self, condition: Node, a: Node, b: Node) -> Node:
        if condition.vt.is_vector:
            return self.node(
                isd.VSELECT, a.vt, self.resize(condition, a.vt.as_integer(), isd.SIGN_EXTEND), a, b
            )
        return self.node(isd.SELECT, a.vt, condition, a, b)

    # Vectors

    def lane_type(self, vt: VT) -> VT:
        """The type of the scalars that go into and come out of a vector of type `vt`."""
        if self.types_are_legal and vt.is_integer:
            return max(vt.element, self.target.types.register_type(vt.element), key=attrgetter("bits"))
        return vt.element

    def splat(self, vt: VT, scalar: Node) -> Node:
        return self.node(isd.BUILD_VECTOR, vt, *[scalar] * vt.lanes)

    def lane(self, vector: Node, index: int, vt: VT | None = None) -> Node:
        position = self.constant(index, self.pointer)
        return self.node(isd.EXTRACT_VECTOR_ELT, vt or self.lane_type(vector.vt), vector, position)

    def lanes(self, vector: Node, vt: VT | None = None) -> list[Node]:
        return [self.lane(vector, index, vt) for index in range(vector.vt.lanes)]

    def with_lane_count(self, vector: Node, lanes: int) -> Node:
        """The first lanes of `vector`, or all of them followed by undefined ones."""
        if lanes <= vector.vt.lanes:
            return self.subvector(vector, 0, lanes)
        return self.node(isd.PAD_VECTOR, vector.vt.with_lanes(lanes), vector)

    def subvector(self, vector: Node, start: int, lanes: int) -> Node:
        position = self.constant(start, self.pointer)
        return self.node(isd.EXTRACT_SUBVECTOR, vector.vt.with_lanes(lanes), vector, position)

    def shuffle(self, a: Node, b: Node, mask: Iterable[int]) -> Node:
        return self.node(isd.VECTOR_SHUFFLE, a.vt, a, b, attr=tuple(mask))

    # Memory

    def load(self, vt: VT, chain: Node, address: Node, mem: Mem) -> Node:
        if mem.vt is vt and mem.extension:
            mem = mem._replace(extension="")
        return self.multi(isd.LOAD, (vt, CHAIN), chain, address, attr=mem)

    def store(self, chain: Node, value: Node, address: Node, mem: Mem) -> Node:
        return self.node(isd.STORE, CHAIN, chain, value, address, attr=mem)

    def offset(self, address: Node, offset: int) -> Node:
        return self.binary(isd.ADD, address, offset) if offset else address

    def join(self, chains: Sequence[Node]) -> Node:
        """A chain that follows all of `chains`."""
        return chains[0] if len(chains) == 1 else self.node(isd.TOKEN_FACTOR, CHAIN, *chains)

    def bits_of(self, value: Node) -> Node:
        """`value` as one integer."""
        return self.bitcast(value, integer(value.vt.bits))

    # Selection

    def machine(
        self, instruction: Instruction | MachineOp | str, vts: VT | tuple[VT, ...], *ops: Node
    ) -> Node:
        """A selected node. Its operands may still await selection, so it is never shared."""
        if type(instruction) is not MachineOp:
            if isinstance(instruction, str):
                instruction = self.target.description.operations[instruction]
            elif isinstance(instruction, Instruction):
                instruction = MachineOp(instruction)
        types = vts.alone if isinstance(vts, VT) else vts
        self.next_id += 1
        return Node(self.next_id - 1, isd.MACHINE, types, ops, instruction, self.source, self.step)
