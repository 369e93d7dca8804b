"""Compression of stored modules, listings and reports."""

import threading

import zstandard


class _PerThread(threading.local):
    """Setting up a compressor takes as long as compressing a listing, and one is not safe to share."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)


_per_thread = _PerThread()


def pack(data: bytes) -> bytes:
    return _per_thread.compressor.compress(data)


def unpack(blob: bytes) -> bytes:
    return zstandard.decompress(blob)
