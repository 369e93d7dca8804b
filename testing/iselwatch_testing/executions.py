"""Running a module's functions in this process, with no store around it."""

from dataclasses import replace

from iselwatch_testing.programs import need
from iselwatch_testing.shards import driving, engine
from iselwatch_workers.checks.execute.examination import examine
from iselwatch_workers.jobs.source import Source


def execute(module, base, head, target="x86_64", shared=None):
    """Findings by function. `base` may be None."""
    for program in ("qemu-aarch64", "ld.lld-19", "llc-22"):
        need(program)
    with driving(head, target, shared=shared) as driver:
        drivers = {"head": driver}
        if base:
            drivers = {
                "base": replace(driver, engine=engine(base) if isinstance(base, str) else base),
                **drivers,
            }
        sources = {side: Source(module.encode(), each) for side, each in drivers.items()}
        return examine(sources, sources["head"].module.functions)


def outcomes(findings):
    return {name: finding.execution.outcome for name, finding in findings.items()}
