"""Running an engine so that it shows its DAGs."""

import json
from typing import Any

from iselwatch_services.errors import InputError
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import Failure, Selected
from iselwatch_services.text import decode
from iselwatch_services.triage.explain.traces import Trace
from iselwatch_workers.engines.driver import Driver
from iselwatch_workers.ir.naming import restore_names
from iselwatch_workers.jobs.explain import debug_log
from iselwatch_workers.jobs.subject import Subject, observe
from iselwatch_workers.sandbox.process import Exit


def trace_function(driver: Driver, subject: Subject) -> Trace:
    """A function that fails is traced as far as it gets."""
    for module in subject.forms:
        result = observe(driver, module, subject.symbol)
        if not (isinstance(result, Failure) and result.signature.outcome == Outcome.PARSE_ERROR):
            break
    read = _from_builtin if driver.engine.adapter.explains_itself else _from_llvm
    trace = Trace(
        **read(driver, module, subject.symbol),
        outcome=result.signature.outcome if isinstance(result, Failure) else Outcome.OK,
        message=result.message if isinstance(result, Failure) else None,
        mir=result.listing.mir if isinstance(result, Selected) else None,
    )
    if not trace.blocks:
        reason = trace.message or "GlobalISel and FastISel use none"
        raise InputError(f"engine {driver.engine.identity.name!r} built no DAG for the function: {reason}")
    return Trace.model_validate(_with_own_names(trace.model_dump()))


def _with_own_names(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_own_names(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_own_names, value))
    return restore_names(value) if isinstance(value, str) else value


def _from_builtin(driver: Driver, module: str, symbol: str) -> dict[str, Any]:
    file = driver.sandboxes.folder / "explanation.jsonl"
    written = _run(driver, module, [f"-explain={file}"], file.name).files[file.name]
    # A line that does not end is one that the time limit cut off.
    records = [json.loads(line) for line in written.split(b"\n")[:-1]]
    found = next((record for record in records if record["function"] == symbol), None)
    return {name: found[name] if found else [] for name in ("ir", "blocks")}


def _from_llvm(driver: Driver, module: str, symbol: str) -> dict[str, Any]:
    log = decode(_run(driver, module, debug_log.FLAGS).stderr)
    if "Unknown command line argument '-debug-only" in log:
        raise InputError(
            f"engine {driver.engine.identity.name!r} was built without assertions, so it prints no DAGs; "
            "use `bundled`, `builtin`, or an llc that has -debug-only"
        )
    ir, blocks = debug_log.read_log(log, symbol)
    return {"ir": ir, "blocks": blocks}


def _run(driver: Driver, module: str, flags: list[str], *outputs: str) -> Exit:
    content = module.encode("latin-1")
    return driver.run(
        ["-stop-after=finalize-isel", *flags], content, driver.limits.to_read(content), outputs=outputs
    )
