"""Trying an engine and a target on tiny functions, before a run depends on them."""

import re

from iselwatch_services.errors import InputError
from iselwatch_services.runs.jobs import Probe
from iselwatch_workers.engines.diagnostics.classify import IGNORED_SETTING
from iselwatch_workers.engines.driver import Driver
from iselwatch_workers.engines.inspection import PROBE

_FLOAT = b"define double @probe(double %a) {\n  %square = fmul double %a, %a\n  ret double %square\n}\n"
_NO_TARGET = re.compile(r"unable to get target|No available targets")
_REFUSED_FLAG = re.compile(
    r"Unknown command line argument '.*?'|for the -\S+ option: .*|unrecognized arguments: .*"
)


def probe(driver: Driver) -> Probe:
    try:
        attempt = driver.select(PROBE, watched=True)
    except InputError as error:
        return Probe(error=str(error))
    ignored = {(found["what"], found["name"]) for found in IGNORED_SETTING.finditer(attempt.stderr)}
    if driver.target.expects:
        return _of_run_line(attempt.stderr, ignored)
    # Before the failure: an unknown x86 CPU also aborts, with a message that does not name it.
    for what, name in sorted(ignored):
        if what != "feature":
            return Probe(error=f"unknown {'CPU' if what == 'processor' else what} {name!r}")
    if abi := re.search(r"^(.*) \(ignoring target-abi\)", attempt.stderr, re.MULTILINE):
        return Probe(error=abi[1])
    if "probe" not in attempt.selected:
        failure = next(iter(attempt.failures.values()), None)
        reason = failure.message if failure else "it printed no MIR"
        if _NO_TARGET.search(reason):
            return Probe(
                error="it has no such target; a target is a preset (see `iselwatch targets`) or a triple"
            )
        return Probe(error=f"a trivial function fails: {reason}")
    floating = driver.select(_FLOAT, watched=False).selected.get("probe")
    return Probe(
        unknown_features=sorted(name for _, name in ignored),
        soft_float=bool(floating and floating.listing.libcalls),
    )


def _of_run_line(stderr: str, ignored: set[tuple[str, str]]) -> Probe:
    """Whatever the engine takes goes ahead, as it would by hand."""
    if _NO_TARGET.search(stderr):
        return Probe(error="it has no such target")
    if refused := _REFUSED_FLAG.search(stderr):
        return Probe(error=refused[0])
    words = {"processor": "CPU"}
    return Probe(
        ignored=[
            f"the line's {words.get(what, what)} {name} is unknown to the engine, and ignored"
            for what, name in sorted(ignored)
        ]
    )
