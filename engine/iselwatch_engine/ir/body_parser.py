"""Function bodies: one reader per opcode, which fills in an instruction from the rest of its line."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.syntax import CASTS, FLAGS, Syntax, shuffle_mask, split_convention, unquote
from iselwatch_engine.ir.values import Argument, Block, CallSite, ConstantInt, InlineAsm, Instruction, Value

_ONE = ConstantInt(ty.I32, 1, 1)
_ORDERINGS = frozenset({"unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"})


def _statements(lines: Sequence[str]) -> list[str]:
    """Labels and whole instructions, without debug records."""
    statements: list[str] = []
    continued: dict[int, list[str]] = {}
    for line in filter(None, lines):
        if not line.startswith(("    ", "  ]")):
            statements.append(line)
        elif not line.startswith("    #dbg_"):
            continued.setdefault(len(statements) - 1, [statements[-1]]).append(line.lstrip())
    for index, parts in continued.items():
        statements[index] = " ".join(parts)
    return statements


class BodyParser:
    def __init__(self, syntax: Syntax, arguments: Sequence[Argument]) -> None:
        self.syntax = syntax
        self.blocks: dict[str, Block] = {}
        self.entry_name = str(sum(argument.name.isdigit() for argument in arguments))
        syntax.locals = {f"%{argument.name}": argument for argument in arguments}

    def parse(self, lines: Sequence[str]) -> list[Block]:
        syntax = self.syntax
        values = syntax.locals
        blocks = [self._block(self.entry_name)] if lines[0][0] == " " else []
        for line in _statements(lines):
            if line[0] != " ":
                blocks.append(
                    self._block(syntax.start(line)[-1] if line[0] == '"' else line[: line.index(":")])
                )
                continue
            attachments, whole = line.find(", !"), line
            if attachments > 0 and line.find('"', attachments) < 0:
                line = line[:attachments]
            tokens = syntax.start_quickly(line)
            opcode = tokens.pop()
            if opcode[0] == "%":
                instruction = values.get(opcode)
                if not isinstance(instruction, Instruction):
                    instruction = values[opcode] = Instruction(ty.VOID)
                instruction.name = opcode[1:]
                tokens.pop()
                opcode = tokens.pop()
            else:
                instruction = Instruction(ty.VOID)
            instruction.opcode = opcode
            instruction.text = line
            if attachments > 0 and (at := whole.rfind(", !dbg !")) > 0:
                instruction.location = whole[at + 7 :].partition(",")[0]
            instruction.block = block = blocks[-1]
            block.instructions.append(instruction)
            if tokens[-1] in FLAGS:
                instruction.flags = syntax.flags()
            _READERS[opcode](self, instruction)
        syntax.locals = {}
        return blocks

    def _block(self, name: str) -> Block:
        block = self.blocks.get(name)
        if block is None:
            block = self.blocks[name] = Block(name=name)
        return block

    def _label(self) -> Block:
        tokens = self.syntax.tokens
        tokens.pop()
        return self._block(tokens.pop()[1:])

    def _labels(self) -> list[Block]:
        """All the labels in the rest of the line."""
        tokens, labels = self.syntax.tokens, []
        while tokens:
            if tokens[-1] == "label":
                labels.append(self._label())
            else:
                tokens.pop()
        return labels

    def _access(self, instruction: Instruction) -> None:
        """The scope, orderings and alignment that end a memory instruction."""
        syntax = self.syntax
        tokens = syntax.tokens
        if tokens[-1] != "align" and syntax.accept("syncscope"):
            instruction.sync_scope = unquote(syntax.bracketed()[0])
        if tokens[-1] in _ORDERINGS:
            instruction.ordering = tokens.pop()
            if tokens[-1] in _ORDERINGS:
                instruction.failure_ordering = tokens.pop()
        if tokens[-1] == "align":
            instruction.align = int(tokens[-2])

    def binary(self, instruction: Instruction) -> None:
        syntax = self.syntax
        type_ = instruction.type = syntax.type()
        instruction.operands = (syntax.value(type_), syntax.value(type_))

    def unary(self, instruction: Instruction) -> None:
        operand = self.syntax.typed_value()
        instruction.operands, instruction.type = (operand,), operand.type

    def cast(self, instruction: Instruction) -> None:
        syntax = self.syntax
        instruction.operands = (syntax.typed_value(),)
        syntax.accept("to")
        instruction.type = syntax.type()

    def compare(self, instruction: Instruction) -> None:
        instruction.predicate = self.syntax.tokens.pop()
        self.binary(instruction)
        instruction.type = ty.shaped_like(instruction.type, ty.I1)

    def select(self, instruction: Instruction) -> None:
        operand = self.syntax.typed_value
        instruction.operands = (operand(), operand(), operand())
        instruction.type = instruction.operands[1].type

    def phi(self, instruction: Instruction) -> None:
        syntax = self.syntax
        type_ = instruction.type = syntax.type()
        values, blocks = [], []
        while syntax.accept("["):
            values.append(syntax.value(type_))
            blocks.append(self._block(syntax.tokens.pop()[1:]))
            syntax.tokens.pop()
        instruction.operands, instruction.targets = values, blocks

    def getelementptr(self, instruction: Instruction) -> None:
        syntax = self.syntax
        instruction.element_type = syntax.type()
        operands = [syntax.typed_value()]
        type_ = operands[0].type
        while syntax.tokens[-1][0] not in ";!":
            operands.append(syntax.typed_value())
            if not isinstance(type_, ty.VectorType):
                type_ = ty.shaped_like(operands[-1].type, type_)
        instruction.operands, instruction.type = operands, type_

    def alloca(self, instruction: Instruction) -> None:
        syntax = self.syntax
        instruction.element_type = syntax.type()
        instruction.operands = (_ONE if syntax.tokens[-1] == "align" else syntax.typed_value(),)
        options = syntax.attributes()
        instruction.align = int(str(options["align"]))
        instruction.type = ty.pointer_type(int(str(options.get("addrspace", 0))))

    def load(self, instruction: Instruction) -> None:
        instruction.type = self.syntax.type()
        instruction.operands = (self.syntax.typed_value(),)
        self._access(instruction)

    def store(self, instruction: Instruction) -> None:
        instruction.operands = (self.syntax.typed_value(), self.syntax.typed_value())
        self._access(instruction)

    def atomicrmw(self, instruction: Instruction) -> None:
        instruction.predicate = self.syntax.tokens.pop()
        self.store(instruction)
        instruction.type = instruction.operands[1].type

    def cmpxchg(self, instruction: Instruction) -> None:
        self.select(instruction)
        self._access(instruction)
        instruction.type = ty.struct_type((instruction.type, ty.I1), False)

    def fence(self, instruction: Instruction) -> None:
        self._access(instruction)

    def extractelement(self, instruction: Instruction) -> None:
        instruction.operands = (self.syntax.typed_value(), self.syntax.typed_value())
        instruction.type = ty.member_type(instruction.operands[0].type, 0)

    def insertelement(self, instruction: Instruction) -> None:
        self.select(instruction)
        instruction.type = instruction.operands[0].type

    def shufflevector(self, instruction: Instruction) -> None:
        self.select(instruction)
        left, right, mask = instruction.operands
        instruction.operands, instruction.indices = (left, right), shuffle_mask(mask)
        instruction.type = ty.shaped_like(mask.type, ty.member_type(left.type, 0))

    def _indices(self) -> list[int]:
        tokens, indices = self.syntax.tokens, []
        while tokens[-1].isdigit():
            indices.append(int(tokens.pop()))
        return indices

    def extractvalue(self, instruction: Instruction) -> None:
        self.unary(instruction)
        instruction.indices = self._indices()
        for index in instruction.indices:
            instruction.type = ty.member_type(instruction.type, index)

    def insertvalue(self, instruction: Instruction) -> None:
        instruction.operands = (self.syntax.typed_value(), self.syntax.typed_value())
        instruction.type = instruction.operands[0].type
        instruction.indices = self._indices()

    def ret(self, instruction: Instruction) -> None:
        if self.syntax.tokens[-1] != "void":
            instruction.operands = (self.syntax.typed_value(),)

    def branch(self, instruction: Instruction) -> None:
        if self.syntax.tokens[-1] != "label":
            instruction.operands = (self.syntax.typed_value(),)
        instruction.targets = self._labels()

    def switch(self, instruction: Instruction) -> None:
        syntax = self.syntax
        operands, targets = [syntax.typed_value()], [self._label()]
        syntax.tokens.pop()
        while not syntax.accept("]"):
            operands.append(syntax.typed_value())
            targets.append(self._label())
        instruction.operands, instruction.targets = operands, targets

    def unreachable(self, instruction: Instruction) -> None:
        pass

    def landingpad(self, instruction: Instruction) -> None:
        syntax, clauses = self.syntax, []
        instruction.type = syntax.type()
        if syntax.accept("cleanup"):
            instruction.flags = frozenset({"cleanup"})
        while syntax.accept("catch") or syntax.accept("filter"):
            clauses.append(syntax.typed_value())
        instruction.operands = clauses

    def funclet(self, instruction: Instruction) -> None:
        """Of Windows exception handling only the control flow is kept."""
        if instruction.name:
            instruction.type = ty.TOKEN
        instruction.targets = self._labels()

    def call(self, instruction: Instruction) -> None:
        syntax = self.syntax
        tail = ""
        if instruction.opcode.endswith("tail"):
            tail, instruction.opcode = instruction.opcode, syntax.tokens.pop()
            instruction.flags = syntax.flags()
        convention, result_attributes = split_convention(syntax.attributes())
        result = instruction.type = syntax.type()
        stated = syntax.function_type(result) if syntax.tokens[-1] == "(" else None
        callee = self._inline_asm() if syntax.accept("asm") else syntax.value(ty.PTR)
        tokens = syntax.tokens
        tokens.pop()
        arguments, argument_attributes, types = [], [], []
        while tokens[-1] not in (")", "..."):
            types.append(type_ := syntax.type())
            argument_attributes.append(syntax.attributes())
            arguments.append(syntax.value(type_))
        while tokens.pop() != ")":
            pass
        instruction.operands = arguments
        instruction.call = CallSite(
            callee,
            stated or ty.function_type(result, tuple(types), False),
            convention,
            tail,
            result_attributes,
            argument_attributes,
            syntax.attributes(),
            self._bundles() if syntax.accept("[") else (),
        )
        if instruction.opcode != "call":
            instruction.targets = self._labels()

    def _inline_asm(self) -> InlineAsm:
        tokens, flags = self.syntax.tokens, []
        while tokens[-1][0] != '"':
            flags.append(tokens.pop())
        return InlineAsm(ty.PTR, unquote(tokens.pop()), unquote(tokens.pop()), frozenset(flags))

    def _bundles(self) -> list[tuple[str, list[Value]]]:
        syntax, bundles = self.syntax, []
        while not syntax.accept("]"):
            tag, _ = syntax.tokens.pop(), syntax.tokens.pop()
            bundles.append((unquote(tag), syntax.values_until(")")))
        return bundles


_READERS: dict[str, Callable[[BodyParser, Instruction], None]] = {
    opcode: reader
    for opcodes, reader in (
        ("add sub mul udiv sdiv urem srem shl lshr ashr and or xor", BodyParser.binary),
        ("fadd fsub fmul fdiv frem", BodyParser.binary),
        ("fneg freeze", BodyParser.unary),
        (" ".join([*CASTS, "va_arg"]), BodyParser.cast),
        ("icmp fcmp", BodyParser.compare),
        ("select", BodyParser.select),
        ("phi", BodyParser.phi),
        ("getelementptr", BodyParser.getelementptr),
        ("alloca", BodyParser.alloca),
        ("load", BodyParser.load),
        ("store", BodyParser.store),
        ("atomicrmw", BodyParser.atomicrmw),
        ("cmpxchg", BodyParser.cmpxchg),
        ("fence", BodyParser.fence),
        ("extractelement", BodyParser.extractelement),
        ("insertelement", BodyParser.insertelement),
        ("shufflevector", BodyParser.shufflevector),
        ("extractvalue", BodyParser.extractvalue),
        ("insertvalue", BodyParser.insertvalue),
        ("ret resume", BodyParser.ret),
        ("br indirectbr", BodyParser.branch),
        ("switch", BodyParser.switch),
        ("unreachable", BodyParser.unreachable),
        ("landingpad", BodyParser.landingpad),
        ("catchswitch catchpad cleanuppad catchret cleanupret", BodyParser.funclet),
        ("call tail musttail notail invoke callbr", BodyParser.call),
    )
    for opcode in opcodes.split()
}
