"""Loading an llc into the launcher once, so that each fork starts at the program's own `main`.

Mapping, relocating and initializing libLLVM is a sixth of llc's time on a typical module.
"""

import ctypes
import os
import sys
from collections.abc import Callable

from iselwatch_workers.sandbox import huge_pages


def load(
    program: str, flags_offset: str, flags: str, pages: str, *libraries: str
) -> Callable[[list[str]], int]:
    """Exits unless the program loads, and with exactly these LLVM libraries."""
    try:
        for library in libraries:  # the program's copy could not find them relative to its own place
            ctypes.CDLL(library, os.RTLD_GLOBAL)
        with open(program, "rb") as file, open(os.memfd_create("llc"), "wb") as copy:
            copy.write(file.read())
            # The loader refuses a file that is flagged as an executable.
            copy.seek(int(flags_offset))
            copy.write(int(flags).to_bytes(8, sys.byteorder))
            copy.flush()
            loaded = ctypes.CDLL(f"/proc/self/fd/{copy.fileno()}", os.RTLD_GLOBAL)
    except OSError:
        sys.exit(1)
    with open("/proc/self/maps", "rb") as maps:
        mappings = [line for line in maps if b"/libLLVM" in line]
    mapped = {line.split(maxsplit=5)[-1].rstrip(b"\n") for line in mappings}
    if mapped != {os.fsencode(os.path.realpath(library)) for library in libraries}:
        sys.exit(1)
    if pages == "huge":
        huge_pages.move(mappings)
    start, leave = loaded.main, loaded.exit  # the C library's exit, because it flushes LLVM's streams

    def main(argv: list[str]) -> int:
        return int(leave(start(len(argv), (ctypes.c_char_p * (len(argv) + 1))(*map(os.fsencode, argv)))))

    return main
