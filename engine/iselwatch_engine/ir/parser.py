"""A module from the text that LLVM 22 prints. For text from anywhere else, use `reader`."""

from __future__ import annotations

import re
from functools import partial
from graphlib import TopologicalSorter
from typing import TypeVar

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.body_parser import BodyParser
from iselwatch_engine.ir.module import Body, Function, GlobalAlias, GlobalValue, GlobalVariable, Module
from iselwatch_engine.ir.syntax import Syntax, check_nesting, nesting, split_convention, unquote
from iselwatch_engine.ir.values import Argument, Attributes

BLOCK_ADDRESS = re.compile(r'blockaddress\((@"[^"]*"|@[^,]+), %("[^"]*"|[^)]+)\)|"[^"]*"')
_UNNAMED_FUNCTION = re.compile(r'\ndefine (?:[^@"\n]|"[^"]*")*@(\d+)\(')
_NUMBERED_GLOBAL = re.compile(r'@(\d+)|"[^"]*"')
_MODULE_FLAG = re.compile(r'(!\d+) = !\{i32 \d+, !("[^"]*"), (?:i\d+ (-?\d+)|!("[^"]*"))\}')
_STRING_NODE = re.compile(r'^(!\d+) = !\{(!"[^"]*")\}$', re.MULTILINE)
_LINKAGES = frozenset(
    {"private", "internal", "available_externally", "linkonce", "weak", "common", "appending"}
    | {"extern_weak", "linkonce_odr", "weak_odr", "external"}
)
_VISIBILITIES = frozenset({"hidden", "protected"})
_SYMBOL_WORDS = _LINKAGES | _VISIBILITIES | {"dso_local", "dllimport", "dllexport"}

_Global = TypeVar("_Global", bound=GlobalValue)


def parse_module(text: str) -> Module:
    # MIR finds a function by its name, so one that has only a number is given a reference like LLVM's symbol.
    numbers = set(_UNNAMED_FUNCTION.findall(text))
    stem = "@__unnamed_"
    if numbers:
        while stem in text:
            stem += "_"
        text = _NUMBERED_GLOBAL.sub(lambda m: stem + m[1] if m[1] in numbers else m[0], text)
    module = _ModuleParser(text).parse()
    for number in numbers:
        module.globals[stem + number].name = ""
    return module


def _check_named_nesting(bodies: dict[str, list[str]]) -> None:
    """`bodies` holds each named type's tokens, last first."""
    members = {name: bodies.keys() & tokens for name, tokens in bodies.items()}
    depths: dict[str, int] = {}
    for name in TopologicalSorter(members).static_order():
        depths[name] = nesting(bodies[name][::-1]) + max(map(depths.__getitem__, members[name]), default=0)
        check_nesting(depths[name])


