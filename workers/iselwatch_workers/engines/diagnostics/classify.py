"""From an engine's last words to an outcome and a message."""

import re
import signal
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import INPUT_NAME, Failure, Signature
from iselwatch_services.text import decode
from iselwatch_workers.engines.diagnostics import summaries
from iselwatch_workers.engines.diagnostics.passes import LAST_PASS, PassLog, abridge, is_selection
from iselwatch_workers.ir.names import restore_numbers, unquote, without_overloads

MESSAGE_LENGTH = 1000
STDERR_LENGTH = 16_000
_SELECTION = "Instruction Selection"


def _line(pattern: str) -> re.Pattern[str]:
    """Anchored, because backtrace frames and echoed source lines contain the same words."""
    return re.compile(f"^(?:{pattern})", re.MULTILINE)


IGNORED_SETTING = _line(r"'(?P<name>.*)' is not a recognized (?P<what>processor|feature|ABI) for this target")
_SYNTAX = _line(rf".*?({INPUT_NAME}(?::\d+:\d+)?: error: (.*))")
_UNVERIFIED = _line(
    r".*(?:input module cannot be verified|input module is broken)|LLVM ERROR: Broken module found"
)
_FATAL = _line(r"(?:(?:rustc-)?LLVM ERROR|fatal error: error in backend): (.*)")
_DIAGNOSTIC = _line(r"(?:[^\s:][^\n:]*(?::\d+){0,2}: )?error: (.*)")
_UNREACHABLE = _line(r"(?:(.*)\n)?UNREACHABLE executed(?: at (.*):\d+)?")
_ASSERTION = _line(r".*: Assertion [`'].*' failed\.|Assertion failed: .*")
_BUILD_FOLDER = re.compile(r"^[^\s:]+: [^\s:]*/(?=[^\s:/]+:\d+: )")  # with the program's name before it
_EXCEPTION = _line(r"terminate called.*")
_NO_MEMORY = _line(r"LLVM ERROR: (?:out of memory|MemoryError)|terminate called.*std::bad_alloc|MemoryError")
_RUNNING = _line(r"\d+\.\s+Running pass '(.*)' on function '@(.*)'")
_NAMED = re.compile(r"^In function: (.*)|^LLVM ERROR: .*\(in function: (.*)\)$", re.MULTILINE)
_FALLBACK = re.compile(rb"warning: Instruction selection used fallback path for (.*)")
_BAD_CODE = _line(r"\*\*\* (Bad machine code: .*) \*\*\*")
_LONG_LINE = re.compile(r"^(.{1500}).+(.{500})$", re.MULTILINE)
_LEGALIZER = re.compile(
    r"(?:do not|don't|dont) know how to|unable to (?:widen|legalize|expand|split|scalarize|promote|soften)"
    r"|unsupported library call|invalid size request on a scalable|cannot implicitly convert a scalable size"
    r"|(?:scalarization|widening|splitting) of scalable|cannot (?:scalarize|widen|split|expand|unroll)"
    r"|can't (?:scalarize|unroll)|no libcall available|possible incorrect use of \S+ for scalable"
    r"|unexpected illegal type",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Ending:
    architecture: str
    status: int
    timeout: float | None  # the limit, if it ran out
    overflowed: bool = False

    @property
    def is_violent(self) -> bool:
        return self.status not in (0, 1) or self.timeout is not None or self.overflowed


def is_refusal(stderr: str) -> bool:
    return bool(_SYNTAX.search(stderr) or _UNVERIFIED.search(stderr))


def as_refusal(failure: Failure) -> Failure:
    """Whatever stops the reader is a parse error, a crash on damaged bitcode too."""
    if failure.signature.outcome == Outcome.PARSE_ERROR:
        return failure
    return replace(
        failure,
        signature=replace(failure.signature, outcome=Outcome.PARSE_ERROR),
        message=f"{INPUT_NAME}: the engine failed while reading it: {failure.message}",
    )


def at_finish(failure: Failure) -> Failure:
    """As a failure of the second stage, which has fewer outcomes."""
    old = failure.signature
    outcome, pass_name, message = old.outcome, old.pass_name, failure.message
    if bad := _BAD_CODE.search(failure.stderr):
        outcome, pass_name, message = Outcome.INVALID_MIR, "", bad[1]
    elif outcome in (Outcome.CANNOT_SELECT, Outcome.LEGALIZE_ERROR, Outcome.UNSUPPORTED):
        outcome = Outcome.CRASH
    summary = re.sub(r"(?<= )-\d+\b", "N", old.summary).removesuffix(" in function _")
    pass_name = "Object Writer" if pass_name == LAST_PASS else pass_name.replace("RISCV", "RISC-V")
    signature = replace(old, outcome=outcome, pass_name=pass_name, summary=summary, stage="finish")
    return replace(
        failure, signature=signature, message=message.replace("not selected within", "not finished within")
    )


def count_diagnostics(stderr: str) -> Counter[str]:
    return Counter(_DIAGNOSTIC.findall(stderr))


def fallbacks(stderr: bytes) -> list[str]:
    """The functions that GlobalISel says it gave to SelectionDAG."""
    return list(map(decode, _FALLBACK.findall(stderr)))


def called_intrinsic(intrinsics: Sequence[str], architecture: str) -> Failure | None:
    """An engine takes an intrinsic that it does not know for a function, which no linker will find."""
    if not intrinsics:
        return None
    summary = f"Unknown intrinsic became a call: {without_overloads(intrinsics[0])}"
    signature = Signature(Outcome.CANNOT_SELECT, architecture, _SELECTION, summary[:MESSAGE_LENGTH])
    message = f"the engine does not know {', '.join(intrinsics)}, and calls it as a function"
    return Failure(signature, message[:MESSAGE_LENGTH])


def find_failures(log: PassLog, ending: Ending) -> dict[str | None, Failure]:
    """Each failure of one engine process, by the function that it belongs to."""
    said: defaultdict[str | None, list[str]] = defaultdict(list)
    complained: dict[str | None, str] = {}
    for output in log.outputs:
        said[output.function].append(output.text)
        if _DIAGNOSTIC.search(output.text):
            complained.setdefault(output.function, output.pass_name)
    mild = Ending(ending.architecture, 1, None)
    found = {name: classify("".join(said[name]), pass_name, mild) for name, pass_name in complained.items()}
    last = log.outputs[-1]
    if ending.is_violent or _FATAL.search(last.text) or (ending.status and not found):
        text = "".join(said[last.function])
        found.pop(last.function, None)
        found[last.function or _named_function(text)] = classify(text, last.pass_name, ending)
    return found


def classify(stderr: str, pass_name: str, ending: Ending) -> Failure:
    stderr = abridge(stderr)
    outcome, message, summary = _read(_LONG_LINE.sub(r"\1 ... \2", stderr), pass_name, ending)
    if not pass_name and (running := _RUNNING.findall(stderr)):
        pass_name = running[-1][0]
    signature = Signature(
        outcome=outcome,
        architecture=ending.architecture,
        # The selector's name changes between releases, and the architecture already tells which it is.
        pass_name=_SELECTION if is_selection(pass_name) else pass_name[:100],
        summary=summary.text[:MESSAGE_LENGTH],
        vague=summary.vague,
    )
    return Failure(signature, restore_numbers(message[:MESSAGE_LENGTH]), abridge(stderr, STDERR_LENGTH))


def _read(stderr: str, pass_name: str, ending: Ending) -> tuple[Outcome, str, summaries.Summary]:
    if ending.overflowed:
        return (
            Outcome.OUT_OF_MEMORY,
            "the engine passed the limit on its output",
            summaries.Summary("output limit", True),
        )
    if found := _NO_MEMORY.search(stderr):
        return Outcome.OUT_OF_MEMORY, found[0], summaries.Summary("memory limit", True)
    # An older llc can hang in its own crash handler; what it said before counts.
    if not pass_name and (refusal := _read_refusal(stderr)):
        return refusal
    if found := _FATAL.search(stderr):
        outcome, summary = _read_fatal(found[1], stderr)
        return outcome, found[0], summary
    if found := _UNREACHABLE.search(stderr):
        text = found[1] or ""
        outcome, summary = _read_fatal(text, stderr)
        return (
            outcome,
            text or found[0].strip(),
            summary if outcome != Outcome.CRASH else summaries.unreachable(text, found[2]),
        )
    if found := _ASSERTION.search(stderr):
        return Outcome.CRASH, _BUILD_FOLDER.sub("", found[0]), summaries.assertion(found[0], stderr)
    if found := _EXCEPTION.search(stderr):
        return Outcome.CRASH, found[0], summaries.exception(found[0], stderr)
    if ending.timeout is not None:
        return (
            Outcome.TIMEOUT,
            f"not selected within {ending.timeout:g} s",
            summaries.Summary("time limit", True),
        )
    if not ending.is_violent and (found := _DIAGNOSTIC.search(stderr)):
        return Outcome.DIAGNOSTIC, found[0], summaries.diagnostic(found[1])
    how = _how_it_ended(ending.status)
    first_words = _first_line(stderr) if ending.status > 0 else ""
    return Outcome.CRASH, f"{how}: {first_words}" if first_words else how, summaries.Summary(how, True)


def _read_refusal(stderr: str) -> tuple[Outcome, str, summaries.Summary] | None:
    if found := _SYNTAX.search(stderr):
        message = found[1]
        if "opaque-pointers" in stderr:
            message += ' (LLVM 14 reads `ptr` only as the engine "llc-14 -opaque-pointers")'
        return Outcome.PARSE_ERROR, message, summaries.refusal(found[2])
    if _UNVERIFIED.search(stderr):
        reason = re.sub(r"^\S+: error: ", "", _first_line(stderr))
        return (
            Outcome.PARSE_ERROR,
            f"{INPUT_NAME}: input module cannot be verified: {reason}",
            summaries.refusal(reason),
        )
    return None


def _read_fatal(text: str, stderr: str) -> tuple[Outcome, summaries.Summary]:
    if text.lower().startswith("cannot select:"):
        return Outcome.CANNOT_SELECT, summaries.cannot_select(text, stderr)
    if text.startswith("Not implemented: "):
        return Outcome.UNSUPPORTED, summaries.Summary(summaries.scrub(text))
    return Outcome.LEGALIZE_ERROR if _LEGALIZER.match(text) else Outcome.CRASH, summaries.fatal(text, stderr)


def _how_it_ended(status: int) -> str:
    number = -status if status < 0 else status - 128  # a shell script reports its child's signal so
    try:
        return f"signal {number} ({signal.Signals(number).name})"
    except ValueError:
        return f"exit status {status}"


def _first_line(stderr: str) -> str:
    return next(
        (line for line in stderr.splitlines() if line.strip() and not IGNORED_SETTING.match(line)), ""
    )


def _named_function(stderr: str) -> str | None:
    if running := _RUNNING.findall(stderr):
        return decode(unquote(running[-1][1].encode().decode("latin-1")))
    named = _NAMED.search(stderr)
    return named[1] or named[2] if named else None
