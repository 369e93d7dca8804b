"""Compression of stored modules, listings and reports."""

import zstandard


def pack(data: bytes) -> bytes:
    return zstandard.compress(data)


def unpack(blob: bytes) -> bytes:
    return zstandard.decompress(blob)
