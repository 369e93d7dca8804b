"""The canonical form of a function's MIR: all that decides its code, and nothing that is mere spelling.

What stands before `DETAIL` in a line is hashed on its own as well, and stored runs are compared by that hash.
So its spelling is fixed, and newer releases' MIR is brought to it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache

from iselwatch_services.results.records import DETAIL

_REGISTER_FLAGS = ("killed", "dead", "undef", "renamable", "internal", "early-clobber", "debug-use")
_STRING = re.compile(r'"[^"\n]*"')
_HIDDEN_STRING = re.compile(r'"(\d+)"')
_NO_INSTRUCTION = re.compile(
    r"\n(?:    ++(?:DBG_|JUMP_TABLE_DEBUG_INFO|successors:|liveins:|;).*+| *+(?=\n))"
)
_ASM_FLAGS = re.compile(
    r", ((?:sideeffect|mayload|maystore|isconvergent|alignstack|unwind|(?:att|intel)dialect"
    r"|regdef|reguse|clobber|imm|mem|func)\b[^,\n]*+)"
)
_RESPELT: list[tuple[str, str, str | Callable[[re.Match[str]], str]]] = [
    ("INLINEASM", r"INLINEASM.*", lambda line: _ASM_FLAGS.sub(r", /* \1 */", line[0])),  # words in 23
    ("_NOREX2", r"(:GR\d++)_NOREX2", r"\1"),  # the class of "r" from 18 on
    ("SUBREG_TO_REG", r"SUBREG_TO_REG (?!0,)(?:-?\d++, )?", "SUBREG_TO_REG 0, "),  # 23 has no number
]
# What a pattern matches is dropped, except for its groups. It is tried only if its marker is in the text,
# and each starts with fixed characters: that is several times faster than one pattern for them all.
_NOISE = [
    (marker, re.compile(pattern))
    for marker, pattern in (
        (" :: ", r" :: .*"),
        ("bb.", r"(\n  bb\.\d+)[^:\n]*"),
        ("debug-", r",? debug-(?:location|instr-number) .*"),
        ("implicit", r"implicit(?<= implicit)[ -][^,\n]*+(?>, implicit[ -][^,\n]*+)*+"),
        *((f" {flag} ", f"{flag} (?<= {flag} )") for flag in _REGISTER_FLAGS),
        ("csr_", r", csr_\w+"),
        ("CustomRegMask", r", CustomRegMask\([^)]*\)"),
        ("!", r",? (?:(?:pcsections|mmra|heap-alloc-marker) )?!\d+"),
        ("<0x", r",? <0x[0-9a-f]+>"),
        # Inline asm: the number encodes a register class's id, and the comment after it says the same.
        (" /* ", r"\d(?<!\d\d)\d*+ (?=/\* )"),
        ("(tied-def", r"\(tied-def \d+\)"),
        ("%stack.", r'(%stack\.\d+)\.[-\w.$"]*'),
        ("%ir-block.", r'(%ir-block)\.[-\w.$"]+'),
        ("<mcsymbol", r"(<mcsymbol \.?Ltmp)\d+"),
    )
]
# The lower-case words before an opcode are flags, such as nuw and nofpexcept.
_OPCODE = re.compile(r"(\n {4,}+(?:[%$][^=\n]*+= )?)(?>[a-z-]++ (?=[A-Za-z]))*+(\w+)")
_REGISTER = re.compile(r"%(\d++)(?::\w++)?+")
_SUBREGISTER_CLASS = re.compile(r"(\.\w++):\w++")
_BLOCK_HEADER = re.compile(r"\n  bb\.(\d+)")
_BLOCK = re.compile(r"bb\.(\d+)")

_WRITTEN = re.compile(r"\n    (\$\w++) = ")
_IMPLICIT = re.compile(r"(implicit(?:-def)?) (?>[a-z-]++ )*+([$%]\w+)")
_MASK = re.compile(r", (csr_\w+|CustomRegMask\([^)]*\))")
_ORDERINGS = (
    "volatile",
    "non-temporal",
    "unordered",
    "monotonic",
    "acquire",
    "release",
    "acq_rel",
    "seq_cst",
)
_ACCESS = re.compile(rf"[( ](syncscope\([^)]*\)|{'|'.join(_ORDERINGS)})(?= )")
_DETAILED = ("implicit ", "csr_", "CustomRegMask", "INLINEASM", "landing-pad", *_ORDERINGS)
_OBJECT = re.compile(r"- \{ id: (\d+)((?>[^{}']++|'[^']*+')*+)")
_OBJECT_FIELD = re.compile(r"'[^']*+'|(type|offset|size|alignment|stack-id): ++([-\w]+)")
_CONSTANT = re.compile(
    r"- id: ++(\d+)\n ++value: ++(.*+)\n ++alignment: ++(\d+)(\n ++isTargetSpecific: true)?"
)
_JUMP_TABLE = re.compile(r"- id: +(\d+)\n +blocks: +\[([^]]*)")
_SPLAT = re.compile(r"<(\w++ [^,<>]++)(?>, \1)*+>")
_TYPED_POINTER = re.compile(r"(?<![^ <\[{(])[%\w.]++(?: \([^()]*+\))?\*++")


def canonical_form(mir: str, head: str = "") -> tuple[str, list[str]]:
    """From a function's body and the YAML before it: its canonical text, and its opcodes."""
    strings: dict[str, int] = {}
    text = f"\n{mir}\n"
    if '"' in text:  # inline asm and quoted names may hold anything, so they are set aside
        text = _STRING.sub(lambda match: f'"{strings.setdefault(match[0], len(strings))}"', text)
    text = _NO_INSTRUCTION.sub("", text)
    for marker, spelling, replacement in _RESPELT:
        if marker in text:
            text = re.sub(spelling, replacement, text)
    details = _details(text)
    for marker, pattern in _NOISE:
        if marker in text:
            text = "".join(pattern.split(text))
    parts = _OPCODE.split(text.replace(", \n", "\n").replace(",\n", "\n").replace(" \n", "\n"))
    text = "".join(_SUBREGISTER_CLASS.split("".join(parts)))
    text, registers = _renumber(_REGISTER, "%", text)
    text, blocks = _renumber(_BLOCK, "bb.", text, _BLOCK_HEADER.findall(text))
    lines = text.split("\n")
    for index, detail in details.items():
        lines[index] += DETAIL + (
            _REGISTER.sub(lambda match: registers.get(match[1], "%_"), detail) if "%" in detail else detail
        )
    text = "\n".join(lines).strip("\n")
    if hidden := list(strings):
        text = _HIDDEN_STRING.sub(lambda match: hidden[int(match[1])], text)
    return f"\n{DETAIL}".join([text, *_tables(head, text, blocks)]), parts[2::3]


