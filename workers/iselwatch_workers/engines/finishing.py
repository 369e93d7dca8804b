"""The second stage: the machine verifier on what was selected, and the same IR taken to object code."""

import json
import re
from dataclasses import replace

from iselwatch_services.back_ends import FINISHER, back_end_of, finish_flag
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import Failure, Finished, Selected
from iselwatch_services.text import decode
from iselwatch_workers.engines.diagnostics import remarks
from iselwatch_workers.engines.diagnostics.classify import at_finish
from iselwatch_workers.engines.diagnostics.passes import VERIFIER, PassLog
from iselwatch_workers.engines.driver import Attempt, Driver, Stage, T, UnfinishableError
from iselwatch_workers.ir.objects.assembly import read_assembly
from iselwatch_workers.ir.objects.model import Code
from iselwatch_workers.ir.symbols import Symbols
from iselwatch_workers.sandbox.process import Exit

NO_CODE = "wrote no code"
_REMARKS_FILE = "remarks.yaml"
_READER = "iselwatch_workers.ir.objects.reader"
_READER_MEMORY_MIB = 8192
_PRIVATE = re.compile(rb"^([ \t]*define\s+)private\b", re.MULTILINE)


class Finisher:
    """The stages of one shard, or of one function, that is to be finished."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._adapter = driver.engine.adapter
        self._last: Attempt[Selected] | None = None
        self.refused: dict[str | None, Failure] = {}  # by the verifier, during `selection`

    @property
    def selection(self) -> Stage[Selected]:
        """The verifier costs little here. Once it refuses something, it is left to `verification`."""
        return Stage(self._driver, self._select, self._driver.selection.silence)

    @property
    def verification(self) -> Stage[Selected]:
        return Stage(self._driver, self._verify, at_finish(self._driver.selection.silence))

    @property
    def emission(self) -> Stage[Finished]:
        return Stage(self._driver, self._emit, at_finish(self._driver.silence(NO_CODE)), _emit_uncut)

    def assembly(self, content: bytes) -> bytes:
        """Empty if the engine fails."""
        return self._run(self._driver, ["-filetype=asm"], content, True).stdout

    def _select(self, driver: Driver, content: bytes, watched: bool) -> Attempt[Selected]:
        verify = self._adapter.finishes_itself and not self.refused
        attempt = self._last = driver.select(content, watched=watched, verify=verify)
        refused = {
            name: at_finish(failure)
            for name, failure in attempt.failures.items()
            if failure.signature.pass_name == VERIFIER or "*** Bad machine code: " in failure.stderr
        }
        if verify and refused:
            self.refused = refused
            return self._select(driver, content, watched)
        return attempt

    def _verify(self, driver: Driver, content: bytes, watched: bool) -> Attempt[Selected]:
        return _late(driver.select(content, watched=watched, verify=True))

    def _emit(self, driver: Driver, content: bytes, watched: bool) -> Attempt[Finished]:
        content = _PRIVATE.sub(rb"\1internal", content)  # the same code, with a symbol to find it by
        in_file = self._adapter.writes_remarks
        watched |= not in_file
        flags = (
            remarks.file_flags(driver.sandboxes.folder / _REMARKS_FILE) if in_file else remarks.PRINTING_FLAGS
        )
        ended = self._run(driver, [finish_flag(driver.target.triple), *flags], content, watched)

        def read(symbols: Symbols, log: PassLog) -> dict[str, Finished]:
            found = (
                remarks.read_file(ended.files.get(_REMARKS_FILE, b""))
                if in_file
                else remarks.read_printed(log.outputs)
            )
            frames = {symbols.original(name): frame for name, frame in found.items()}
            return {
                name: self._finished(code, frames.get(name, remarks.Frame()))
                for name, code in self._read(driver, ended.stdout, content, symbols).items()
            }

        attempt = _late(driver.judge(ended, content, watched, read))
        if attempt.refusal and not self._adapter.finishes_itself:  # it is the engine's MIR that was refused
            signature = replace(attempt.refusal.signature, outcome=Outcome.INVALID_MIR)
            return replace(attempt, failures={None: replace(attempt.refusal, signature=signature)})
        return attempt

    def _run(self, driver: Driver, flags: list[str], content: bytes, watched: bool) -> Exit:
        watching, seconds, watchdog = driver.pace(content, watched)
        if self._adapter.finishes_itself:
            return driver.run([*flags, *watching], content, seconds, watchdog, [_REMARKS_FILE])
        if (finisher := self._adapter.finisher(driver)) is None:
            raise UnfinishableError(
                f"finishing the built-in engine's code needs {FINISHER}; --no-finish does without"
            )
        mir = self._last.printed if self._last and self._last.content == content else b""
        if not mir and not (mir := (selected := driver.run([], content, 10 * seconds)).stdout):
            return selected
        return driver.run_tool([*finisher, *flags, *watching], mir, seconds, None, watchdog, [_REMARKS_FILE])

    def _read(self, driver: Driver, output: bytes, content: bytes, symbols: Symbols) -> dict[str, Code]:
        """Where the object says nothing to people, or nothing to us, the engine's assembly does."""
        driver, triple = (
            replace(driver, limits=self._driver.limits),
            driver.target.triple,
        )  # no longer in haste
        if not output or not back_end_of(triple).writes_objects:
            return read_assembly(output, symbols)
        request = json.dumps(list(symbols.names)).encode() + b"\n" + output
        roomy = replace(driver, limits=replace(driver.limits, memory_mib=_READER_MEMORY_MIB))
        answer = roomy.run_tool([triple], request, 60 + driver.limits.to_read(request), _READER)
        if not answer.stdout:
            raise UnfinishableError(f"the object could not be read: {decode(answer.stderr).strip()[-300:]}")
        found = {name: Code(*fields) for name, fields in json.loads(answer.stdout).items()}
        if found and back_end_of(triple).is_disassembled:
            return found
        for name, code in read_assembly(
            self._run(driver, ["-filetype=asm"], content, True).stdout, symbols
        ).items():
            found[name] = found[name]._replace(text=code.text) if name in found else code
        return found

    def _finished(self, code: Code, frame: remarks.Frame) -> Finished:
        # Only the greedy allocator counts its spills.
        is_counted = back_end_of(self._driver.target.triple).allocates_registers and not any(
            re.fullmatch(r"--?(O=?0|regalloc=(?!greedy|default).*)", word)
            for word in (*self._driver.engine.words, *self._driver.target.options)
        )
        spills = frame.spills if is_counted else None
        return Finished(code.size, frame.bytes, spills, code.undefined, bytes.fromhex(code.digest), code.text)


def _emit_uncut(driver: Driver, content: bytes) -> Attempt[Finished]:
    return _late(driver.try_uncut(finish_flag(driver.target.triple), content))


def _late(attempt: Attempt[T]) -> Attempt[T]:
    failures = {name: at_finish(failure) for name, failure in attempt.failures.items()}
    return replace(attempt, failures=failures)
