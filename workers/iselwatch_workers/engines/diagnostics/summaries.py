"""The part of a failure message that is the same wherever and whenever one fault shows."""

import re
from typing import NamedTuple

_NODE_ID = r"(?:0x[0-9a-f]+|t\d+)"
_NODE = re.compile(rf"({_NODE_ID}): ([\w,.]+) = ([\w:.]+|<<.*?>>)(.*)")
_NODE_TYPES = re.compile(rf"^ *+({_NODE_ID}): ([\w,.]+) = ", re.MULTILINE)
_OPERAND = re.compile(rf"(?<![\w%@.$])({_NODE_ID})(?::(\d+))?\b|[A-Za-z]:((?:nx)?v?\d*(?:[if]|bf|ppcf)\d+)\b")
_MEMORY_KIND = re.compile(r"(?:[sz]|any)ext from \w+|trunc to \w+")
_MEMORY_SIZE = re.compile(r"<\([^()]*(?:\([^()]*\) [^()]*)?\((s\d+|p\d+)\)")
_PHASE = re.compile(rf"^(?:(\w+) (?:[Oo]p )?#\d+|(NODE)): ({_NODE_ID}: .*)", re.MULTILINE)
_GENERIC_OPCODE = re.compile(r"\bG_\w+")
_GENERIC_TYPE = re.compile(r"(?<=\w)\((<(?:vscale x )?\d+ x \w+>|[spif]\d+)\)")
_FRAME = re.compile(r"^ *+#?\d++ ++(?:\S++ ++)?0x[0-9a-f]+ ([A-Za-z_(][^\n]*?)(?:\(|\s\+\s|$)", re.MULTILINE)
_PLUMBING_FRAME = re.compile(
    r"llvm::sys::|Signal|abort|raise|assert|restore_rt|pthread|cast|gsignal|^_|^\($|^$"
)
_NOT_VALUES = {"ch", "glue"}

_SCRUBS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r" \(in function: .*\)$", ""),
        (r" <MCOperand .*", " ...>"),  # the registers that happened to be allocated
        (r"(?<=[ '(])[%@](?!llvm\.)(?:\"[^\"]*\"|[-\w.$]+)", "_"),
        (r"(?<=[Ff]unction )(?:'[^']*'|\"[^\"]*\")", "_"),
        (r"\b0x[0-9a-fA-F]+\b|\bt\d+\b", "_"),
        (r"(?<!\S)\S+:\d+:\d+:? ?", ""),
        (r"(?<=#)\d+|(?<![-\w<\[.:])\d+(?![-\w.]| x )", "N"),
    )
]


class Summary(NamedTuple):
    text: str
    vague: bool = False  # it names no operation, so unrelated faults may share it


def scrub(text: str) -> str:
    """Take out names, addresses, locations and counts."""
    for pattern, replacement in _SCRUBS:
        text = pattern.sub(replacement, text)
    return text.strip()


def cannot_select(text: str, stderr: str) -> Summary:
    phrase, _, subject = text.partition(": ")
    if node := _NODE.match(subject):
        return Summary(f"{phrase}: {_describe_node(node, stderr)}")
    if _GENERIC_OPCODE.search(subject):
        return Summary(f"{phrase}: {_describe_generic(subject)}")
    if "intrinsic %" in subject:
        return Summary(text)
    return Summary(scrub(text), vague=True)


def fatal(text: str, stderr: str) -> Summary:
    if phase := _PHASE.search(stderr):  # only builds with assertions print the node
        node = _NODE.match(phase[3])
        return Summary(
            f"{scrub(text)} [{phase[1] or phase[2]}: {_describe_node(node, stderr) if node else '?'}]"
        )
    phrase, _, subject = text.partition(": ")
    if _GENERIC_OPCODE.search(subject):
        return Summary(f"{phrase}: {_describe_generic(subject)}")
    if phrase == "unable to translate instruction":
        intrinsic = re.search(r"@(llvm\.[\w.]+)", subject)
        return Summary(
            f"{phrase}: {re.split('[: ]', subject)[0]}{f' {intrinsic[1]}' if intrinsic else ''}",
            vague=not intrinsic,
        )
    if phrase.startswith("unable to lower"):  # what follows is the function's whole type, or just `ptr`
        return Summary(phrase, vague=True)
    if bad := re.search(r"^\*\*\* (Bad machine code: .*) \*\*\*", stderr, re.MULTILINE):
        opcode = re.search(r"^- instruction: (?:.*? = )?(?:[a-z-]+ )*(\w+)", stderr, re.MULTILINE)
        return Summary(f"{scrub(bad[1])}{f' [{opcode[1]}]' if opcode else ''}")
    return Summary(scrub(re.sub(r'"[^"]*"', '"_"', text)), vague=True)


