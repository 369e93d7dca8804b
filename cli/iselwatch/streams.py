"""Standard output and error that may be closed. Who stops reading must not change the exit status."""

import io
import os
import sys
from typing import Any


class _Sink(io.FileIO):
    has_reader = True

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            self.has_reader = False
            return len(data)


def tolerate_closing() -> None:
    # Left closed, these numbers would go to the next files to be opened, such as the store.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    for name, number in (("stdout", 1), ("stderr", 2)):
        old = getattr(sys, name)
        sink = _Sink(old.fileno() if old else number, "w", closefd=False)
        by_line = name == "stderr" or sink.isatty()
        encoding = old and old.encoding
        setattr(
            sys, name, io.TextIOWrapper(io.BufferedWriter(sink), encoding, "backslashreplace", None, by_line)
        )


def has_reader() -> bool:
    return bool(getattr(getattr(sys.stdout.buffer, "raw", None), "has_reader", True))
