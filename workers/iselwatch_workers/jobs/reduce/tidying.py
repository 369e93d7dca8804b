"""Making a reduced case fit to show, and naming what is left in it."""

import re
from itertools import count

from iselwatch_services.targets import Target
from iselwatch_workers.ir.body import define, find_definition, parse_function, without_comments
from iselwatch_workers.ir.lexer import rename
from iselwatch_workers.ir.names import without_overloads
from iselwatch_workers.ir.text import split_entities

# These hold any case together, so they name its cause only where nothing else is left.
_SCAFFOLDING = {"ret", "br", "unreachable", "phi", "load", "store", "getelementptr", "alloca", "call"}
_TRAITS = {
    "scalable vectors": r"<vscale x",
    "vectors": r"<\d+ x ",
    **{name: rf"(?<![%@\w.]){name}\b" for name in ("half", "bfloat", "x86_fp80", "fp128", "ppc_fp128")},
    "wide integers": r"(?<![%@\w.])i(?:6[5-9]|[7-9]\d|\d{3,})\b",
}


def for_target(module: str, target: Target, layout: str = "") -> str:
    """With the target's triple, and no layout but the one given."""
    rest = re.sub(r'^[ \t]*target\s+(?:triple|datalayout)\s*=\s*"[^"]*"', "", module, flags=re.MULTILINE)
    return without_comments(f'{layout}\ntarget triple = "{target.triple}"\n\n{rest}')


def without_intrinsic_attributes(module: str) -> str:
    """LLVM gives intrinsics their attributes by itself, and older releases cannot read the newer ones."""
    text = re.sub(r"^(declare .*@llvm\..*\)) #\d+$", r"\1", module, flags=re.MULTILINE)
    for entity in split_entities(text):
        group = re.match(r"attributes (#\d+)", entity.text)
        if group and len(re.findall(rf"{group[1]}\b", text)) == 1:
            text = text.replace(entity.text, "")
    return without_comments(text)


def with_short_names(module: str, symbol: str) -> str:
    definition = find_definition(module, symbol)
    if definition is None:
        return module
    function = parse_function(module, definition)
    parameters = [each.name for each in function.header.parameters]
    blocks = dict.fromkeys(instruction.block for instruction in function.instructions)
    results = [instruction.result for instruction in function.instructions if instruction.result]
    names = {
        old: f"%{stem}{number}"
        for stem, group in (("a", parameters), ("bb", blocks), ("v", results))
        for old, number in zip(group, count())
    }
    lines = []
    for instruction in function.instructions:
        if len(blocks) > 1 and (label := f"{names[instruction.block][1:]}:") not in lines:
            lines.append(label)
        lines.append(instruction.text)
    renamed = rename(define(function.header, lines), "%", lambda old: names.get(old, old))
    return function.before + renamed + function.after


def cause_of(module: str, symbol: str) -> str:
    """Such as `llvm.lrint on half`: without widths and lane counts, which vary between examples."""
    definition = find_definition(module, symbol)
    if definition is None:
        return "unknown"
    operations = set()
    for instruction in parse_function(module, definition).instructions:
        if intrinsic := re.search(r"@(llvm\.[\w.]+)\(", instruction.text):
            operations.add(without_overloads(intrinsic[1]))
        else:
            operations.add(
                "inline asm" if re.search(r'^[^"]* asm ', instruction.text) else instruction.opcode
            )
    telling = operations - _SCAFFOLDING or operations - {"ret", "unreachable"} or {"arguments or result"}
    traits = [name for name, pattern in _TRAITS.items() if re.search(pattern, definition.text)]
    return ", ".join(sorted(telling)) + (f" on {', '.join(traits)}" if traits else "")
