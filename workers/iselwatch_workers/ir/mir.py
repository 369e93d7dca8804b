"""Reading LLVM MIR: each function's listing, its opcodes, and a form that ignores what is not selection."""

import re
from collections.abc import Sequence
from functools import cache

from iselwatch_services.results.records import Listing
from iselwatch_services.text import decode
from iselwatch_workers.ir.names import restore_numbers

_PSEUDOS = re.compile(
    r"COPY|PHI|IMPLICIT_DEF|KILL|(INSERT|EXTRACT)_SUBREG|SUBREG_TO_REG|REG_SEQUENCE|COPY_TO_REGCLASS"
    r"|LIFETIME_.*|ADJCALLSTACK.*|MEMBARRIER|FAKE_USE|PSEUDO_PROBE|BUNDLE|CFI_INSTRUCTION|\w+_LABEL"
)
_NAME = re.compile(r"name: +(.*)")
_YAML_ESCAPE = re.compile(r"\\(x..|u.{4}|U.{8}|.)")
_YAML_CHARACTERS = dict(zip("0abtnvfreN_LP", "\0\a\b\t\n\v\f\r\x1b\x85\xa0\u2028\u2029", strict=True))

_REGISTER_FLAGS = ("killed", "dead", "undef", "renamable", "internal", "early-clobber", "debug-use")
_STRING = re.compile(r'"[^"\n]*"')
_HIDDEN_STRING = re.compile(r'"(\d+)"')
# What a pattern matches is dropped, except for its groups. It is tried only if its marker is in the text,
# and each starts with fixed characters: that is several times faster than one pattern for them all.
_NOISE = [
    (marker, re.compile(pattern))
    for marker, pattern in (
        (" :: ", r" :: .*"),
        ("bb.", r"(\n  bb\.\d+)[^:\n]*"),
        ("", r"\n(?:    ++(?:DBG_|successors:|liveins:|;).*+| *+(?=\n))"),
        ("debug-", r",? debug-(?:location|instr-number) .*"),
        ("implicit", r"implicit(?<= implicit)[ -][^,\n]*+(?:, implicit[ -][^,\n]*+)*+"),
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
_OPCODE = re.compile(r"(\n {4,}+(?:[%$][^=\n]*+= )?)(?:[a-z-]++ (?=[A-Za-z]))*+(\w+)")
_REGISTER = re.compile(r"%(\d++)(?::\w++)?+")
_SUBREGISTER_CLASS = re.compile(r"(\.\w++):\w++")
_BLOCK_HEADER = re.compile(r"\n  bb\.(\d+)")
_BLOCK = re.compile(r"bb\.(\d+)")
_SYMBOL = re.compile(r'&(?<!INLINEASM &)(?<!INLINEASM_BR &)([-\w.$]+|"\d+")')
_INTRINSIC_CALL = re.compile(r'(?<!intrinsic\()@"?llvm\.')


def read_mir(output: bytes) -> dict[str, Listing]:
    """The listing of each function, by name. One that is cut short or has no block is left out."""
    found = {}
    for document in output.split(b"\n---\n")[1:]:
        head, _, body = document.partition(b"\nbody:")
        body, ended, _ = body.partition(b"\n...")
        name = _NAME.match(decode(head.partition(b"\n")[0]))
        if name and ended and b"\n  bb." in body:
            found[_yaml_scalar(name[1])] = read_listing(
                restore_numbers(decode(body).partition("\n")[2].rstrip())
            )
    return found


def read_listing(mir: str) -> Listing:
    strings: dict[str, int] = {}
    text = f"\n{mir}\n"
    if '"' in text:  # inline asm and quoted names may hold anything, so they are set aside
        text = _STRING.sub(lambda match: f'"{strings.setdefault(match[0], len(strings))}"', text)
    for marker, pattern in _NOISE:
        if marker in text:
            text = "".join(pattern.split(text))
    parts = _OPCODE.split(text.replace(", \n", "\n").replace(",\n", "\n").replace(" \n", "\n"))
    opcodes = parts[2::3]
    text = "".join(_SUBREGISTER_CLASS.split("".join(parts)))
    text = _renumber(_BLOCK, "bb.", _renumber(_REGISTER, "%", text), _BLOCK_HEADER.findall(text))
    hidden = list(strings)

    def reveal(part: str) -> str:
        return _HIDDEN_STRING.sub(lambda match: hidden[int(match[1])], part) if hidden else part

    calls = set(_SYMBOL.findall(text))
    canonical = reveal(text).strip("\n")
    return Listing(
        mir=mir,
        canonical=canonical,
        opcodes=opcodes,
        instructions=len(opcodes) - sum(map(is_pseudo, opcodes)),
        libcalls=sorted(reveal(symbol).strip('"') for symbol in calls),
        suspect="llvm." in canonical and _INTRINSIC_CALL.search(canonical) is not None,
    )


@cache
def is_pseudo(opcode: str) -> bool:
    return _PSEUDOS.fullmatch(opcode) is not None


def _renumber(pattern: re.Pattern[str], prefix: str, text: str, first: Sequence[str] = ()) -> str:
    """Number what the pattern captures: these first, and the rest in order of appearance."""
    parts = pattern.split(text)
    old = parts[1::2]
    distinct = dict.fromkeys([*first, *old])
    new = dict(zip(distinct, _labels(prefix, len(distinct).bit_length()), strict=False))
    parts[1::2] = map(new.__getitem__, old)
    return "".join(parts)


@cache
def _labels(prefix: str, bits: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(1 << bits)]


def _yaml_scalar(text: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        return (
            chr(int(code[1:], 16))
            if re.fullmatch(r"(x|u|U00[01])[0-9A-Fa-f]+", code)
            else _YAML_CHARACTERS.get(code, code)
        )

    if text.startswith("'"):
        return text[1:-1].replace("''", "'")
    return _YAML_ESCAPE.sub(unescape, text[1:-1]) if text.startswith('"') else text
