"""A module, read once, whose functions can be run on many inputs."""

from __future__ import annotations

from collections.abc import Sequence

from iselwatch_engine.ir.types import Type
from iselwatch_workers.checks.execute.reference.interface import Concrete, Outcome, World


class Program:
    """`text` is as LLVM 22 prints it, with its data layout. `flags` are llc's: some loosen floating point."""

    def __init__(self, text: str, triple: str = "", flags: Sequence[str] = ()) -> None:
        self.text, self.triple, self.flags = text, triple, flags

    def run(
        self,
        function: str,
        arguments: Sequence[Concrete],
        world: World | None = None,
        variadic: Sequence[tuple[Type, Concrete]] = (),
    ) -> Outcome:
        """Run a function, named without @ or quotes. A `byval` argument is the address of what is copied."""
        raise NotImplementedError
