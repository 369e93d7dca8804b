"""From a module and its engines to a finding for each function."""

import hashlib
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from iselwatch_engine.errors import EngineError
from iselwatch_services.checks.execute.findings import Execution, ExecutionOutcome, Side
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import Failure, Finished, Signature
from iselwatch_workers.checks.execute import signatures
from iselwatch_workers.checks.execute.builds import Builds
from iselwatch_workers.checks.execute.drivers import relay_ir
from iselwatch_workers.checks.execute.judging import Evidence, Judge, Judgement
from iselwatch_workers.checks.execute.machines import machine_for
from iselwatch_workers.checks.execute.tools import BuildError, Tools, UnavailableToolError
from iselwatch_workers.checks.execute.witnesses import script_for, witness_of
from iselwatch_workers.engines.driver import RefusedError
from iselwatch_workers.engines.finishing import Finisher
from iselwatch_workers.jobs.finish import finish_functions
from iselwatch_workers.jobs.isolation import Scope
from iselwatch_workers.jobs.source import Source

UNCONFINED = "code is not executed without the sandbox"
# IR that we misread must cost one function, and not the comparison's verdict.
_OUR_FAULTS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)

log = logging.getLogger(__name__)


@dataclass
class Finding:
    execution: Execution
    failures: dict[str, Failure] = field(default_factory=dict)
    is_machines_fault: bool = False


def examine(
    sources: Mapping[Side, Source], names: Sequence[str], *, is_brief: bool = False
) -> dict[str, Finding]:
    """Without a base, head is set against the reference alone; with `is_brief`, on few inputs."""
    driver = sources["head"].driver
    machine = machine_for(driver.target)
    if machine is None:
        return {name: _not_executed(f"no emulator for {driver.target.triple}") for name in names}
    try:
        if not driver.sandboxes.is_confined:
            raise UnavailableToolError(UNCONFINED)
        return _Examination(sources, Tools(machine, driver.sandboxes), is_brief).of(names)
    except UnavailableToolError as error:
        return {name: Finding(_not_executed(str(error)).execution, is_machines_fault=True) for name in names}


