"""Finishing the functions of a shard that were selected."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import Failure, Finished, Signature
from iselwatch_workers.engines.driver import UnfinishableError
from iselwatch_workers.engines.finishing import NO_CODE, Finisher
from iselwatch_workers.jobs.isolation import Isolation, Scope
from iselwatch_workers.jobs.source import Source

# llvmlite has an assembler for the host alone, and LLVM no back end for a user's own target of `builtin`.
_NO_MEANS = re.compile("we don't have an asm parser|unable to get target for")
_TEMPORARY = re.compile(r"\x01?(\.L|\$)|\x01L")  # an assembler keeps such names to itself


def finish_functions(
    finisher: Finisher, source: Source, scope: Scope, functions: Sequence[str], original: bytes | None
) -> dict[str, Finished | Failure | None]:
    """A function that the verifier refuses stays among its neighbours and keeps its code, as in plain llc."""
    if original is not None:
        original = source.with_symbols(original)
    try:
        emitted = Isolation(finisher.emission, source, scope).run(functions, original)
    except UnfinishableError as error:  # our own trouble, or the machine's
        signature = Signature(Outcome.LOST, source.driver.target.architecture, "", "lost", True, "finish")
        return dict.fromkeys(functions, Failure(signature, str(error)))
    results = {name: _as_stored(name, result, source) for name, result in emitted.items()}
    if finisher.refused:
        part = Scope.PART if scope == Scope.FIRST_PART else scope
        for name, verdict in Isolation(finisher.verification, source, part).run(functions, original).items():
            if isinstance(verdict, Failure):
                results[name] = _refused(results[name], verdict)
            elif name in finisher.refused:
                results[name] = _refused(results[name], replace(finisher.refused[name], flaky=True))
    return results


def finish_data(finisher: Finisher, content: bytes) -> Failure | None:
    """A module without functions may still hold tables and assembly."""
    with suppress(UnfinishableError):
        for failure in finisher.emission.attempt(content, True).failures.values():
            return None if _NO_MEANS.search(failure.message) else failure
    return None


def _refused(code: Finished | Failure | None, refusal: Failure) -> Finished | Failure:
    return replace(code, refusal=refusal) if isinstance(code, Finished) else refusal


def _as_stored(name: str, result: Finished | Failure, source: Source) -> Finished | Failure | None:
    if isinstance(result, Finished):  # a slice lacks the declarations that its own functions do not use
        return replace(result, needs=[each for each in result.needs if each not in source.symbols.names])
    has_no_symbol = _TEMPORARY.match(name) and result.message == source.driver.silence(NO_CODE).message
    return None if has_no_symbol or _NO_MEANS.search(result.message) else result
