"""Shuffle masks, and the permutations that vector units commonly have. A negative index is undefined."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from iselwatch_engine.dag.node import Node

_Name = TypeVar("_Name")


def interleave(lanes: int, half: int) -> list[int]:
    """The low (0) or high (1) halves of both operands, alternating."""
    return [half * lanes // 2 + index // 2 + index % 2 * lanes for index in range(lanes)]


def pack(lanes: int, parity: int) -> list[int]:
    """The even (0) or odd (1) lanes of the first operand, then those of the second."""
    return [2 * index + parity for index in range(lanes)]


def transpose(lanes: int, parity: int) -> list[int]:
    """The even (0) or odd (1) lanes of both operands, alternating."""
    return [index - index % 2 + parity + index % 2 * lanes for index in range(lanes)]


def splat_lane(mask: Sequence[int]) -> int | None:
    used = {index for index in mask if index >= 0}
    return used.pop() if len(used) == 1 else None


def matching(
    mask: Sequence[int], a: Node, b: Node, permutations: Iterable[tuple[_Name, Sequence[int]]]
) -> Iterator[tuple[_Name, Node, Node]]:
    """Each permutation that performs the shuffle, with its operands: `a` and `b` in any order, or twice."""
    lanes = len(mask)
    for name, permutation in permutations:
        sources: dict[int, int] = {}
        if all(
            index % lanes == taken % lanes
            and sources.setdefault(taken // lanes, index // lanes) == index // lanes
            for index, taken in zip(mask, permutation, strict=True)
            if index >= 0
        ):
            first = sources.get(0, sources.get(1, 0))
            yield name, (a, b)[first], (a, b)[sources.get(1, first)]
