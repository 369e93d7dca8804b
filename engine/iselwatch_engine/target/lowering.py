"""The base class of targets: what shared code may ask of one."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.node import Mem, Node, Symbol
from iselwatch_engine.dag.types import VT, f128, i64, integer
from iselwatch_engine.errors import TargetError, Unsupported
from iselwatch_engine.ir.layout import DataLayout
from iselwatch_engine.mir.description import Register, RegisterClass
from iselwatch_engine.patterns import Matcher, load_description
from iselwatch_engine.target.actions import LEGAL, ActionTable, Lowered
from iselwatch_engine.target.assembly import Constraints
from iselwatch_engine.target.convention import CallingConvention
from iselwatch_engine.target.type_table import TypeTable

if TYPE_CHECKING:
    from iselwatch_engine.dag.graph import DAG
    from iselwatch_engine.mir.emitter import Emitter
    from iselwatch_engine.mir.function import MachineInstr

Rewrite = Callable[["DAG", Node], Node | None]


@dataclass(frozen=True)
class Options:
    """The flags that configure a target."""

    triple: str
    cpu: str = ""
    features: tuple[str, ...] = ()  # each with its + or -
    abi: str = ""
    is_pic: bool = False
    stackmap_encoding: str = "registers"  # or "slots"


class Target(ABC):
    """A subclass sets the class attributes, and fills the tables in `configure`."""

    #: The first parts of the triples that it serves.
    architectures: ClassVar[tuple[str, ...]]
    #: Its TableGen file, beside the module of the class that sets this.
    description_file: ClassVar[str]
    data_layout: ClassVar[str]
    #: The features of each CPU. The one named "" is the default.
    processors: ClassVar[Mapping[str, Sequence[str]]] = {"": (), "generic": ()}
    #: The features that it knows beyond those of its CPUs.
    known_features: ClassVar[frozenset[str]] = frozenset()

    pointer: VT = i64
    #: The type of a comparison of scalars, which gives 0 or 1.
    boolean: VT = i64
    #: The type that libm's functions take if their names end in `l`.
    long_double: VT = f128
    stack_pointer: Register
    stack_align = 16
    #: The least alignment of a function, and what it gets unless it is to be small.
    function_alignments = (1, 1)
    #: The instructions around a call. Their first operand is the size of the stack arguments.
    call_frame_instructions = ("ADJCALLSTACKDOWN", "ADJCALLSTACKUP")
    #: Whether a short vector of integers gets more lanes (v2i32 -> v4i32) rather than wider ones (v2i64).
    prefers_widening = False
    has_jump_tables = True
    #: Whether a jump table is an array of block addresses in the constant pool, rather than one of MIR's own.
    pools_jump_tables = False
    #: The widest atomic access, in bits. Wider ones call the run-time library.
    atomic_bits = 64
    #: How many stores an inline memcpy or memset may take.
    inline_memory_stores = 8
    #: Registers that a stack map or patch point may overwrite. None if the target has no stack maps.
    stackmap_scratch: tuple[Register, ...] | None = None
    #: The size of the no-op with which llc fills the bytes that a stack map or patch point reserves.
    nop_bytes = 1
    #: Whether `symbol + constant` becomes one symbol with an offset.
    folds_symbol_offsets = False
    #: Where a landing pad finds the exception and its selector. Empty if the target does not unwind.
    exception_registers: tuple[Register, ...] = ()
    #: From a frame's address: the offsets of the caller's frame address, and of the return address.
    frame_record: tuple[int, int] | None = None
    #: Whether offsets within a function are known only after linking.
    linker_shortens_code = False
    #: Holds the callee of an indirect tail call. None if the target makes no tail calls.
    tail_call_register: Register | None = None
    #: Whether it makes the tail calls that are merely allowed, too.
    makes_sibling_calls = True
    #: Whether a tail call can name its callee.
    jumps_to_symbols = True
    pushes_return_address = False
    #: Whether llc can check the type of an indirect callee, as a `kcfi` bundle asks.
    checks_call_types = False
    #: The sizes of the C library's `fenv_t` and `femode_t`.
    floating_state_bytes: ClassVar[Mapping[str, int]] = {"env": 4, "mode": 4}
    #: None if the target takes only inline assembly that is empty.
    constraints: Constraints | None = None

    convention: CallingConvention

    def __init__(self, options: Options) -> None:
        self.options = options
        self.is_pic = options.is_pic
        self.features = self._features(options)
        self.layout = DataLayout(self.data_layout)
        if self.layout.big_endian:
            raise TargetError("big-endian targets are not implemented")
        describer = next(each for each in type(self).__mro__ if "description_file" in vars(each))
        self.description = load_description(Path(inspect.getfile(describer)).with_name(self.description_file))
        self.register_classes: dict[VT, RegisterClass] = {}
        self.actions = ActionTable()
        #: By opcode: the functions for Custom nodes, in type and in operation legalization alike.
        self.lowerings: dict[str, Callable[[DAG, Node], Lowered]] = {}
        #: By opcode: tried after the shared combines, at every level. None leaves the node alone.
        self.combines: dict[str, Rewrite] = {}
        #: By opcode: tried before the patterns. Returns `dag.machine(...)`, or None to use the patterns.
        self.selectors: dict[str, Rewrite] = {}
        #: By instruction name: emits an instruction that `usesCustomInserter`.
        self.inserters: dict[str, Callable[[Emitter, MachineInstr], None]] = {}
        #: By opcode: what dag.known_bits should know of the target's own nodes.
        self.possible_ones: dict[str, Callable[[DAG, Node], int]] = {}
        self.sign_bits: dict[str, Callable[[DAG, Node], int]] = {}
        #: By the IR's name: the conventions other than `convention`.
        self.conventions: dict[str, CallingConvention] = {}
        self.configure()
        if missing := self.actions.custom_opcodes - self.lowerings.keys():
            raise TargetError(
                f"{type(self).__name__} has no lowering for Custom {', '.join(sorted(missing))}"
            )
        self.types = TypeTable(self.register_classes, self.prefers_widening)
        self.matcher = Matcher(self.description, self)

    @classmethod
    def _features(cls, options: Options) -> frozenset[str]:
        features = set(cls.processors.get(options.cpu, cls.processors[""]))
        for feature in options.features:
            (features.discard if feature.startswith("-") else features.add)(feature.lstrip("+-"))
        return frozenset(features)

    @abstractmethod
    def configure(self) -> None:
        """Call `add_register_class`, fill `actions` and the tables of hooks, and set `convention`."""

    @abstractmethod
    def select_call(self, dag: DAG, callee: Node) -> tuple[str, Sequence[Node]]:
        """The instruction that calls `callee`, and its explicit operands.

        A direct callee is a TargetGlobalAddress or a TargetExternalSymbol.
        """

    @abstractmethod
    def select_return(self, dag: DAG) -> tuple[str, Sequence[Node]]:
        """The instruction that returns, and its explicit operands."""

    def select_tail_call(self, dag: DAG, callee: Node, popped_bytes: int) -> tuple[str, Sequence[Node]]:
        """As `select_call`. An indirect callee is `tail_call_register`."""
        raise Unsupported("tail calls")

    def add_register_class(self, name: str, *vts: VT) -> None:
        """Make `vts` legal, in the class that MIR calls `name`."""
        if name not in self.description.register_classes:
            raise TargetError(f"{self.description_file} has no register class '{name}'")
        self.register_classes |= dict.fromkeys(vts, self.description.register_classes[name])

    def is_legal(self, op: str, vt: VT) -> bool:
        """Whether a pattern selects `op` on `vt`. An operation that `vt` cannot have is never legal."""
        is_possible = op == isd.SETCC or isd.RESULT_KIND.get(op, vt.kind) == vt.kind
        return is_possible and vt in self.types.legal and self.actions.get(op, vt) is LEGAL

    def extension_of(self, vt: VT) -> str:
        """How an integer too narrow for a register is extended when it is loaded, compared or kept."""
        return isd.ZERO_EXTEND

    def libcall_extension(self, vt: VT, is_signed: bool) -> str:
        """How an integer argument of the run-time library is extended."""
        return isd.SIGN_EXTEND if is_signed else isd.ZERO_EXTEND

    def allows_misaligned(self, mem: Mem) -> bool:
        """Whether an access may be less aligned than its size. If not, it is done in pieces."""
        return True

    def memory_types(self) -> Sequence[VT]:
        """The types in which memory is copied and filled inline, widest first."""
        return [integer(bits) for bits in (64, 32, 16, 8) if bits <= self.types.widest_integer.bits]

    def meaning(self, dag: DAG, node: Node) -> Node | None:
        """For `-evaluate-dag`: an intrinsic, own node or machine node, said in shared operations."""
        return None

    def frame_address(self, dag: DAG) -> Node:
        """`llvm.frameaddress(0)`."""
        raise Unsupported("llvm.frameaddress")

    def return_address(self, dag: DAG) -> Node:
        """`llvm.returnaddress(0)`."""
        raise Unsupported("llvm.returnaddress")

    def thread_pointer(self, dag: DAG) -> Node:
        """`llvm.thread.pointer`."""
        raise Unsupported("llvm.thread.pointer")

    def stack_guard_address(self, dag: DAG) -> Node:
        """Where the C library keeps the stack protector's secret."""
        name = "@__stack_chk_guard"
        dag.function.declarations[name] = f"{name} = external global ptr"
        return dag.node(isd.GLOBAL_ADDRESS, self.pointer, attr=Symbol(name, is_local=not self.is_pic))
