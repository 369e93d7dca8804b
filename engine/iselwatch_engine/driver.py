"""One run of `iselwatch-llc`: read a module, select each function, and report in LLVM's words."""

from __future__ import annotations

import gc
import json
import platform
import re
import sys
import time
import traceback
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from iselwatch_engine import explanation, registry
from iselwatch_engine.builder.function import ModuleContext
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.printer import dump
from iselwatch_engine.errors import PROGRAM, EngineError, TargetError
from iselwatch_engine.evaluation.checker import Checker
from iselwatch_engine.ir import reader
from iselwatch_engine.ir.module import Function, Module
from iselwatch_engine.ir.parser import parse_module
from iselwatch_engine.ir.stubs import stub_document
from iselwatch_engine.ir.syntax import DEEPEST_NESTING
from iselwatch_engine.mir.function import MachineBlock
from iselwatch_engine.mir.printer import block_lines, function_text, module_text
from iselwatch_engine.pipeline import PHASE_NAMES, Phase, Selection, select_function
from iselwatch_engine.target import Options, Target


class UsageError(Exception):
    pass


def warm_up() -> None:
    """Python specializes code as it runs, and tables fill on demand. A child would pay for both again."""
    _slow_the_collector()
    reader.warm()
    text = Path(__file__).with_name("warm_up.ll").read_text()
    for target_class in registry.built_in_targets():
        with suppress(TargetError):  # it is reported when that target is asked for
            newest = Options(target_class.architectures[0], cpu=[*target_class.processors][-1])
            context = ModuleContext(target_class(newest), {})
            for function in parse_module(text).functions:
                if function.lines:
                    _report(function, selection := select_function(context, function))
                    function_text(selection.function)
    gc.freeze()


def _slow_the_collector() -> None:
    """The engine makes millions of objects and few cycles; the usual pace costs a third more."""
    gc.set_threshold(200_000, 10, 100)


def run_llc(arguments: Namespace) -> int:
    recursion_limit = sys.getrecursionlimit()
    try:
        if arguments.version:
            print(_version(arguments.load_target))
            return 0
        _slow_the_collector()
        sys.setrecursionlimit(max(recursion_limit, 16 * DEEPEST_NESTING))
        sys.set_int_max_str_digits(0)  # an integer type may have any width
        return _Run(arguments).run()
    except reader.InputError as error:
        print(*filter(None, [error.details, f"{PROGRAM}: error: {error}"]), sep="\n", file=sys.stderr)
    except (TargetError, UsageError) as error:
        print(f"{PROGRAM}: error: {error}", file=sys.stderr)
    except OSError as error:
        print(f"{PROGRAM}: error: {error.filename or 'output'}: {error.strerror}", file=sys.stderr)
    except Exception as error:
        print(f"LLVM ERROR: {_message(error)}", file=sys.stderr)
    finally:
        sys.setrecursionlimit(recursion_limit)
    return 1


def _version(folders: list[Path]) -> str:
    from importlib.metadata import version  # slow to import, and seldom needed

    lines = [f"{PROGRAM} {version('iselwatch')}", f"LLVM version {reader.llvm_version()}"]
    return "\n".join([*lines, f"Digest: {registry.digest(folders)}"])


