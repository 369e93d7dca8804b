"""Plants one wrong operation, constant or condition in each of some functions, and counts those caught.

    python benchmarks/planted_faults.py --count 500 --target x86_64

The functions are PostgreSQL's, from random modules, and the place of the fault is random too: it may lie in a
block that no input reaches, or change nothing that a caller can see.
"""

import argparse
import random
import re
import tempfile
from collections import Counter
from contextlib import closing

from corpora import postgres_bitcode

from iselwatch_services.targets import parse_target
from iselwatch_workers.checks.execute.examination import examine
from iselwatch_workers.engines.driver import Driver, Limits
from iselwatch_workers.engines.engine import load_engine
from iselwatch_workers.ir.body import find_definition
from iselwatch_workers.ir.slices import Skip
from iselwatch_workers.jobs.source import Source
from iselwatch_workers.sandbox.process import Sandboxes

PER_MODULE = 6
OPERATIONS = {"add": "sub", "sub": "add", "mul": "add", "and": "or", "or": "and", "xor": "or", "shl": "lshr"}
OPERATIONS |= {"lshr": "shl", "ashr": "lshr", "sdiv": "udiv", "udiv": "urem", "srem": "sdiv", "urem": "udiv"}
OPERATIONS |= {"sext": "zext", "zext": "sext", "fadd": "fsub", "fsub": "fadd", "fmul": "fdiv", "fdiv": "fmul"}
CONDITIONS = {"eq": "ne", "ne": "eq", "slt": "sle", "sgt": "sge", "ult": "ule", "ugt": "uge", "sle": "slt"}
CONDITIONS |= {
    "sge": "sgt",
    "ule": "ult",
    "uge": "ugt",
    "oeq": "une",
    "une": "oeq",
    "olt": "ole",
    "ogt": "oge",
}
FAULTS = {
    "operation": (
        rf"(?<== )({'|'.join(OPERATIONS)})(?: n[su]w| exact| nneg| disjoint)*(?= [ifd<])",
        lambda found: OPERATIONS[found[1]],
    ),
    "condition": (rf"(?<== [if]cmp )({'|'.join(CONDITIONS)})\b", lambda found: CONDITIONS[found[1]]),
    "constant": (
        r"^( +(?:store i\d\d+|ret i\d\d+|%\S+ = (?:add|sub|mul|and|or|xor|icmp) [\w ]*i\d\d+ %\S+,"
        r"|(?:%\S+ = )?(?:tail )?call [^@\n]*@(?!llvm)\w+\(.*?i\d\d+(?: noundef)?) )(-?\d+)\b",
        lambda found: f"{found[1]}{int(found[2]) + 1}",
    ),
}


def plant(definition, chance):
    """The kind of fault and the new text, or None if it has no place for one."""
    places = {kind: list(re.finditer(pattern, definition, re.M)) for kind, (pattern, _) in FAULTS.items()}
    if not (kinds := [kind for kind, found in places.items() if found]):
        return None
    kind = chance.choice(kinds)
    found = chance.choice(places[kind])
    return kind, definition[: found.start()] + FAULTS[kind][1](found) + definition[found.end() :]


def try_module(content, driver, chance, most):
    """No chosen function calls another, so each is caught for its own fault alone."""
    right = Source(content, driver)
    module, kinds = right.module, {}
    text = module.whole(module.functions, Skip.STUB).decode("latin-1")
    for name in chance.sample(module.functions, len(module.functions)):
        is_apart = not {*module.reachable([name])} & {*kinds} and name not in module.reachable(list(kinds))
        definition = find_definition(text, name).text
        if is_apart and (planted := plant(definition, chance)):
            kinds[name], text = planted[0], text.replace(definition, planted[1])
        if len(kinds) == most:
            break
    # The reference reads head's module, so the fault goes into base's.
    found = (
        examine({"base": Source(text.encode("latin-1"), driver), "head": right}, list(kinds)) if kinds else {}
    )
    return [(name, kinds[name], each.execution) for name, each in found.items()]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--target", default="x86_64")
    parser.add_argument("--engine", default="llc-22")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    chance, planted, caught, missed = random.Random(arguments.seed), Counter(), Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder, closing(Sandboxes()) as sandboxes:
        driver = Driver(
            load_engine(arguments.engine), parse_target(arguments.target), Limits(30, 4096), sandboxes
        )
        modules = sorted(postgres_bitcode(folder).rglob("*.bc"))
        for path in chance.sample(modules, len(modules)):
            if not (most := min(PER_MODULE, arguments.count - planted.total())):
                break
            for name, kind, execution in try_module(path.read_bytes(), driver, chance, most):
                planted[kind] += 1
                if execution.wrong == ["base"]:
                    caught[kind] += 1
                else:
                    missed[execution.outcome.value] += 1
                    print(f"missed: {path.name} {name}, {kind}: {execution.reason or 'agrees'}", flush=True)
    for kind, count in planted.items():
        print(f"{kind}: {caught[kind]} of {count}")
    print(
        f"caught {caught.total()} of {planted.total()}, {caught.total() / planted.total():.0%}", dict(missed)
    )


if __name__ == "__main__":
    main()