def pool_symbols(head: str) -> list[str]:
    """The target's own entries in the constant pool. Some targets call through them."""
    return [
        value for _, value, _, is_specific in _CONSTANT.findall(_section(head, "constants")) if is_specific
    ]


def _details(text: str) -> dict[int, str]:
    """By line: its register mask, the implicit registers that are not just its opcode's, and its ordering."""
    written = frozenset(_WRITTEN.findall(text))
    lines = text.split("\n")
    marked = {
        index for marker in _DETAILED if marker in text for index, line in enumerate(lines) if marker in line
    }
    return {index: detail for index in marked if (detail := _detail(lines[index], written))}


@lru_cache(maxsize=4096)
def _detail(line: str, written: frozenset[str]) -> str:
    operands, _, memory = line.partition(" :: ")
    # Some releases give a tail call a mask, though nothing runs after it.
    kept = [] if "TAIL" in operands or "TCRETURN" in operands else _MASK.findall(operands)
    is_open = bool(kept) or "INLINEASM" in operands
    kept += _implicit(operands[operands.find("implicit") :], None if is_open else written)
    if memory:
        kept += _ACCESS.findall(memory)
    elif operands.startswith("  bb.") and "landing-pad" in operands.partition(" (")[2]:
        kept.append("landing-pad")
    return ", ".join(kept)


@lru_cache(maxsize=4096)
def _implicit(operands: str, written: frozenset[str] | None) -> list[str]:
    """All, or only those that read a value: releases keep adding status registers, such as $fpcr."""
    return [
        f"{kind} {name}"
        for kind, name in _IMPLICIT.findall(operands)
        if written is None or (kind == "implicit" and (name in written or name[0] == "%"))
    ]


def _tables(head: str, body: str, blocks: dict[str, str]) -> Iterator[str]:
    used = set(re.findall(r"%fixed-stack\.(\d+)", body)) if "\nfixedStack:" in head else set()
    for number, fields in _objects(head, "fixedStack"):
        offset = fields.get("offset", "0")
        if number in used or offset.startswith("-"):  # an argument that nobody reads takes no room
            yield f"%fixed-stack.{number}: offset {offset}, size {fields.get('size', '0')}"
    for number, fields in _objects(head, "stack"):
        yield f"%stack.{number}: " + ", ".join(map(" ".join, fields.items()))
    for number, value, alignment, _ in _CONSTANT.findall(_section(head, "constants")):
        yield f"%const.{number}: {_constant(value)}, alignment {alignment}"
    for number, listed in _JUMP_TABLE.findall(_section(head, "jumpTable")):
        yield f"%jump-table.{number}: " + ", ".join(f"%{blocks.get(n)}" for n in _BLOCK.findall(listed))


def _section(head: str, key: str) -> str:
    rest = head.partition(f"\n{key}:")[2]
    return rest and re.split(r"\n(?! )", rest, maxsplit=1)[0]


def _objects(head: str, key: str) -> Iterator[tuple[str, dict[str, str]]]:
    for number, fields in _OBJECT.findall(_section(head, key)):
        named = _OBJECT_FIELD.findall(fields)
        yield number, {name: value for name, value in named if name and value != "default"}


def _constant(value: str) -> str:
    text = value[1:-1] if value.startswith("'") else value
    return _SPLAT.sub(r"splat (\1)", _TYPED_POINTER.sub("ptr", text.replace(" poison", " undef")))


def _renumber(
    pattern: re.Pattern[str], prefix: str, text: str, first: Sequence[str] = ()
) -> tuple[str, dict[str, str]]:
    """Number what the pattern captures: these first, and the rest in order of appearance."""
    parts = pattern.split(text)
    old = parts[1::2]
    distinct = dict.fromkeys([*first, *old])
    new = dict(zip(distinct, _labels(prefix, len(distinct).bit_length()), strict=False))
    parts[1::2] = map(new.__getitem__, old)
    return "".join(parts), new


@cache
def _labels(prefix: str, bits: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(1 << bits)]