class _ModuleParser:
    def __init__(self, text: str) -> None:
        self.module = Module(text.split("\n"))
        self.syntax = Syntax(self.module)
        self._personalities: dict[Function, str] = {}  # each may be declared after its user

    def parse(self) -> Module:
        module, lines = self.module, self.module.lines
        # Lines that begin alike are of one kind. Labels begin with anything, so bodies are stepped over.
        kinds: dict[str, list[int]] = {kind: [] for kind in "%@adt!"}
        index = 0
        while index < len(lines):
            line = lines[index]
            if line[:1] in kinds:
                kinds[line[0]].append(index)
            index = lines.index("}", index) if line.startswith("define ") else index + 1
        self._named_types([lines[i] for i in kinds["%"]])
        for index in kinds["t"]:
            _, what, _, value = lines[index].split(" ", 3)
            setattr(module, "triple" if what == "triple" else "data_layout", unquote(value))
        for index in kinds["a"]:
            tokens = self.syntax.start(lines[index])
            _, group, _, _ = (tokens.pop() for _ in range(4))
            self.syntax.attribute_groups[group] = self.syntax.attributes()
        for index in kinds["@"]:
            self._variable_or_alias(lines[index])
        for index in kinds["d"]:
            self._function(index)
        for function, reference in self._personalities.items():
            function.personality = module.globals[reference]
        self._module_flags([lines[i] for i in kinds["!"]])
        if any(function.name.endswith(("_register.i32", "_register.i64")) for function in module.functions):
            module.strings = dict(_STRING_NODE.findall("\n".join(lines[i] for i in kinds["!"])))
        self._block_addresses()
        return module

    def _named_types(self, lines: list[str]) -> None:
        syntax = self.syntax
        bodies = []
        for line in lines:
            tokens = syntax.start(line)
            name, _, _ = (tokens.pop() for _ in range(3))
            named = syntax.types[name] = ty.StructType(name, (), False)
            bodies.append((named, tokens))
        _check_named_nesting({named.text: tokens for named, tokens in bodies})
        for named, syntax.tokens in bodies:
            if not syntax.accept("opaque"):
                body = syntax.type()
                assert isinstance(body, ty.StructType)
                named.elements, named.packed = body.elements, body.packed

    def _add(self, symbol: _Global, words: Attributes) -> _Global:
        """Enter a global in the module, with what the keywords around it say."""
        symbol.name = "" if symbol.reference[1:].isdigit() else unquote(symbol.reference[1:])
        symbol.type = ty.pointer_type(int(str(words.get("addrspace", 0))))
        symbol.linkage = next(iter(_LINKAGES.intersection(words)), "external")
        symbol.dso_local = (
            "dso_local" in words
            or symbol.linkage in ("private", "internal")
            or (not _VISIBILITIES.isdisjoint(words) and symbol.linkage != "extern_weak")
        )
        if "thread_local" in words:
            symbol.thread_local = str(words["thread_local"]) or "generaldynamic"
        symbol.align = int(str(words.get("align", 0)))
        self.module.globals[symbol.reference] = symbol
        return symbol

    def _variable_or_alias(self, line: str) -> None:
        syntax = self.syntax
        tokens = syntax.start(line)
        reference, _, words, kind = tokens.pop(), tokens.pop(), dict(syntax.attributes()), tokens.pop()
        value_type = syntax.type()
        if kind in ("alias", "ifunc"):
            alias = GlobalAlias(ty.PTR, name="", reference=reference)
            self._add(alias, words).value_type = value_type
            return
        if "align" in tokens:  # it follows the initializer, which is left unread
            words["align"] = tokens[tokens.index("align") - 1]
        variable = GlobalVariable(ty.PTR, name="", reference=reference)
        self._add(variable, words).value_type = value_type
        variable.is_declaration = "external" in words or "extern_weak" in words

    def _function(self, index: int) -> None:
        syntax, lines = self.syntax, self.module.lines
        tokens = syntax.start_quickly(lines[index])
        is_definition = tokens.pop() == "define"
        while tokens[-1][0] == "!":
            tokens.pop()
        convention, before = split_convention(syntax.attributes())
        result, reference, _ = syntax.type(), tokens.pop(), tokens.pop()
        arguments: list[Argument] = []
        while tokens[-1] not in (")", "..."):
            type_, attributes = syntax.type(), syntax.attributes()
            arguments.append(
                Argument(type_, tokens.pop()[1:] if is_definition else "", len(arguments), attributes)
            )
        vararg, _, after = syntax.accept("..."), tokens.pop(), syntax.attributes()
        signature = ty.function_type(result, tuple(argument.type for argument in arguments), vararg)
        function = Function(
            ty.PTR,
            name="",
            reference=reference,
            is_declaration=not is_definition,
            value_type=signature,
            function_type=signature,
            convention=convention,
            result_attributes={word: value for word, value in before.items() if word not in _SYMBOL_WORDS},
            parameter_attributes=[argument.attributes for argument in arguments],
            attributes=after,
        )
        self._add(function, {**dict.fromkeys(_SYMBOL_WORDS.intersection(before), ""), **after})
        self.module.functions.append(function)
        if is_definition:
            if "personality" in tokens:
                named = [each for each in tokens[: tokens.index("personality")] if each[0] == "@"]
                if named:
                    self._personalities[function] = named[-1]
            function.has_debug_info = "!dbg" in tokens
            function.lines = range(index, lines.index("}", index) + 1)
            function.parse_body = partial(self._body, function.lines, arguments)

    def _body(self, span: range, arguments: list[Argument]) -> Body:
        lines = self.module.lines[span.start + 1 : span.stop - 1]
        return Body(arguments, BodyParser(self.syntax, arguments).parse(lines))

    def _module_flags(self, lines: list[str]) -> None:
        listed = next((line for line in lines if line.startswith("!llvm.module.flags = ")), "")
        nodes = set(re.findall(r"!\d+", listed))
        for flag in filter(None, map(_MODULE_FLAG.match, lines)):
            if flag[1] in nodes:
                self.module.flags[unquote(flag[2])] = int(flag[3]) if flag[3] else unquote(flag[4])

    def _block_addresses(self) -> None:
        for line in self.module.lines:
            if "blockaddress(" in line:
                for reference, block in BLOCK_ADDRESS.findall(line):
                    function = self.module.globals.get(reference)
                    if isinstance(function, Function):
                        function.address_taken_blocks.add(block)
