"""The values at which code tends to go wrong, for each type. A value is its bits, as an int."""

import random
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from iselwatch_engine.ir import types as ty

Bytes = NDArray[np.uint8]

_FRACTION_BITS = {"half": 10, "bfloat": 7, "float": 23, "double": 52, "x86_fp80": 63, "fp128": 112}
SMALL = (0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8)
COUNTS = (*SMALL, -1, 6, 9, 12, 15, 16, 17, 24, 31, 32, 33)


def as_rows(values: Iterable[int], bits: int) -> Bytes:
    """A row of bytes for each, the lowest first."""
    size, mask = (bits + 7) // 8, (1 << bits) - 1
    data = b"".join((value & mask).to_bytes(size, "little") for value in values)
    return np.frombuffer(data, np.uint8).reshape(-1, size)


@cache
def integer_edges(bits: int) -> Bytes:
    ends = [n for n in (4, 5, 6, 7, 8, 11, 12, 15, 16, 24, 31, 32, 53, 63, 64, 96, 127, 128) if n < bits]
    near = [sign * (1 << n) + step for n in ends for sign in (1, -1) for step in (-1, 0, 1)]
    top = 1 << bits - 1
    extremes = [0, 1, -1, 2, -2, top, top - 1, top + 1]
    chance = random.Random(bits)
    # Runs of ones and zeros carry and borrow where random bits do not.
    runs = [
        sum(chance.choice((1, -1)) << chance.randrange(bits) for _ in range(n % 3 + 1)) for n in range(48)
    ]
    short = [chance.choice((1, -1)) * chance.getrandbits(chance.randrange(bits) + 1) for _ in range(48)]
    return as_rows([*extremes * 8, *near, *runs, *short], bits)


@cache
def integer_ties(bits: int) -> Bytes:
    """Next to halfway between two floats, where rounding twice goes wrong."""
    ties = [
        (1 << top) + (odd << top - digits)
        for digits in (8, 11, 24, 53, 64, 113)
        for top in (bits - 2, bits - 1)
        for odd in (1, 3)
        if top > digits
    ]
    return as_rows([sign * (tie + step) for tie in ties for step in (-1, 0, 1) for sign in (1, -1)], bits)


@cache
def plain_floats(type_: ty.FloatType) -> Bytes:
    """Of moderate size; many have few digits, so that sums and products are exact, or lie on a tie."""
    if type_.text not in _FRACTION_BITS:  # a pair of doubles, whose second may be zero
        return np.pad(plain_floats(ty.DOUBLE), ((0, 0), (0, 8)))
    chance, width = random.Random(type_.text), _FRACTION_BITS[type_.text]
    values = [_float(type_, 0, None, 0)] * 8
    for index in range(504):
        digits = width if index % 2 else chance.randrange(4)
        fraction = chance.getrandbits(digits) << width - digits
        values.append(_float(type_, chance.random() < 0.35, chance.randrange(-3, 9), fraction))
    return as_rows(values, type_.bits)


@cache
def float_edges(type_: ty.FloatType) -> Bytes:
    if type_.text not in _FRACTION_BITS:
        return np.pad(float_edges(ty.DOUBLE), ((0, 0), (0, 8)))
    width, bias = _FRACTION_BITS[type_.text], _bias(type_)
    ones, half = (1 << width) - 1, 1 << width - 1
    special = [(None, 0), (None, 0), (None, 1), (None, 1), (None, 2), (None, ones), (1 - bias, 0), (0, 0)]
    special += [(bias, ones), (bias + 1, 0), (bias + 1, 0), (bias + 1, half), (bias + 1, half | 5), (-1, 0)]
    # Where integers and narrower floats end.
    powers = (-150, -149, -127, -126, -25, -24, -15, -14, -2, -1, 0, 1, 6, 7, 8, 10, 11, 14, 15, 16, 22, 23)
    powers_above = (24, 30, 31, 32, 51, 52, 53, 62, 63, 64, 126, 127, 128)
    limits = [(n, fraction) for n in powers + powers_above if abs(n) < bias for fraction in (0, 1, ones)]
    # On a narrower format's tie, and next to it.
    ties = [
        (
            n,
            (odd << 1 | 1) << width - narrow - 1 | step
            if step >= 0
            else ((odd << 1 | 1) << width - narrow - 1) - 1,
        )
        for narrow in (0, 1, 7, 10, 23, 52)
        if narrow < width - 1
        for n in (0, 1)
        for odd in range(2 if narrow else 1)
        for step in (-1, 0, 1)
    ]
    nans = [
        (bias + 1, ones),
        (bias + 1, half - 1),
        (bias + 1, 1),
    ]  # rounding carries out of them, or cuts them off
    pairs = nans * 3 + special * 8 + limits + ties
    return as_rows([_float(type_, sign, *pair) for pair in pairs for sign in (0, 1)], type_.bits)


def _bias(type_: ty.FloatType) -> int:
    return (1 << type_.bits - _FRACTION_BITS[type_.text] - 2 - (type_ is ty.X86_FP80)) - 1


def _float(type_: ty.FloatType, sign: int, power: int | None, fraction: int) -> int:
    """Without a power, it is subnormal."""
    width, exponent = _FRACTION_BITS[type_.text], 0 if power is None else power + _bias(type_)
    if type_ is ty.X86_FP80:
        exponent = exponent << 1 | (power is not None)
    return sign << type_.bits - 1 | exponent << width | fraction
