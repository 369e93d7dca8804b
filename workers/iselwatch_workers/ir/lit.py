"""The calls of llc in a lit test. Nothing in a RUN line is ever executed."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from iselwatch_services.corpora.outlines import RunLine
from iselwatch_services.targets import DEFAULT_TRIPLE, Expectation

_DIRECTIVE = re.compile(r"(RUN:|REQUIRES:|UNSUPPORTED:|XFAIL:|REDEFINE:|DEFINE:|END\.)(.*)")
_LLC = re.compile(r"(?<![-\w%./=])(?:%llc_dwarf|%?llc)(?![-\w./=])")
_CONDITIONAL = re.compile(r"%if (.*?)%\{(.*?)%\}(?:\s*%else\s*%\{(.*?)%\})?")
_TERM = re.compile(r"\s*(&&|\|\||[!()]|(?:[-+=.\w*]|\{\{.+?\}\})+)")
# Those of a build with every back end, on x86-64 Linux.
_FEATURES = f"""true * shell default_triple object-emission system-linux x86_64-linux native zlib zstd
    thread_support llvm-64-bits host-byteorder-little-endian target-byteorder-little-endian target-x86_64
    backtrace target={DEFAULT_TRIPLE}""".split()
_COPIERS = ("cat", "llvm-as", "llvm-dis")  # what they print is the module that they read
_READERS = ("FileCheck", "grep", "echo", "sed", "diff")  # to them, "llc" is only a word
# What may stand before a program, and how many words each takes.
_BEFORE = {"not": 0, "!": 0, "--crash": 0, "{": 0, "if": 0, "then": 0, "else": 0, "do": 0, "time": 0}
_BEFORE |= {"env": 0, "-i": 0, "-u": 1, "nice": 0, "-n": 1, "timeout": 1}
_THE_TEST = "%s"
_LONGEST_LINE, _LONGEST_CONDITION = 20_000, 250


def read_run_lines(text: str) -> list[RunLine]:
    directives = list(_directives(text))
    conditions = {
        key: [each for _, kind, said in directives if kind == key for each in said.split(",") if each.strip()]
        for key in ("REQUIRES:", "UNSUPPORTED:", "XFAIL:")
    }
    may_fail = any(_holds(each) for each in conditions["XFAIL:"])
    obstacle = _obstacle(conditions["REQUIRES:"], conditions["UNSUPPORTED:"])
    substitutions: dict[str, str] = {}
    found: list[RunLine] = []
    for number, kind, said in directives:
        if kind.endswith("DEFINE:"):
            name, _, value = said.partition("=")
            substitutions |= {name.strip(): value.strip()} if name.strip() else {}
        elif kind == "RUN:":
            for name, value in reversed(substitutions.items()):  # lit's order: a later one may use an earlier
                said = said.replace(name, value)
                if len(said) > _LONGEST_LINE:
                    break
            if len(said) > _LONGEST_LINE:
                found += [RunLine(number, obstacle="it is too long")] * bool(_LLC.search(said))
                continue
            taken = _without_conditionals(re.sub(r"%/s\b", _THE_TEST, said))
            calls = list(_calls(number, taken, may_fail))
            found += [RunLine(number, obstacle=obstacle) if obstacle else call for call in calls]
            if not calls and _LLC.search(said) and not _LLC.search(taken):
                found.append(RunLine(number, obstacle="its %if does not hold"))
    return found


def _directives(text: str) -> Iterator[tuple[int, str, str]]:
    """Each with the number of its first line, and joined with those that continue it."""
    unfinished: dict[str, tuple[int, str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not (found := _DIRECTIVE.search(line)):
            continue
        kind, said = found[1], found[2].strip()
        if kind == "END." and not said:
            break
        first, before = unfinished.pop(kind, (number, ""))
        if said.endswith("\\"):
            unfinished[kind] = first, f"{before}{said[:-1]} "
        else:
            yield first, kind, before + said
    yield from ((first, kind, said) for kind, (first, said) in unfinished.items())


def _obstacle(required: Sequence[str], unsupported: Sequence[str]) -> str | None:
    """What only assertions print is left out anyway, so a test may ask for either kind of build."""
    reasons = [
        [f"REQUIRES: {each.strip()[:60]}" for each in required if not _holds(each, asserts=asserts)]
        + [f"UNSUPPORTED: {each.strip()[:60]}" for each in unsupported if _holds(each, asserts=asserts)]
        for asserts in (True, False)
    ]
    return reasons[0][0] if all(reasons) else None


def _without_conditionals(line: str) -> str:
    """The last first, since it holds no other."""
    while found := _CONDITIONAL.match(line, max(0, line.rfind("%if "))):
        line = (
            line[: found.start()] + (found[2] if _holds(found[1]) else found[3] or "") + line[found.end() :]
        )
    return line


def _holds(condition: str, *, asserts: bool = False) -> bool:
    """One that is too long never holds."""
    terms = _TERM.findall(condition)[::-1] if len(condition) <= _LONGEST_CONDITION else []

    def takes(term: str) -> bool:
        return terms[-1:] == [term] and bool(terms.pop())

    def either() -> bool:
        value = single()
        while takes("&&"):
            value &= single()
        return value | either() if takes("||") else value

    def single() -> bool:
        if takes("!"):
            return not single()
        if takes("("):
            value = either()
            return takes(")") and value
        return bool(terms) and _is_available(terms.pop(), asserts)

    return either()


def _is_available(feature: str, asserts: bool) -> bool:
    parts = re.split(r"\{\{(.+?)\}\}", feature)
    pattern = "".join(f"(?:{part})" if index % 2 else re.escape(part) for index, part in enumerate(parts))
    try:
        is_known = any(re.fullmatch(pattern, each) for each in (*_FEATURES, *["asserts"] * asserts))
    except re.error:
        return False
    return is_known or feature.endswith("-registered-target")


def _calls(number: int, line: str, may_fail: bool) -> Iterator[RunLine]:
    if not _LLC.search(line):
        return
    lexer = shlex.shlex(re.sub(r"(?<=\s)[12]>", ">", line), posix=True, punctuation_chars="|&;<>()")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        yield RunLine(number, obstacle="a quote is not closed")
        return
    for pipeline in _split(words, ("&&", "||", ";", "&", "(", ")")):
        fed: str | None = "it does not read the test's own IR"  # why the pipe does not hold the module
        for command in _split(pipeline, ("|", "|&")):
            prefix, (program, *arguments), stdin = _parts(command)
            reads = [word for word in (*arguments, *stdin) if word == _THE_TEST]
            if _LLC.fullmatch(program):
                obstacle = None if reads else _other_input(arguments, stdin) or fed
                said = [*_expectation(prefix, may_fail).split(), *(a for a in arguments if a != _THE_TEST)]
                yield RunLine(number, () if obstacle else said, obstacle)
            elif program not in _READERS and any(map(_LLC.search, (program, *arguments))):
                yield RunLine(number, obstacle=f"it calls llc through {program[:40]}")
            if program not in _COPIERS:
                fed = f"its input comes from {program[:40]}"
            elif reads or _other_input(arguments, stdin):
                fed = _other_input(arguments, stdin)


def _split(words: Sequence[str], separators: Sequence[str]) -> list[list[str]]:
    return [list(part) for is_separator, part in groupby(words, separators.__contains__) if not is_separator]


def _parts(command: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """What stands before the program; the program with its arguments; and the file on its input."""
    prefix: list[str] = []
    words: list[str] = []
    stdin: list[str] = []
    rest = iter(command)
    for word in rest:
        if word == "<":
            stdin = [next(rest, "")]
        elif re.fullmatch(r"&?>>?&?", word):
            next(rest, "")
        elif not words and (word in _BEFORE or re.match(r"\w+=", word)):
            prefix += [word, *islice(rest, _BEFORE.get(word, 0))]
        else:
            words.append(word)
    return prefix, words or [""], stdin


def _other_input(arguments: Sequence[str], stdin: Sequence[str]) -> str | None:
    files = [word for before, word in zip(["", *arguments], arguments, strict=False) if before != "-o"]
    files = [word for word in files if word.startswith("%")] + list(stdin)
    if any(re.match(r"%\{?/?[tT]", file) for file in files):
        return "its input is a file that another command writes, such as split-file, sed or opt"
    return "its input is another file" if set(files) - {_THE_TEST} else None


def _expectation(prefix: Sequence[str], may_fail: bool) -> Expectation:
    if may_fail:
        return Expectation.EITHER
    if "--crash" in prefix:
        return Expectation.CRASH
    return Expectation.ERROR if (prefix.count("not") + prefix.count("!")) % 2 else Expectation.SUCCESS
