"""What an engineer would script without iselwatch. These loops store nothing and isolate no failure."""

import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

from support import measured

from iselwatch_services.targets import parse_target
from iselwatch_workers.ir.bitcode import Bitcode
from iselwatch_workers.ir.retarget import retarget_bitcode

EXTRACTED_FUNCTIONS = 400
TO_SELECTION, TO_OBJECTS = "-stop-after=finalize-isel", "-filetype=obj"


def bare_loop(corpus, scratch, llc, targets, jobs, last=TO_SELECTION):
    """One llc per module and target."""
    files = _retargeted(corpus, scratch, targets)
    return _run([[_select(llc, target, file, last)] for file, target in files], jobs)


def extract_loop(corpus, scratch, llc, targets, jobs):
    """Seconds per function and target with llvm-extract and then llc, from a random sample."""
    places = [
        (file, target, name.decode())
        for file, target in _retargeted(corpus, scratch, targets)
        for name in Bitcode(file.read_bytes()).function_names()
    ]
    pipelines = []
    for index, (file, target, name) in enumerate(random.Random(1).sample(places, EXTRACTED_FUNCTIONS)):
        alone = scratch / f"function-{index}.bc"
        extract = [llc.replace("llc", "llvm-extract"), f"-func={name}", file, "-o", alone]
        pipelines.append([extract, _select(llc, target, alone)])
    return _run(pipelines, jobs).wall / len(pipelines)


def _retargeted(corpus, scratch, targets):
    """The loops get this for free: with x86's attributes, llc aborts on riscv64 and mips64el."""
    for index, module in enumerate(sorted(corpus.rglob("*.bc"))):
        for target in map(parse_target, targets):
            file = scratch / f"{index}-{target.architecture}.bc"
            file.write_bytes(retarget_bitcode(module.read_bytes(), target))
            yield file, target


def _select(llc, target, file, last=TO_SELECTION):
    return [llc, "-O2", *target.flags, last, file, "-o", "-"]


def _run(pipelines, jobs):
    def call(commands):
        for command in commands:
            subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    with measured(with_cpu=True) as measurement, ThreadPoolExecutor(jobs) as threads:
        list(threads.map(call, pipelines))
    return measurement
