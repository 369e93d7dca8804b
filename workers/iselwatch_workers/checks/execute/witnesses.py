"""A fault on one input: in a few lines, and as a shell script that shows it again."""

import base64
import gzip
import os
import shlex
import textwrap
from collections.abc import Iterator

from iselwatch_services.checks.execute.findings import Side, Witness
from iselwatch_workers.checks.execute import runtime
from iselwatch_workers.checks.execute.expectations import Ruling
from iselwatch_workers.checks.execute.judging import Evidence, Observation
from iselwatch_workers.checks.execute.plans import Task
from iselwatch_workers.checks.execute.trials import Trial
from iselwatch_workers.checks.execute.wording import ENDINGS, callee_of


def witness_of(evidence: Evidence) -> Witness:
    """The same places of every build, so that the lines can be read against each other."""
    sides = evidence.sides
    head = sides["head"]
    faults = next((each.verdict.faults for each in (head, *sides.values()) if each.verdict.faults), ())
    witness = Witness(inputs=head.expectation.wording.inputs(head.record))
    witness.right = [_line(fault.place, fault.right) for fault in faults]
    for side, seen in sides.items():
        other = sides.get("base" if side == "head" else "head", seen)
        shown = [_line(fault.place, fault.shown(seen.record)) for fault in faults]
        setattr(witness, side, shown or seen.expectation.wording.conduct(seen.record, other.record))
    return witness


def _line(place: str, value: str) -> str:
    is_sentence = place == "it" or place.startswith("register")
    return f"{place} {value}" if is_sentence else f"{place}{': ' if 'call' in place else ' = '}{value}"


def script_for(trial: Trial, evidence: Evidence, witness: Witness) -> bytes:
    """It ends with status 1 while a wrong build does what it did here."""
    said = [f"{trial.function.reference}, run on one input.", *witness.lines]
    lines = [
        "#!/bin/sh",
        "set -e",
        "folder=$(mktemp -d) && trap 'rm -rf \"$folder\"' EXIT && status=0",
        _document("cat", "\n".join(said)),
    ]
    written: dict[bytes, str] = {}
    for side, seen in evidence.sides.items():
        lines += _steps(side, seen, Task(trial, range(evidence.row, evidence.row + 1)), written)
    return "\n".join([*lines, "exit $status", ""]).encode("latin-1", "replace")


def _steps(side: Side, seen: Observation, task: Task, written: dict[bytes, str]) -> Iterator[str]:
    """`written` has the file of each module that the script holds already."""
    process, folder = seen.process, f'"$folder"/{side}'
    machine, parts = process.tools.machine, process.executable.parts
    yield f"\nmkdir {folder}"
    for stem, part in parts.items():
        if part.ir not in written:
            written[part.ir] = f"{folder}/{stem}.ll"
            yield _document(f"cat >{written[part.ir]}", part.ir.decode("latin-1"))
        first, *others = part.commands
        pipeline = [f"{first} {written[part.ir]} -o -", *(f"{command} - -o -" for command in others)]
        yield f"{' | '.join(pipeline)} >{folder}/{stem}.o"
    yield _document(f"cat >{folder}/script", process.executable.script)
    objects = " ".join(f"{folder}/{stem}.o" for stem in parts)
    linker = shlex.join([os.path.basename(process.tools.linker), *process.tools.linker_flags])
    yield f"{linker} -T {folder}/script {objects} -o {folder}/program"
    plan = base64.b64encode(gzip.compress(process.plan(task, is_careful=True), mtime=0)).decode()
    yield _document("base64 -d", "\n".join(textwrap.wrap(plan, 100)), f" | gzip -d >{folder}/plan")
    emulator = shlex.join([*map(os.path.basename, process.emulation[:1]), *process.emulation[1:]])
    yield f"{emulator} {folder}/program {folder}/plan >{folder}/output".lstrip()
    yield f"echo; echo 'Now {side} does this:'"
    yield _document(f"cat >{folder}/names", "\n".join(_names(task.trial, seen)))
    yield (
        f"od -An -v -w{2 * machine.word} -tx{machine.word} --endian={machine.order} {folder}/output | awk '"
        'NR == FNR { key = $1; $1 = ""; name[key] = $0; next } '
        '($1 $2) in name { print " " name[$1 $2]; next } { print " " name[$1] " = 0x" $2 }'
        f"' {folder}/names -"
    )
    if seen.verdict.ruling is Ruling.WRONG:
        before = base64.b64encode(seen.record.data).decode()
        is_alike = f"[ \"$(base64 -w0 {folder}/output)\" = '{before}' ]"
        yield f"if {is_alike}; then status=1; echo 'That is the fault.'; fi"


def _names(trial: Trial, seen: Observation) -> Iterator[str]:
    """For the keys of the output, and for the pairs that say it all."""
    word, inputs = seen.process.tools.machine.word, trial.inputs

    def spelt(*numbers: int) -> str:
        return "".join(f"{number:0{2 * word}x}" for number in numbers)

    yield from (f"{spelt(runtime.END, status)} it {words}" for status, words in ENDINGS.items())
    yield from (
        f"{spelt(runtime.CALL, id_)} calls {callee_of(each)}" for id_, each in trial.conduct_by_id.items()
    )
    longest = max((len(each.mask) for each in trial.conducts.values()), default=0)
    yield from (f"{spelt(runtime.ARGUMENT + at)} its arguments+{at}" for at in range(0, longest, word))
    for segment in inputs.segments:
        changed = {key for key, _ in seen.record.pairs}
        for at in range(segment.size):
            is_memory = segment in inputs.memory
            place = (
                seen.expectation.wording.place(segment, at)
                if is_memory
                else f"{segment.name}+{at}".removesuffix("+0")
            )
            for key in (segment.offset + at, runtime.BYTE + segment.offset + at):
                if key in changed or (key % word == 0 and key < runtime.BYTE and at < 256):
                    yield f"{spelt(key)} {place}"


def _document(command: str, text: str, after: str = "") -> str:
    """Nothing in the text is the shell's."""
    end = "END"
    while end in text.split("\n"):
        end += "_"
    return f"{command} <<'{end}'{after}\n{text.rstrip()}\n{end}"