def unreachable(text: str, path: str | None) -> Summary:
    words = "" if _NODE.match(text) else scrub(text)
    return Summary(f"UNREACHABLE in {_base_name(path or '?')}: {words}".rstrip(": "), vague=True)


def assertion(line: str, stderr: str) -> Summary:
    """The file and the condition. Line numbers and the spelling of the signature vary from build to build."""
    found = (
        re.search(r"(?P<file>[^\s:]+):\d+: .*Assertion [`'](?P<test>.*)' failed", line)
        or re.search(r"Assertion failed: \((?P<test>.*)\), function .*, file (?P<file>.*), line", line)
        or re.search(r"Assertion failed: (?P<test>.*), file (?P<file>.*), line", line)
    )
    if found is None:
        return Summary(scrub(line), vague=True)
    file = _base_name(found["file"])
    explanation = re.search(r'&&\s*"(.*)"\)?$', found["test"])
    text = f"Assertion in {file}: {explanation[1] if explanation else found['test']}"
    if not (file.endswith(".h") or "." not in file or "Unexpected illegal type" in text):
        return Summary(text)
    # Unrelated faults trip the checks in shared headers; the caller tells them apart.
    caller = next((name for name in _FRAME.findall(stderr) if not _PLUMBING_FRAME.search(name)), None)
    return Summary(f"{text} [from {caller}]" if caller else text, vague=True)


def exception(line: str, stderr: str) -> Summary:
    what = re.search(r"^ ++what\(\): ++(.*)", stderr, re.MULTILINE)
    return Summary(f"{line}: {scrub(what[1])}" if what else line, vague=True)


def diagnostic(text: str) -> Summary:
    text = re.sub(r"^.*?in function .*?\)\*?: ", "", text)
    text = re.sub(r"^call to .* marked (\"dontcall-\w+\").*", r"call to a function marked \1", text)
    text = re.sub(r"^could not (?=allocate (?:output|input) reg)", "couldn't ", text)  # as before LLVM 23
    return Summary(scrub(re.sub(r" at line \d+$", "", text)))


def refusal(text: str) -> Summary:
    return Summary(scrub(re.sub(r" \(Producer: .*", "", text)))


def _describe_node(node: re.Match[str], stderr: str) -> str:
    """`f32 = fp_extend (bf16)`: results, opcode, how memory is extended, and the operands' other types."""
    _, results, opcode, rest = node.groups()
    kinds = _MEMORY_KIND.findall(rest)
    if not kinds and "atomic" in opcode.lower():  # its width shows only in its memory operand
        kinds = _MEMORY_SIZE.findall(rest)[:1]
    types = {name: listed.split(",") for name, listed in _NODE_TYPES.findall(stderr)}
    operands = set(re.findall(r"ValueType:ch:(\w+)", rest))
    for name, index, leaf in _OPERAND.findall(_without_details(rest)):
        operands.update([leaf] if leaf else types.get(name, [])[int(index or 0) :][:1])
    others = sorted(operands - _NOT_VALUES - set(results.split(",")))
    return " ".join([results, "=", opcode, *kinds, *([f"({', '.join(others)})"] if others else [])])


def _without_details(text: str) -> str:
    """Drop <...>, which nests and holds IR names and constants."""
    while (shorter := re.sub(r"<[^<>]*>", "", text)) != text:
        text = shorter
    return text


def _describe_generic(instruction: str) -> str:
    instruction = re.sub(r" \(in function: .*| :: .*|, debug-location .*", "", instruction)
    intrinsics = re.findall(r"intrinsic\(@([\w.]+)\)", instruction)
    types = dict.fromkeys(_GENERIC_TYPE.findall(instruction))
    return " ".join([*_GENERIC_OPCODE.findall(instruction)[:1], *intrinsics, *types])


def _base_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]