class _Examination:
    def __init__(self, sources: Mapping[Side, Source], tools: Tools, is_brief: bool) -> None:
        self._sources, self._tools, self._is_brief = sources, tools, is_brief
        self._driver = sources["head"].driver

    def of(self, names: Sequence[str]) -> dict[str, Finding]:
        found = dict(self._judged(names))
        judged = {name: each for name, each in found.items() if isinstance(each, tuple)}
        wrong = {name for name, (_, each) in judged.items() if each.wrong}
        return {
            name: _not_executed(each) if isinstance(each, str) else self._finding(name, *each, wrong - {name})
            for name, each in found.items()
        }

    def _judged(
        self, names: Sequence[str], left_out: Collection[str] | None = None
    ) -> Iterator[tuple[str, tuple[Builds, Judgement] | str]]:
        """What cannot be run together is halved, until the function that is to blame is alone."""
        try:
            builds = Builds(self._sources, names, self._tools, left_out)
            judgements = list(Judge(builds, is_brief=self._is_brief).judge(list(builds.trials.prototypes)))
        except RefusedError as error:
            yield from dict.fromkeys(names, error.failure.message).items()
        except (BuildError, EngineError, *_OUR_FAULTS) as error:
            reason = (
                str(error) if isinstance(error, BuildError | EngineError) else f"iselwatch failed: {error!r}"
            )
            if isinstance(error, _OUR_FAULTS) and len(names) == 1:
                log.warning("a function could not be executed: %s", names[0], exc_info=True)
            if left_out is None and reason.startswith(("base's", "head's")):
                yield from self._judged(names, self._failing_callees(names))
            elif len(names) == 1 or reason.startswith("the runtime"):
                yield from dict.fromkeys(names, reason).items()
            else:
                yield from self._judged(names[: len(names) // 2], left_out or ())
                yield from self._judged(names[len(names) // 2 :], left_out or ())
        else:
            yield from builds.trials.refused.items()
            yield from ((each.trial.function.name, (builds, each)) for each in judgements)

    def _failing_callees(self, names: Sequence[str]) -> set[str]:
        callees = [each for each in self._sources["head"].module.reachable(names) if each not in names]
        return {
            name
            for source in (self._sources.values() if callees else ())
            for name, code in finish_functions(
                Finisher(source.driver), source, Scope.PART, callees, None
            ).items()
            if not isinstance(code, Finished)
        }

    def _finding(self, name: str, builds: Builds, found: Judgement, other_wrong: set[str]) -> Finding:
        outcome, reason = found.outcome
        body = builds.survey.body(found.trial.function)
        execution = Execution(
            outcome=outcome,
            reason=reason,
            inputs=found.ended,
            blocks=len(body.blocks) * found.is_followed,
            blocks_run=len(found.blocks) * found.is_followed,
        )
        if not found.wrong and not found.abi_change:
            execution.witness = witness_of(found.doubt[1]) if found.doubt else None
            return Finding(execution)
        # Alone, it makes a smaller witness, and shows whether the fault is its own.
        if len(builds.survey.functions) > 1:
            [(_, alone)] = self._judged([name], set(self._sources["head"].module.functions) - {name})
            callees = sorted(other_wrong.intersection(each.name for each in found.trial.reach))
            if isinstance(alone, tuple) and (alone[1].outcome, [*alone[1].wrong]) == (
                found.outcome,
                [*found.wrong],
            ):
                builds, found = alone
            elif callees:
                return self._doubted(execution, found, "a function that it calls is miscompiled")
        if "base" not in self._sources and not self._relays(found):
            return self._doubted(execution, found, "its arguments or its result may be lost in the driver")
        return self._failed(execution, builds, found)

    def _doubted(self, execution: Execution, found: Judgement, reason: str) -> Finding:
        execution.outcome, execution.reason = ExecutionOutcome.INCONCLUSIVE, reason
        execution.witness = witness_of(_evidence(found))
        return Finding(execution)

    def _relays(self, found: Judgement) -> bool:
        """Whether a function of each prototype that only hands its arguments on is right."""
        trial = found.trial
        prototypes = [trial.prototype, *(each.stand_in.prototype for each in trial.conducts.values())]
        odd = prototypes[:1] + [each for each in prototypes[1:] if not each.is_plain]
        ir, names = relay_ir(
            odd, is_typed=self._driver.engine.llvm_major < 15 and not self._driver.engine.pointer_mode
        )
        control = _Examination({"head": Source(ir.encode(), self._driver)}, self._tools, False)._judged(names)
        return all(
            isinstance(each, tuple) and each[1].outcome[0] == ExecutionOutcome.AGREES for _, each in control
        )

    def _failed(self, execution: Execution, builds: Builds, found: Judgement) -> Finding:
        trial, evidence = found.trial, _evidence(found)
        execution.witness = witness = witness_of(evidence)
        script = script_for(trial, evidence, witness)
        witness.command = f"iselwatch case {hashlib.sha256(script).hexdigest()[:20]} | sh"
        failures = {}
        for side, each in (found.wrong or {"head": evidence}).items():
            seen = each.sides[side]
            if found.wrong:
                summary, is_vague = signatures.miscompiled(
                    builds.survey.body(trial.function), seen.expectation.blocks
                )
            else:
                summary, is_vague = signatures.passed_otherwise(trial)
            architecture = self._driver.target.architecture
            signature = Signature(
                Outcome(execution.outcome), architecture, "", summary, is_vague, "execution"
            )
            lines = witness_of(each).lines
            failures[side] = Failure(signature, "\n".join(lines), "", script, command=witness.command)
        decisive = failures.get("head") or failures["base"]
        execution.wrong = [side for side in builds.sides if side in failures]
        execution.signature, execution.reason = decisive.signature.key, decisive.signature.summary
        return Finding(execution, {str(side): failure for side, failure in failures.items()})


def _evidence(found: Judgement) -> Evidence:
    evidence = found.wrong.get("head") or found.wrong.get("base") or found.abi_change
    assert evidence
    return evidence


def _not_executed(reason: str) -> Finding:
    return Finding(Execution(outcome=ExecutionOutcome.NOT_EXECUTED, reason=reason))
