"""Taking one shard through selection and, if asked, to finished code."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from iselwatch_services.results.records import UNLISTED, Selected, ShardOutput
from iselwatch_workers.engines.diagnostics.classify import IGNORED_SETTING
from iselwatch_workers.engines.driver import Driver, RefusedError
from iselwatch_workers.engines.finishing import Finisher
from iselwatch_workers.ir.slices import Skip
from iselwatch_workers.jobs.finish import finish_data, finish_functions
from iselwatch_workers.jobs.isolation import Isolation, Scope
from iselwatch_workers.jobs.source import Source


def select_shard(
    driver: Driver, source: Source, names: Mapping[int, str], *, is_whole_module: bool, finish: bool = False
) -> ShardOutput:
    """`names` holds the shard's functions by ordinal."""
    finisher = Finisher(driver)
    scope = Scope.WHOLE if is_whole_module else Scope.FIRST_PART if 0 in names else Scope.PART
    selection = Isolation(finisher.selection if finish else driver.selection, source, scope)
    try:
        if refusal := source.not_ir if is_whole_module else source.refusal:
            raise RefusedError(refusal)
        symbols = {ordinal: source.symbol(ordinal, name) for ordinal, name in names.items()}
        functions = list(dict.fromkeys(symbols.values()))
        original = source.whole(names.values()) if is_whole_module else None
        results = selection.run(functions, original)
        selected = {name: result for name in functions if isinstance(result := results[name], Selected)}
        if len(selected) < len(functions):
            original, scope = None, Scope.WHOLE if is_whole_module else Scope.PART
        late = (
            finish_functions(finisher, source, scope, list(selected), original) if finish and selected else {}
        )
    except RefusedError as error:
        return ShardOutput(dict.fromkeys(names or [UNLISTED], error.failure))
    if finish and original is not None and not names and (failure := finish_data(finisher, original)):
        return ShardOutput({UNLISTED: failure})
    for name, result in selected.items():
        suspect = result.suspect and replace(
            result.suspect, case=source.module.slice([name], Skip.DECLARATION)
        )
        results[name] = replace(result, suspect=suspect, finish=late.get(name))
    return ShardOutput(
        {ordinal: results[symbol] for ordinal, symbol in symbols.items()},
        sorted(set(_warnings(selection.heard, driver))),
    )


def _warnings(stderr: set[str], driver: Driver) -> Iterator[str]:
    target = driver.target
    for line in stderr:
        found = IGNORED_SETTING.match(line)
        if found and found["name"] not in (*target.features.split(","), target.cpu, target.abi):
            name = repr(found["name"][:80])
            yield (
                f"function attributes name the unknown CPU {name}; the engine then assumes no features, "
                "which can mean soft float (a CPU in the target overrides it)"
                if found["what"] == "processor"
                else f"function attributes name the unknown {found['what']} {name}, which is ignored"
            )
        elif line.startswith("Hard-float ") and "(ignoring target-abi)" in line and not target.expects:
            yield "function attributes turn off floating point that the target's ABI needs (soft float)"
