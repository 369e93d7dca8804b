"""Reading LLVM MIR: each function's listing, its opcodes, and a form that ignores what is not selection."""

import re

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

_STRING = re.compile(r'"[^"\n]*"')
_HIDDEN_STRING = re.compile(r'"(\d+)"')
# Each pattern starts with a fixed character, which lets the regex engine skip ahead: together they are
# several times faster than one alternation.
_NOISE = [
    (re.compile(pattern), kept)
    for pattern, kept in (
        (r" :: .*", ""),
        (r"\n +(?:DBG_|successors:|liveins:|;).*", ""),
        (r" implicit[ -][^,\n]*+(?:, implicit[ -][^,\n]*+)*+,?", ""),
        (r" (?:killed|dead|undef|renamable|internal|early-clobber|debug-use)(?= )", ""),
        (r",\n", "\n"),
    )
]
_RARE_NOISE = [
    (marker, re.compile(pattern), kept)
    for marker, pattern, kept in (
        ("debug-", r",? debug-(?:location|instr-number) .*", ""),
        ("!", r",? (?:pcsections|mmra|heap-alloc-marker) !\d+", ""),
        ("csr_", r", csr_\w+", ""),
        ("CustomRegMask", r",? CustomRegMask\([^)]*\)", ""),
        ("!", r",? !\d+", ""),
        ("<0x", r",? <0x[0-9a-f]+>", ""),
        (
            " /* ",
            r"\d+ (?=/\* )",
            "",
        ),  # inline asm: the number encodes a register class id; the comment says it all
        ("(tied-def", r"\(tied-def \d+\)", ""),
        ("%stack.", r'(%stack\.\d+)\.[-\w.$"]*', r"\1"),
        ("%ir-block.", r'%ir-block\.[-\w.$"]+', "%ir-block"),
        ("<mcsymbol", r"(<mcsymbol \.?Ltmp)\d+", r"\1"),
    )
]
_BLOCK_HEADER = re.compile(r"\n  (bb\.\d+).*")
_OPCODE = re.compile(r"\n {4,}+(?:[%$][^=\n]*+= )?((?:[a-z-]++ (?=[A-Za-z]))*+)(\w+)")
_FLAGS = re.compile(r"(\n {4,}+(?:[%$][^=\n]*+= )?)(?:[a-z-]++ (?=[A-Za-z]))++")
_REGISTER = re.compile(r"%(\d+)(?::\w+)?")
_SUBREGISTER_CLASS = re.compile(r"(%\d+\.\w+):\w+")
_BLOCK = re.compile(r"bb\.(\d+)")
_SYMBOL = re.compile(r'&(?<!INLINEASM &)(?<!INLINEASM_BR &)([-\w.$]+|"\d+")')
_INTRINSIC_CALL = re.compile(r'(?<!intrinsic\()@"?llvm\.')


def read_mir(output: bytes) -> dict[str, Listing]:
    """The listing of each function, by name. A document that is cut short is left out."""
    found = {}
    for document in output.split(b"\n---\n")[1:]:
        head, has_body, body = document.partition(b"\nbody:")
        body, ended, _ = body.partition(b"\n...")
        name = _NAME.match(decode(head.partition(b"\n")[0]))
        if name and has_body and ended:
            found[_yaml_scalar(name[1])] = read_listing(
                restore_numbers(decode(body).partition("\n")[2].rstrip())
            )
    return found


def read_listing(mir: str) -> Listing:
    strings: dict[str, int] = {}
    text = f"\n{mir}\n"
    if '"' in text:  # inline asm and quoted names may hold anything, so they are set aside
        text = _STRING.sub(lambda match: f'"{strings.setdefault(match[0], len(strings))}"', text)
    text = _BLOCK_HEADER.sub(r"\n  \1:", text).replace("\n  \n", "\n").replace("\n\n", "\n")
    for pattern, kept in _NOISE:
        text = pattern.sub(kept, text)
    for marker, pattern, kept in _RARE_NOISE:
        if marker in text:
            text = pattern.sub(kept, text)
    instructions = _OPCODE.findall(text)
    opcodes = [opcode for _, opcode in instructions]
    if any(flags for flags, _ in instructions):
        text = _FLAGS.sub(r"\1", text)
    text = _renumber(_BLOCK, "bb.", _renumber(_REGISTER, "%", _SUBREGISTER_CLASS.sub(r"\1", text)))
    hidden = list(strings)

    def reveal(part: str) -> str:
        return _HIDDEN_STRING.sub(lambda match: hidden[int(match[1])], part) if hidden else part

    calls = set(_SYMBOL.findall(text))
    canonical = reveal(text).strip("\n")
    return Listing(
        mir=mir,
        canonical=canonical,
        opcodes=opcodes,
        instructions=len(opcodes)
        - sum(opcodes.count(opcode) for opcode in set(opcodes) if is_pseudo(opcode)),
        libcalls=sorted(reveal(symbol).strip('"') for symbol in calls),
        suspect="llvm." in canonical and _INTRINSIC_CALL.search(canonical) is not None,
    )


def is_pseudo(opcode: str) -> bool:
    return _PSEUDOS.fullmatch(opcode) is not None


def _renumber(pattern: re.Pattern[str], prefix: str, text: str) -> str:
    """Number what the pattern captures in order of first appearance."""
    parts = pattern.split(text)
    old = parts[1::2]
    new = {number: f"{prefix}{index}" for index, number in enumerate(dict.fromkeys(old))}
    parts[1::2] = map(new.__getitem__, old)
    return "".join(parts)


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