def _message(error: Exception) -> str:
    if isinstance(error, EngineError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"Internal error in {place.name} ({Path(place.filename).name}:{place.lineno}): {error!r}"


class _Run:
    def __init__(self, arguments: Namespace) -> None:
        self.arguments = arguments
        self.dumps = {name for names in arguments.dump_after for name in names.split(",")}
        if unknown := self.dumps - {"all", *PHASE_NAMES}:
            raise UsageError(f"there is no phase '{min(unknown)}'; the phases are {', '.join(PHASE_NAMES)}")
        self.targets: dict[Options, Target] = {}
        self.contexts: dict[Target, ModuleContext] = {}
        self.checker = Checker() if arguments.evaluate_dag else None
        self.warned: set[str] = set()

    def run(self) -> int:
        arguments = self.arguments
        data = sys.stdin.buffer.read() if arguments.file == "-" else Path(arguments.file).read_bytes()
        filename = "<stdin>" if arguments.file == "-" else arguments.file
        triple = arguments.mtriple or _own_triple(data, filename)
        self.target_class = registry.find_target(triple, arguments.load_target)
        features = tuple(each for text in arguments.mattr for each in text.split(",") if each)
        is_pic = arguments.relocation_model == "pic"
        self.options = Options(
            triple, arguments.mcpu, features, arguments.target_abi, is_pic, arguments.stackmap_encoding
        )
        target = self._target(self.options)
        if arguments.list_patterns:
            print(explanation.pattern_list(target))
            return 0
        module = reader.read_module(data, filename, self.target_class.data_layout)
        if module.triple.partition("-")[0] in self.target_class.architectures and not self.options.abi:
            self.options = replace(self.options, abi=str(module.flags.get("target-abi", "")))
        texts, reports, stackmaps = [], [], []
        declarations: dict[str, str] = {}
        for function in module.functions:
            if function.is_declaration or function.linkage == "available_externally":
                continue
            try:
                selection = self._select(module, function)
            except Exception as error:
                details = error.explanation if isinstance(error, EngineError) else ""
                lines = [f"LLVM ERROR: {_message(error)}", f"In function: {function.name}", details]
                print("\n".join(lines).rstrip("\n"), file=sys.stderr)
                return 1
            texts.append(function_text(selection.function))
            declarations |= selection.function.declarations
            stackmaps += [{"function": function.name, **record} for record in selection.function.stackmaps]
            if arguments.selection_report:
                reports.append(_report(function, selection))
            selection.release()
        if arguments.selection_report:
            _write_file(arguments.selection_report, "".join(reports))
        if arguments.stackmap_layout:
            _write_file(arguments.stackmap_layout, json.dumps(stackmaps, indent=2) + "\n")
        if self.checker:
            print(self.checker.summary(), file=sys.stderr)
        module.lines += [line for name, line in declarations.items() if name not in module.globals]
        self._write(module, texts)
        return 0

    def _write(self, module: Module, functions: list[str]) -> None:
        arguments = self.arguments
        text = module_text(
            stub_document(module, self.options.triple, self.target_class.data_layout), functions
        )
        output = arguments.output or (
            "-" if arguments.file == "-" else Path(arguments.file).with_suffix(".mir")
        )
        if output == "-":
            sys.stdout.write(text)
            sys.stdout.flush()
        else:
            _write_file(Path(output), text)

    def _target(self, options: Options) -> Target:
        if options not in self.targets:
            for warning in _unknown(self.target_class, options):
                if warning not in self.warned:
                    self.warned.add(warning)
                    print(warning, file=sys.stderr)
            self.targets[options] = self.target_class(options)
        return self.targets[options]

    def _options_of(self, function: Function) -> Options:
        """As in llc, the function's CPU goes before the command line's, and the features add up."""
        # Clang lists every feature that is off, and one that we do not know is off already.
        known = _known_features(self.target_class)
        listed = str(function.attributes.get('"target-features"', "")).split(",")
        own = tuple(each for each in listed if each.startswith("+") or each[1:] in known)
        cpu = str(function.attributes.get('"target-cpu"', self.options.cpu))
        return replace(self.options, cpu=cpu, features=own + self.options.features)

    def _select(self, module: Module, function: Function) -> Selection:
        try:
            target = self._target(self._options_of(function))
        except Exception:
            self._trace("Executing Pass", function)  # or the function before would seem to have failed
            raise
        if target not in self.contexts:
            self.contexts[target] = ModuleContext(target, module.flags)
        context = self.contexts[target]
        dumps = self.dumps if self.arguments.dump_function in (None, function.name) else set()

        def observe(phase: Phase, block: MachineBlock, dag: DAG) -> None:
            if phase.name in dumps or "all" in dumps:
                where = f"{block} '{function.name}:{str(block.origin)[1:]}'"
                print(f"{phase.title}: {where}\n{dump(dag.root)}\n", file=sys.stderr)
            if self.checker:
                self.checker(phase, block, dag)

        observer = observe if dumps or self.checker else None
        if self.arguments.explain:
            explanation.write(self.arguments.explain, context, module, function)
        self._trace("Executing Pass", function)
        selection = select_function(context, function, self.arguments.verify_dag, observer)
        self._trace("Made Modification", function)
        if dumps & {"schedule", "emit", "all"}:
            lines = [line for block in selection.function.blocks for line in block_lines(block)]
            print(f"Machine code for function {function.name}:", *lines, "", sep="\n", file=sys.stderr)
        return selection

    def _trace(self, event: str, function: Function) -> None:
        if self.arguments.debug_pass:
            seconds, nanoseconds = divmod(time.time_ns(), 10**9)
            when = f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(seconds))}.{nanoseconds:09}"
            what = f"{event} 'SelectionDAG Instruction Selection' on Function '{function.name}'..."
            print(f"[{when}] 0x0 {what}", file=sys.stderr, flush=True)


def _write_file(path: Path, text: str) -> None:
    """A full disk leaves no file that looks whole."""
    file = path.open("w", encoding="utf-8", errors="surrogateescape")
    try:
        with file:
            file.write(text)
    except OSError as error:
        if path.is_file():
            path.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None


def _own_triple(data: bytes, filename: str) -> str:
    found = re.search(r'^target triple = "(.+)"', reader.normalize(data, filename, ""), re.MULTILINE)
    return found[1] if found else f"{platform.machine()}-unknown-linux-gnu"


def _known_features(target: type[Target]) -> frozenset[str]:
    return target.known_features.union(*target.processors.values())


def _unknown(target: type[Target], options: Options) -> Iterator[str]:
    if options.cpu not in target.processors:
        yield f"'{options.cpu}' is not a recognized processor for this target (ignoring processor)"
    known = _known_features(target)
    for feature in options.features:
        if feature.lstrip("+-") not in known:
            yield f"'{feature}' is not a recognized feature for this target (ignoring feature)"


def _report(function: Function, selection: Selection) -> str:
    phases = [
        {"name": name, "us": nanoseconds // 1000, "nodes": nodes}
        for name, nanoseconds, nodes in zip(PHASE_NAMES, selection.nanoseconds, selection.nodes, strict=True)
    ]
    return (
        json.dumps({"function": function.name, "phases": phases, "patterns": selection.function.patterns})
        + "\n"
    )
