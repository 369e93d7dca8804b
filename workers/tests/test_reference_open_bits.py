"""An operation on partly known integers must allow all that it gives for any way of filling them in."""

import random
from itertools import product

import pytest

from iselwatch_workers.checks.execute.reference import integers
from iselwatch_workers.checks.execute.reference.values import POISON, Choice, Open, Poison, as_open, partly

WIDTH = 8
BINARY = "add,add nuw,add nsw,sub,sub nuw,sub nsw,mul,mul nuw,mul nsw,and,or,or disjoint,xor,"
BINARY += "shl,shl nuw,shl nsw,lshr,lshr exact,ashr,ashr exact"
CASTS = {"trunc": 6, "trunc nuw": 6, "trunc nsw": 6, "zext": 12, "zext nneg": 12, "sext": 12}


def operations():
    for opcode, *flags in map(str.split, BINARY.split(",")):
        yield pytest.param(integers.binary(opcode, WIDTH, flags), id=" ".join([opcode, *flags]))
    for predicate, samesign in product(["eq", "ult", "uge", "slt", "sgt"], [False, True]):
        yield pytest.param(integers.compare(predicate, WIDTH, samesign), id=f"{predicate} {samesign}")
    for text, width in CASTS.items():
        cast = integers.resize(text.split()[0], WIDTH, width, text.split()[1:])
        yield pytest.param(lambda a, b, cast=cast: cast(a), id=text)


def operand(rng, open_bits):
    mask = sum(1 << at for at in rng.sample(range(rng.choice([5, WIDTH])), open_bits))
    bits = rng.choice([0, 1, 2, 255, rng.getrandbits(WIDTH)]) & ~mask
    return partly(bits, mask, False), [each for each in range(1 << WIDTH) if each & ~mask == bits]


@pytest.mark.parametrize("operation", list(operations()))
def test_open_bits_cover_every_filling(operation):
    rng, informative = random.Random(1), 0
    for _ in range(120):
        (a, a_fillings), (b, b_fillings) = (
            operand(rng, n) for n in rng.choice([(5, 0), (0, 5), (5, 1), (2, 0)])
        )
        result = operation(a, b)
        if isinstance(result, Poison):
            continue
        informative += 1
        known = as_open(result)
        for filled in product(a_fillings, b_fillings):
            real = operation(*filled)
            assert real is not POISON, filled
            assert result.admits(real) if type(result) is Choice else real & ~known.mask == known.bits, filled
    assert informative


def test_a_mask_makes_open_bits_certain():
    assert integers.binary("and", 64)(Open(0x1234 << 48, (1 << 48) - 1, True), 0xFFFF << 48) == 0x1234 << 48
