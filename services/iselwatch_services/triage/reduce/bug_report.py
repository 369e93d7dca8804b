"""A reduced case as a report for LLVM's tracker, and as a lit test."""

import re

from iselwatch_services.back_ends import back_end_of
from iselwatch_services.errors import ConflictError
from iselwatch_services.fleet.engines import EngineIdentity
from iselwatch_services.reports.markdown import code_span, escaped, fenced, table_row
from iselwatch_services.results.outcomes import Outcome, Stage
from iselwatch_services.runs.reproducers import llc_arguments, llc_command
from iselwatch_services.targets import parse_target
from iselwatch_services.text import one_line, plural
from iselwatch_services.triage.models import BugReport, Growth, ReducedCase, Reduction

FILE_NAME = "reduced.ll"
_TITLE_LENGTH = 150
_OUTPUT_LINES = 40
# What the engine says only because of how it was run here.
_OUR_LINES = re.compile(r"\d+\.\s+Program arguments:|PLEASE submit|Stack dump without symbol names")


def bug_report(reduction: Reduction) -> BugReport:
    case = reduction.case
    if case is None:
        raise ConflictError(f"reduction {reduction.id} is {reduction.state}, and has no case")
    title = _title(reduction, case)
    return BugReport(
        title=title, markdown=_markdown(reduction, case, title), lit_test=_lit_test(reduction, case, title)
    )


def _title(reduction: Reduction, case: ReducedCase) -> str:
    if case.growth:
        before, after, unit = _figures(case.growth)
        what = f"{after} {unit}s instead of {before}"
    elif case.outcome == Outcome.TIMEOUT:
        what = "Instruction selection" if case.stage == Stage.SELECTION else "Code generation"
        what += " does not finish"
    else:
        what = (case.summary or "").rstrip(".!")[:_TITLE_LENGTH]
        what = f"Crash with {what}" if what.startswith(("signal ", "exit status ")) else what
    if case.outcome != Outcome.CANNOT_SELECT and case.cause not in what:
        what += f" ({case.cause[:_TITLE_LENGTH]})"
    return one_line(f"[{back_end_of(parse_target(reduction.target).triple).name}] {what}")


def _markdown(reduction: Reduction, case: ReducedCase, title: str) -> str:
    engine, base = reduction.engine, reduction.base
    size = f"Reduced from {plural(case.original_ir_instructions, 'instruction')} to {case.ir_instructions}"
    rows = [
        table_row([_version(each), code_span(each.command), _result(case, is_base=each is base)])
        for each in (base, engine)
        if each
    ]
    parts = [
        f"# {escaped(title)}",
        _opening(reduction, case),
        f"## Reproducer\n\n`{FILE_NAME}`:",
        fenced(case.ir, "llvm"),
        fenced(_command(reduction, case), "sh"),
        f"## {'Code' if case.stage == Stage.FINISH else 'Selected instructions'}, before and after"
        if case.growth
        else "## Witness"
        if case.script
        else "## Output",
        fenced(case.growth.diff, "diff") if case.growth else fenced(_output(case), "text"),
        *([_folded_script(case.script)] if case.script else []),
        "## Versions",
        "\n".join(["| Version | Engine | Result |", "|---|---|---|", *rows]),
        f"{size}{'' if case.minimal else '; the search was cut short, so it may shrink further'}."
        + (f" iselwatch signature: `{case.signature}`." if case.signature else ""),
    ]
    return "\n\n".join(parts) + "\n"


def _folded_script(script: str) -> str:
    summary = "A script that runs it, with llc, a linker and qemu-user"
    return f"<details><summary>{summary}</summary>\n\n{fenced(script, 'sh')}\n\n</details>"


def _opening(reduction: Reduction, case: ReducedCase) -> str:
    head = _version(reduction.engine)
    where = f"for `{parse_target(reduction.target).triple}`"
    if case.outcome == Outcome.ABI_CHANGE and reduction.base:
        return (
            f"The code that {head} emits for this function {where} is right with callers and callees "
            f"of its own, but not with those that {_version(reduction.base)} compiled."
        )
    if case.outcome == Outcome.MISCOMPILE:
        was = f" That of {_version(reduction.base)} (`base`) is right." if reduction.base else ""
        return (
            f"The code that {head} (`head`) emits for this function {where} does what the IR does not allow, "
            f"on an input whose behaviour is defined.{was}"
        )
    if case.needs:
        was = f" That of {_version(reduction.base)} does not." if reduction.base else ""
        return f"The code that {head} emits for this function {where} needs {code_span(case.needs)}.{was}"
    if case.growth and reduction.base and case.growth.bytes is not None:
        return (
            f"{head} emits {plural(case.growth.bytes, 'byte')} for this function {where}, "
            f"where {_version(reduction.base)} emits {case.growth.base_bytes}."
        )
    if case.growth and reduction.base:
        return (
            f"{head} selects {plural(case.growth.instructions, 'instruction')} for this function {where}, "
            f"where {_version(reduction.base)} selects {case.growth.base_instructions}. "
            "Copies, PHIs and other pseudos are not counted."
        )
    work = "select" if case.stage == Stage.SELECTION else "compile"
    verb = "selects invalid machine code for" if case.outcome == Outcome.INVALID_MIR else f"fails to {work}"
    if case.outcome == Outcome.TIMEOUT:
        verb = f"takes more than {reduction.options.timeout:g} s to {work}"
    regression = f" {_version(reduction.base)} {work}s it." if reduction.base else ""
    return f"{head} {verb} this function {where}.{regression}"


