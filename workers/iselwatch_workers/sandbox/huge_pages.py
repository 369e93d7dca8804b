"""Moving a loaded library's code and constants onto huge pages.

A fork inherits no page tables for a mapped file, so each would fault libLLVM in again, page by page.
It does inherit those of private memory, and on huge pages they are a few dozen entries.
"""

import ctypes
import mmap
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

_SETTINGS = "/sys/kernel/mm/transparent_hugepage"
_HUGE_PAGE = 2 << 20
_MREMAP_MAYMOVE_FIXED = 3
_ADDRESS, _SIZE, _INT = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


@cache
def are_offered() -> bool:
    """Larger ones than these, as with 64 KiB base pages, would not fit in a library."""
    with suppress(OSError), open(f"{_SETTINGS}/enabled") as mode, open(f"{_SETTINGS}/hpage_pmd_size") as size:
        return "[never]" not in mode.read() and int(size.read()) == _HUGE_PAGE
    return False


def move(mappings: Iterable[bytes]) -> None:
    """Given lines of /proc/self/maps. Whatever cannot be moved stays as it is."""
    for line in mappings:
        span, access, *_ = line.split()
        start, end = (int(address, 16) for address in span.split(b"-"))
        start, end = _round_up(start), end - end % _HUGE_PAGE
        if start < end and access in (b"r--p", b"r-xp"):
            _replace_by_copy(start, end - start, mmap.PROT_READ | (mmap.PROT_EXEC if b"x" in access else 0))


def _replace_by_copy(start: int, size: int, protection: int) -> None:
    libc = ctypes.CDLL(None)
    libc.madvise.argtypes = libc.mprotect.argtypes = (_ADDRESS, _SIZE, _INT)
    libc.mremap.argtypes = (_ADDRESS, _SIZE, _SIZE, _INT, _ADDRESS)
    with mmap.mmap(-1, size + _HUGE_PAGE, mmap.MAP_PRIVATE) as room:
        copy = _round_up(ctypes.addressof(ctypes.c_char.from_buffer(room)))
        if libc.madvise(copy, size, mmap.MADV_HUGEPAGE) == 0:
            ctypes.memmove(copy, start, size)
            if libc.mprotect(copy, size, protection) == 0:  # a security policy may forbid it
                libc.mremap(copy, size, size, _MREMAP_MAYMOVE_FIXED, start)


def _round_up(address: int) -> int:
    return address + -address % _HUGE_PAGE
