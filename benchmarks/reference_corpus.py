"""Run the reference on a sample of real bitcode: how do its runs end, and how fast is it?

Speed is a ratio to a Python loop that only calls an empty function once for each instruction.
"""

import argparse
import random
import subprocess
import time
from collections import Counter
from pathlib import Path

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.layout import DataLayout
from iselwatch_engine.ir.module import GlobalVariable
from iselwatch_workers.checks.execute.reference import Ending, Program, Region, Stop, World

ARENA, ARENA_SIZE, GLOBALS = 0x100000, 0x4000, 0x200000
MOST_CALLS = 50


def word(rng):
    """Mostly a pointer into the arena, so that chains of pointers lead somewhere."""
    return ARENA + 16 * rng.randrange(ARENA_SIZE // 32) if rng.random() < 0.7 else rng.choice([0, 0, 1, 2, 7])


def words(rng, size):
    return b"".join(word(rng).to_bytes(8, "little") for _ in range(-(-size // 8)))


def value(rng, layout, type_):
    if isinstance(type_, ty.IntType) and type_.bits < 64:
        return rng.choice([0, 1, 2, 5, -1])
    return words(rng, layout.store_size(type_))


def surroundings(rng, module, layout):
    """The declared globals get addresses and bytes; the defined ones keep their initializers."""
    regions, addresses = [Region(ARENA, words(rng, ARENA_SIZE))], {}
    for index, symbol in enumerate(module.globals.values()):
        addresses[symbol.name] = GLOBALS + (index << 20)
        if isinstance(symbol, GlobalVariable) and symbol.is_declaration:
            size = min(layout.alloc_size(symbol.value_type) or 256, 1 << 16)
            regions.append(Region(addresses[symbol.name], words(rng, size)))
    return regions, addresses


def stand_in(rng, layout):
    calls = iter(range(MOST_CALLS))

    def answer(call, memory):
        if next(calls, None) is None or call.callee == "errfinish":
            raise Stop("enough")
        return None if call.result_type is ty.VOID else value(rng, layout, call.result_type)

    return answer


def baseline(count):
    def step(registers):
        pass

    started = time.process_time()
    for _ in range(count):
        step(None)
    return time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("/usr/lib/postgresql/15/lib/bitcode"))
    parser.add_argument("--modules", type=int, default=60)
    parser.add_argument("--inputs", type=int, default=8)
    options, rng = parser.parse_args(), random.Random(1)
    files = sorted(each for each in options.folder.rglob("*.bc") if ".index" not in each.name)
    endings, reasons, functions, returning, steps, running = Counter(), Counter(), 0, 0, 0, 0.0
    for file in rng.sample(files, min(options.modules, len(files))):
        program = Program(subprocess.check_output(["llvm-dis-22", file, "-o", "-"], text=True))
        layout = DataLayout(program.module.data_layout)
        regions, addresses = surroundings(rng, program.module, layout)
        for function in (each for each in program.module.functions if not each.is_declaration):
            parameters = function.function_type.parameters
            inputs = [[value(rng, layout, each) for each in parameters] for _ in range(options.inputs)]
            for _ in ("to prepare it", "to time it"):
                answers = random.Random(functions)
                worlds = [
                    World(regions, addresses, answer=stand_in(answers, layout), steps=20_000) for _ in inputs
                ]
                started = time.process_time()
                outcomes = [program.run(function.name, *each) for each in zip(inputs, worlds, strict=True)]
            running += time.process_time() - started
            steps += sum(each.steps for each in outcomes)
            endings.update(each.ending for each in outcomes)
            reasons.update((each.ending, each.reason) for each in outcomes if each.reason)
            functions += 1
            returning += any(each.ending is Ending.RETURNED for each in outcomes)
    print(f"{functions} functions, of which {returning} returned at least once; {endings.total()} runs")
    for ending, count in endings.most_common():
        print(f"{count / endings.total():7.2%} {ending}")
        for (_, reason), times in [each for each in reasons.most_common() if each[0][0] is ending][:8]:
            print(f"{times:14} {reason}")
    print(f"{steps} instructions, each as long as {running / baseline(steps):.0f} empty calls")


if __name__ == "__main__":
    main()