def _version(engine: EngineIdentity) -> str:
    return escaped(f"{'iselwatch-llc' if engine.kind == 'builtin' else 'LLVM'} {engine.version}")


def _result(case: ReducedCase, *, is_base: bool) -> str:
    if case.growth:
        before, after, unit = _figures(case.growth)
        return plural(before if is_base else after, unit)
    if case.needs and not is_base:
        return f"needs {code_span(case.needs)}"
    return Outcome.OK if is_base else case.outcome


def _command(reduction: Reduction, case: ReducedCase) -> str:
    target = parse_target(reduction.target)
    is_silent = case.stage == Stage.FINISH and case.signature  # the message is all that there is to see
    files = (FILE_NAME, "/dev/null" if is_silent else "-")
    command = llc_command(reduction.engine, target, reduction.options, case.outcome, case.stage, *files)
    return command if is_silent else _as_text(command)


def _as_text(command: str) -> str:
    return command.replace("-filetype=obj", "-filetype=asm")


def _figures(growth: Growth) -> tuple[int, int, str]:
    if growth.base_bytes is None or growth.bytes is None:
        return growth.base_instructions, growth.instructions, "instruction"
    return growth.base_bytes, growth.bytes, "byte"


def _output(case: ReducedCase) -> str:
    said = [line for line in (case.stderr or "").splitlines() if line.strip() and not _OUR_LINES.match(line)]
    if case.message and not any(case.message in line for line in said):
        said.insert(0, case.message)
    cut = ["[...]"] if len(said) > _OUTPUT_LINES else []
    return "\n".join([*said[:_OUTPUT_LINES], *cut])


def _lit_test(reduction: Reduction, case: ReducedCase, title: str) -> str:
    """It fails while the fault is there, and passes once that is mended."""
    program = "iselwatch-llc" if reduction.engine.kind == "builtin" else "llc"
    arguments = llc_arguments(
        reduction.engine, parse_target(reduction.target), case.outcome, case.stage, "\0", "-"
    )
    run = f"{program} {reduction.engine.flags} {arguments}".replace("%", "%%").replace("\0", "< %s")
    checks = []
    if case.stage == Stage.SELECTION:
        run, checks = f"{run} | FileCheck %s", _mir_checks(case)
    elif case.stage == Stage.EXECUTION:
        # Only the mended code can say what to check for, and FileCheck fails until something does.
        advice = "Once it is mended, pin the code with update_llc_test_checks.py."
        witness = [one_line(line) for line in (case.message or "").splitlines()]
        run, checks = f"{_as_text(run)} | FileCheck %s", [*witness, "", advice]
    elif case.needs:
        run, checks = f"{_as_text(run)} | FileCheck %s", [f"CHECK-NOT: {case.needs}"]
    elif case.growth:
        size = "llvm-size -A %t | awk '$1 ~ /^(\\.text|__text|CODE)/ { sum += $2 }"
        run += f" > %t && {size} END {{ exit sum >= {case.growth.bytes} }}'"
    else:
        run += " > /dev/null"
    # lit reads no directive after END., so no name or string in the IR can add a command.
    header = [f"RUN: {run}", "END.", "", title, "", *checks]
    return "".join(f"; {line}".rstrip() + "\n" for line in header) + f"\n{case.ir}"


def _mir_checks(case: ReducedCase) -> list[str]:
    is_plain = re.fullmatch(r"[A-Za-z_][\w.]*", case.function, re.ASCII)
    checks = [f"CHECK-LABEL: name: {{{{'?}}}}{case.function}" if is_plain else "CHECK-LABEL: body:"]
    if case.growth and case.growth.opcodes:
        opcode, (allowed, _) = max(case.growth.opcodes.items(), key=lambda item: item[1][1] - item[1][0])
        word = f"{{{{ {opcode}( |$)}}}}"
        checks += [f"CHECK-COUNT-{allowed}: {word}"] if allowed else []
        checks.append(f"CHECK-NOT: {word}")
    return checks
