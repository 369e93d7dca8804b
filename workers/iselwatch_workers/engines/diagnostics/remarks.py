"""A function's frame and spills, from LLVM's optimisation remarks."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from iselwatch_services.text import decode
from iselwatch_workers.engines.diagnostics.passes import PassOutput
from iselwatch_workers.ir.mir import yaml_scalar

_PASSES = "regalloc|prolog-?epilog"
PRINTING_FLAGS = [f"-pass-remarks-missed={_PASSES}", f"-pass-remarks-analysis={_PASSES}"]
_RECORD = re.compile(r"^Function: ++(.*+)\n(?:Hotness.*+\n)?Args:\n((?:  .*+\n)*)", re.MULTILINE)
_ARGUMENT = re.compile(r"^  - \w+: ++'?(.*?)'?$", re.MULTILINE)


class Frame(NamedTuple):
    bytes: int | None = None
    spills: int | None = None


def file_flags(path: object) -> list[str]:
    return [f"-pass-remarks-output={path}", f"-pass-remarks-filter={_PASSES}"]


def read_file(remarks: bytes) -> dict[str, Frame]:
    records = _RECORD.findall(decode(remarks))
    return _frames((yaml_scalar(name), "".join(_ARGUMENT.findall(arguments))) for name, arguments in records)


def read_printed(outputs: Iterable[PassOutput]) -> dict[str, Frame]:
    return _frames(
        (each.function, line) for each in outputs if each.function for line in each.text.split("\n")
    )


def _frames(remarks: Iterable[tuple[str, str]]) -> dict[str, Frame]:
    """The allocator says nothing of a function in which it spilt nothing, and speaks of each loop as well."""
    sizes: dict[str, int] = {}
    spills: defaultdict[str, int] = defaultdict(int)
    for function, text in remarks:
        if size := re.search(r"(?<!\d)(\d{1,18}) stack bytes", text):
            sizes[function] = int(size[1])
        elif text.endswith("generated in function"):
            spills[function] += sum(map(int, re.findall(r"(?<!\d)(\d{1,18}) (?:folded )?spills", text)))
    return {function: Frame(size, spills[function]) for function, size in sizes.items()}
