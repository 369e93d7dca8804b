"""Switches, as jump tables for dense runs of cases and a tree of comparisons between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iselwatch_engine.builder.block import BlockBuilder
from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import CHAIN
from iselwatch_engine.ir.values import ConstantInt, Instruction
from iselwatch_engine.mir.function import MachineBlock

_FEWEST_TABLE_RANGES = 4
_MOST_ENTRIES_PER_RANGE = 10
_LONGEST_CHAIN = 3


class Cluster(NamedTuple):
    """The values from `low` to `high` go to one block, or through a table with a block for each."""

    low: int
    high: int
    blocks: list[MachineBlock]


class _Test(NamedTuple):
    """A block that is still to be built, and the clusters among which it decides."""

    block: MachineBlock
    clusters: Sequence[Cluster]
    in_range: bool = False  # the value is known to be in its one cluster


def find_ranges(cases: Sequence[tuple[int, MachineBlock]]) -> list[Cluster]:
    ranges: list[Cluster] = []
    for value, block in sorted(cases, key=lambda case: case[0]):
        if ranges and ranges[-1].high == value - 1 and ranges[-1].blocks[0] is block:
            ranges[-1] = ranges[-1]._replace(high=value)
        else:
            ranges.append(Cluster(value, value, [block]))
    return ranges


def find_tables(ranges: list[Cluster], default: MachineBlock) -> list[Cluster]:
    """Join each longest run of ranges that is dense enough into a table."""
    clusters = []
    start = 0
    while start < len(ranges):
        low, end = ranges[start].low, start
        for last in range(start, len(ranges)):
            entries, allowed = ranges[last].high - low + 1, (last - start + 1) * _MOST_ENTRIES_PER_RANGE
            if entries <= allowed:
                end = last
            elif entries > allowed + 32 * _MOST_ENTRIES_PER_RANGE:
                break
        if end - start + 1 < _FEWEST_TABLE_RANGES:
            clusters.append(ranges[start])
            start += 1
            continue
        table = [default] * (ranges[end].high - low + 1)
        for each in ranges[start : end + 1]:
            table[each.low - low : each.high - low + 1] = each.blocks * (each.high - each.low + 1)
        clusters.append(Cluster(low, ranges[end].high, table))
        start = end + 1
    return clusters


def lower_switch(
    builder: BlockBuilder, switch: Instruction, targets: list[MachineBlock], following: MachineBlock | None
) -> Iterator[BlockBuilder]:
    function, default = builder.function, targets[0]
    value = builder.value(switch.operands[0])
    is_signed = function.target.extension_of(value.vt) == isd.SIGN_EXTEND
    cases = [
        (case.signed if is_signed else case.value, block)
        for case, block in zip(switch.operands[1:], targets[1:], strict=True)
        if isinstance(case, ConstantInt) and block is not default
    ]
    clusters = find_ranges(cases)
    if not clusters:
        builder.jump(default, following)
        yield builder
        return
    # With branch tracking, an indirect jump may only land on a marker, which these blocks lack.
    is_tracked = function.module.flags.get("cf-protection-branch")
    is_forbidden = is_tracked or function.ir.attributes.get('"no-jump-tables"') == "true"
    if function.target.has_jump_tables and not is_forbidden:
        clusters = find_tables(clusters, default)
    # Tests are made in the type of the register, in which the value is already extended.
    extension = function.target.extension_of(value.vt)
    wide = max(value.vt, function.target.types.register_type(value.vt), key=lambda vt: vt.bits)
    value = builder.dag.resize(value, wide, extension)
    registers = function.new_registers([wide])
    if len(clusters) > 1 or len(clusters[0].blocks) > 1:
        builder.write(registers, [value])

    def later(clusters: Sequence[Cluster], in_range: bool = False) -> MachineBlock:
        pending.append(_Test(function.machine.new_block(switch.block), clusters, in_range))
        return pending[-1].block

    pending = [_Test(builder.block, clusters)]
    while pending:
        block, rest, in_range = pending.pop()
        if block is not builder.block:
            builder = BlockBuilder(function, block)
            builder.dag.source = switch
            value = builder.read(registers, wide)
        first = rest[0]
        if in_range:
            _jump_through_table(builder, value, first)
        elif len(rest) > _LONGEST_CHAIN:
            middle = len(rest) // 2
            upper, lower = later(rest[middle:]), later(rest[:middle])
            below = builder.dag.setcc(value, rest[middle].low, cc.LT if is_signed else cc.ULT)
            builder.branch(below, lower, upper, lower)
        else:
            outside = later(rest[1:]) if rest[1:] else default
            inside = later([first], in_range=True) if len(first.blocks) > 1 else first.blocks[0]
            condition = _contains(builder, value, first)
            builder.branch(condition, inside, outside, pending[-1].block if pending else following)
        yield builder


def _contains(builder: BlockBuilder, value: Node, cluster: Cluster) -> Node:
    dag = builder.dag
    if cluster.low == cluster.high:
        return dag.setcc(value, cluster.low, cc.EQ)
    return dag.setcc(dag.offset(value, -cluster.low), cluster.high - cluster.low, cc.ULE)


def _jump_through_table(builder: BlockBuilder, value: Node, cluster: Cluster) -> None:
    dag = builder.dag
    index = dag.resize(dag.offset(value, -cluster.low), dag.pointer, isd.ZERO_EXTEND)
    builder.block.successors += dict.fromkeys(cluster.blocks)
    if dag.target.pools_jump_tables:
        address = _pooled_entry(builder, cluster.blocks, index)
        dag.root = dag.node(isd.BRIND, CHAIN, builder.control_chain(), address)
        return
    table = dag.node(isd.JUMP_TABLE, dag.pointer, attr=dag.function.new_jump_table(cluster.blocks))
    dag.function.jump_table_kind = "label-difference32" if dag.target.is_pic else "block-address"
    dag.root = dag.node(isd.BR_JT, CHAIN, builder.control_chain(), table, index)


def _pooled_entry(builder: BlockBuilder, blocks: Sequence[MachineBlock], index: Node) -> Node:
    dag, function = builder.dag, builder.function
    labels = map(function.take_address, blocks)
    entries = ", ".join(f"ptr blockaddress({function.ir.reference}, %{label})" for label in labels)
    size = dag.pointer.bytes
    symbol = dag.function.pool_entry(f"[{len(blocks)} x ptr] [{entries}]", None, len(blocks) * size, size)
    table = dag.node(isd.CONSTANT_POOL, dag.pointer, attr=symbol)
    address = dag.binary(isd.ADD, table, dag.binary(isd.SHL, index, size.bit_length() - 1))
    return dag.load(dag.pointer, dag.entry, address, Mem(dag.pointer, size, invariant=True))
