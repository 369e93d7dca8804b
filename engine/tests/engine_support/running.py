"""Runs iselwatch-llc in this process."""

import contextlib
import io
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from engine_support.toolchain import PLATFORMS
from iselwatch_engine.llc import main

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples"
FLAGS = {name: platform.llc.split() for name, platform in PLATFORMS.items()}
FLAGS |= {
    name: [f"-load-target={EXAMPLES / 'targets' / name}", f"-mtriple={name}"] for name in ("dsp", "wide")
}


class Outcome(NamedTuple):
    status: int
    mir: str
    errors: str

    @property
    def opcodes(self):
        assert self.status == 0, self.errors
        return re.findall(r"^    (?:.* = )?([A-Z]\w*)", self.mir.partition("\n...\n")[2], re.MULTILINE)


def llc(target, ir, *flags):
    """`target` is a name in FLAGS, or flags; `ir` is text or a path."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        source = ir
        if isinstance(ir, str):
            source = Path(folder) / "input.ll"
            source.write_text(ir)
        status = main(
            [*(FLAGS[target] if isinstance(target, str) else target), *flags, str(source), "-o", "-"]
        )
    return Outcome(status, output.getvalue(), errors.getvalue())


def assert_phases_keep_values(target, ir, *flags):
    """Every block is evaluated after every phase, selection included, and keeps every invariant."""
    outcome = llc(target, ir, "-verify-dag", "-evaluate-dag", *flags)
    assert outcome.status == 0, f"{outcome.errors}\n{ir if len(str(ir)) < 2000 else ''}"
    assert re.fullmatch(r"[1-9]\d* DAGs do what they did when they were built\n", outcome.errors), (
        outcome.errors
    )
    return outcome
