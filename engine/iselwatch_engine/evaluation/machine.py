"""One run of a block's DAG: its inputs are made up, and all that it does to the outside is recorded."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Sequence
from functools import partial

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.arithmetic import INTEGER_OPERATIONS
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node, Symbol
from iselwatch_engine.dag.types import CHAIN, GLUE
from iselwatch_engine.evaluation.values import Garbage, NotEvaluable, compute, extend, lanes_of, pack
from iselwatch_engine.mir.description import COPY, IMPLICIT_DEF
from iselwatch_engine.mir.function import StackObject
from iselwatch_engine.target.convention import CallInfo

_INTEGER_LIBRARY = re.compile(r"&__(mul|div|udiv|mod|umod)[hsdt]i3")
_LIBRARY_OPCODES = {"mul": isd.MUL, "div": isd.SDIV, "udiv": isd.UDIV, "mod": isd.SREM, "umod": isd.UREM}
_ALWAYS_EXTERNAL = ("&memcpy", "&memmove", "&memset")
_PLAIN_CHAINS = {isd.ENTRY_TOKEN, isd.TOKEN_FACTOR, isd.CALLSEQ_START, isd.EH_LABEL, isd.BASIC_BLOCK}


def awkward_bits(generator: random.Random, bits: int) -> int:
    """Random bits, with the edge cases of arithmetic far more often than chance would give them."""
    top = 1 << bits - 1
    choices = [
        0,
        1,
        top,
        top - 1,
        -1,
        generator.randrange(-40, 40),
        *(generator.getrandbits(bits) for _ in range(4)),
    ]
    return generator.choice(choices) & (1 << bits) - 1


class World:
    """The inputs of a run. Each is made up when first asked for, and stays the same for later runs."""

    def __init__(self, seed: object, pointer_bits: int) -> None:
        self.random = random.Random(repr(seed))
        self.pointer_bits = pointer_bits
        self.values: dict[object, int] = {}
        self.private: list[range] = []  # stack objects that legalization made
        self.own_objects: int | None = None  # how many the function had before that
        self._next_address = 1 << pointer_bits - 2

    def value(self, key: object, make: Callable[[], int]) -> int:
        if key not in self.values:
            self.values[key] = make()
        return self.values[key]

    def address(self, key: object, size: int) -> int:
        if key not in self.values:
            start = self.values[key] = self._next_address + 0x1240
            self._next_address += size + 63 & -64
            if isinstance(key, StackObject) and key.offset is None and key.number >= (self.own_objects or 0):
                self.private.append(range(start, start + size))
        return self.values[key]


class Run:
    """`effects` maps each thing that the block does, such as writing a register or a byte, to its value."""

    def __init__(self, dag: DAG, world: World, garbage: Garbage) -> None:
        self.dag = dag
        self.world = world
        self.garbage = garbage
        self.effects: dict[str, int] = {}
        self._memory: dict[int, int] = {}
        self._results: dict[Node, Sequence[int]] = {}
        self._calls = 0
        self._evaluate(dag.root)
        for address, byte in self._memory.items():
            if byte != self._initial_byte(address) and not any(address in each for each in world.private):
                self.effects[f"the byte at {address:#x}"] = byte

    def _evaluate(self, root: Node) -> None:
        results = self._results
        meanings: dict[Node, Node | None] = {}
        stack = [root]
        while stack:
            node = stack[-1]
            if node not in meanings:
                meanings[node] = self.dag.target.meaning(self.dag, node) if self._is_own(node) else None
            meaning = meanings[node]
            missing = [each for each in ([meaning] if meaning else node.ops) if each not in results]
            if missing and node not in results:
                stack += sorted(missing, key=lambda each: each.vt is CHAIN)
                continue
            stack.pop()
            if node not in results:
                results[node] = results[meaning] if meaning else self._step(node)

    def _is_own(self, node: Node) -> bool:
        return node.op == isd.MACHINE or "::" in node.op or node.op.startswith("llvm.")

    def _step(self, node: Node) -> Sequence[int]:
        op, world = node.op, self.world
        if op == isd.RESULT:
            return [self._results[node.ops[0]][node.attr]]
        if op in _PLAIN_CHAINS or (op == isd.INLINEASM and not node.attr.groups):
            return [0]
        if op == isd.MERGE_VALUES:
            return [self._results[each][0] for each in node.ops]
        operands = [each for each in node.ops if each.vt is not CHAIN and each.vt is not GLUE]
        values = [self._results[each][0] for each in operands]
        if op == isd.MACHINE:
            return self._shared_instruction(node, operands, values)
        if op in (isd.CONSTANT, isd.CONSTANT_FP, isd.TARGET_CONSTANT):
            return [node.attr & node.vt.mask]
        if op == isd.RAW_OPERAND:
            return [0]
        if op == isd.UNDEF:
            return [self.garbage(node.vt.bits)]
        if isinstance(node.attr, StackObject):
            return [world.address(node.attr, node.attr.size or 0)]
        if isinstance(node.attr, Symbol):
            return [self._symbol(node.attr)]
        if op == isd.COPY_FROM_REG:
            lanes = (awkward_bits(world.random, node.vt.element.bits) for _ in range(node.vt.lanes))
            return [world.value(node.attr, lambda: pack(lanes, node.vt)), 0]
        if op == isd.LOAD:
            return [self._load(node, values[0]), 0]
        if op in (isd.CALL, isd.TAIL_CALL):
            return self._call(node, operands[0], operands[1:], values[1:])
        if op == isd.STORE:
            self._store(node, *values)
        elif op == isd.COPY_TO_REG:
            self.effects[f"the register {node.attr}"] = values[0]
        elif op == isd.RETURN:
            self._record("the returned", node.attr, values)
        elif op in (isd.BR, isd.BRCOND):
            self.effects[f"{op} to {operands[-1].attr}"] = values[0] if op == isd.BRCOND else 1
        elif CHAIN in node.vts:
            raise NotEvaluable(op)
        else:
            return compute(node, values, self.garbage)
        return [0]

    def _shared_instruction(self, node: Node, operands: list[Node], values: list[int]) -> Sequence[int]:
        instruction, target = node.attr.instruction, self.dag.target
        first = len(values) - len(node.attr.copy_in)
        if isinstance(node.attr.extra, CallInfo):
            return self._call(node, operands[0], operands[first:], values[first:])
        if instruction is COPY or instruction is IMPLICIT_DEF:
            return values or [self.garbage(node.vt.bits)]
        if instruction.name == target.select_return(self.dag)[0]:
            self._record("the returned", node.attr.copy_in, values[first:])
        elif instruction.name not in (*target.call_frame_instructions, "INLINEASM", "EH_LABEL"):
            raise NotEvaluable(instruction.name)
        return [0]

    def _record(self, what: str, names: Sequence[object], values: Sequence[int]) -> None:
        self.effects |= {f"{what} {name}": value for name, value in zip(names, values, strict=True)}

    def _call(self, node: Node, callee: Node, arguments: list[Node], values: list[int]) -> list[int]:
        """The integer library is carried out. Any other function is recorded, and returns made-up values."""
        name = callee.attr.text if isinstance(callee.attr, Symbol) else "a pointer"
        info = node.attr.extra if node.op == isd.MACHINE else node.attr
        if (library := _INTEGER_LIBRARY.fullmatch(name)) and info.stack_bytes is None:
            part, bits = arguments[0].vt, arguments[0].vt.bits * len(values) // 2
            b, a = divmod(pack(values, part), 1 << bits)
            result = INTEGER_OPERATIONS[_LIBRARY_OPCODES[library[1]]](bits, a, b)
            whole = self.garbage(bits) if result is None else result
            return [*(whole >> start & part.mask for start in range(0, bits, part.bits)), 0]
        if name.startswith("&") and name not in _ALWAYS_EXTERNAL:
            raise NotEvaluable(f"a call of {name[1:]}")
        self._calls += 1
        self._record(f"call {self._calls}, of {name}, with", [*info.arguments, "it"], [*values, 0])
        draw = self.world.random.getrandbits
        return [self.world.value((self._calls, i), partial(draw, vt.bits)) for i, vt in enumerate(node.vts)]

    def _symbol(self, symbol: Symbol) -> int:
        address = self.world.address(symbol.text, symbol.size or 64)
        if (bits := self.dag.function.constant_bits.get(symbol.text)) is not None:
            self.world.values |= {address + i: bits >> 8 * i & 0xFF for i in range(symbol.size)}
        return address + symbol.offset

    def _initial_byte(self, address: int) -> int:
        return self.world.value(
            address, lambda: self.world.random.choice((0, 0xFF, 0x80, *self.world.random.randbytes(5)))
        )

    def _addresses(self, mem: Mem, start: int) -> list[int]:
        return [start + offset & self.dag.pointer.mask for offset in range(mem.vt.bytes)]

    def _load(self, node: Node, address: int) -> int:
        mem: Mem = node.attr
        data = [self._memory.get(each, self._initial_byte(each)) for each in self._addresses(mem, address)]
        whole = int.from_bytes(bytes(data), "little")
        if whole >> mem.vt.bits:
            raise NotEvaluable(f"a load of {mem.vt} from memory that was not stored as one")
        bits, wide = mem.vt.element.bits, node.vt.element.bits
        return pack(
            [extend(x, bits, mem.extension, wide, self.garbage) for x in lanes_of(whole, mem.vt)], node.vt
        )

    def _store(self, node: Node, value: int, address: int) -> None:
        mem: Mem = node.attr
        data = pack(lanes_of(value, node.ops[1].vt), mem.vt).to_bytes(mem.vt.bytes, "little")
        self._memory.update(zip(self._addresses(mem, address), data, strict=True))
