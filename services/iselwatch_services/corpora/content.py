"""A module's bytes: telling bitcode from text, and the digest that addresses them."""

import codecs
import hashlib

BITCODE_MAGIC = b"BC\xc0\xde"
WRAPPER_MAGIC = b"\xde\xc0\x17\x0b"


def is_bitcode(content: bytes) -> bool:
    return content.startswith((BITCODE_MAGIC, WRAPPER_MAGIC))


def clean(content: bytes) -> bytes:
    """Undo what editors do to text, so that it has one digest however it was saved."""
    if is_bitcode(content):
        return content
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
