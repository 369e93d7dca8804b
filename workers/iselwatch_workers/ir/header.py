"""A function's signature: all of its definition or declaration but the body."""

import re
from dataclasses import dataclass
from itertools import groupby

from iselwatch_workers.ir.lexer import first_identifier, is_simple_type, items

_LINKAGES = {
    *("private", "internal", "weak_odr", "linkonce_odr", "weak", "linkonce"),
    *("available_externally", "external", "extern_weak"),
}
_CONVENTION = re.compile(
    r"\b(?:cc ?\d+|\w+cc\d*|(?:amdgpu|ptx|spir|aarch64|riscv|intel)_\w+(?:\(\d+\))?)(?=\s)"
)
_PLACEMENT = ("unnamed_addr", "local_unnamed_addr", "addrspace")
_DEFINITION_ONLY = ("comdat", "personality", "prefix", "prologue")


@dataclass(frozen=True)
class Parameter:
    type: str
    attributes: str
    name: str  # with its `%`; empty if it has none

    def __str__(self) -> str:
        return " ".join(filter(None, (self.type, self.attributes, self.name)))


@dataclass(frozen=True)
class Header:
    """Each part as the text spells it, in the order of the text."""

    linkage: str
    qualifiers: str  # dso_local, the visibility, the calling convention and the result's attributes
    result: str
    name: str  # with its `@`
    parameters: tuple[Parameter, ...]
    is_variadic: bool = False
    placement: str = ""  # unnamed_addr and the address space
    attributes: str = ""
    rest: str = ""  # what only a definition has: a comdat, a personality, metadata

    @property
    def convention(self) -> str:
        return "".join(_CONVENTION.findall(f"{self.qualifiers} ")[:1])

    def spelt(self, keyword: str) -> str:
        listed = ", ".join([*map(str, self.parameters), *(["..."] if self.is_variadic else [])])
        start = (keyword, self.linkage, self.qualifiers, self.result, f"{self.name}({listed})")
        return " ".join(filter(None, (*start, self.placement, self.attributes, self.rest)))


def parse_header(text: str) -> Header:
    """From `define` or `declare` on, without comments. Nonsense is kept, for the engine to refuse."""
    found = first_identifier(text, "@")
    name, name_at, after = (found[0], *found.span()) if found else ('@""', len(text), len(text))
    before = list(items(text[:name_at]))[1:]
    linkage = text[slice(*before.pop(0))] if before and text[slice(*before[0])] in _LINKAGES else ""
    result_at = next((start for start, end in before if _starts_type(text[start:end])), name_at)
    opened, *following = list(items(text, after)) or [(after, after)]
    listed = groupby(items(text, opened[0] + 1), lambda span: text[span[0]] == ",")
    parameters = [_parameter(text, list(spans)) for is_comma, spans in listed if not is_comma]
    words = [(start, text[start:end]) for start, end in following]
    attributes_at = next((at for at, word in words if word not in _PLACEMENT and word[0] != "("), len(text))
    rest_at = next((at for at, word in words if word in _DEFINITION_ONLY or word[0] == "!"), len(text))
    return Header(
        linkage,
        text[before[0][0] : result_at].strip() if before else "",
        text[result_at:name_at].strip(),
        name,
        tuple(parameter for parameter in parameters if parameter.type != "..."),
        any(parameter.type == "..." for parameter in parameters),
        text[opened[1] : attributes_at].strip(),
        text[attributes_at:rest_at].strip(),
        text[rest_at:].strip(),
    )


def _starts_type(item: str) -> bool:
    return item[0] in "%[{<" or item == "target" or is_simple_type(item)


def _parameter(text: str, spans: list[tuple[int, int]]) -> Parameter:
    name = text[slice(*spans.pop())] if spans[1:] and text[spans[-1][0]] == "%" else ""
    end = spans[-1][1]
    others = (at for at, to in spans[1:] if text[at] not in "*(" and text[at:to] != "addrspace")
    attributes_at = next(others, end)
    return Parameter(text[spans[0][0] : attributes_at].strip(), text[attributes_at:end], name)
