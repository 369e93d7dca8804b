"""The IR document that opens a MIR file: the module with every function body cut down to `unreachable`."""

from __future__ import annotations

import re

from iselwatch_engine.ir.module import Module
from iselwatch_engine.ir.parser import BLOCK_ADDRESS


def block_label(name: str) -> str:
    """What the stub calls a block whose address is taken. Its number would be out of sequence there."""
    return "block." + re.sub(r"[^A-Za-z0-9.]", lambda match: f"_{ord(match[0]):02x}", name)


def _relabel(match: re.Match[str]) -> str:
    return f"blockaddress({match[1]}, %{block_label(match[2])})" if match[1] else match[0]


def stub_document(module: Module, triple: str, data_layout: str) -> list[str]:
    lines: list[str] = []
    position = 0
    for function in module.functions:
        if function.lines:
            lines += module.lines[position : function.lines.start + 1]
            lines.append("  unreachable")
            for block in sorted(function.address_taken_blocks):
                lines += (f"{block_label(block)}:", "  unreachable")
            position = function.lines.stop - 1
    lines += module.lines[position:]
    kept = [
        BLOCK_ADDRESS.sub(_relabel, line) if "blockaddress(" in line else line
        for line in lines
        if line and not line.startswith((";", "target "))
    ]
    return [f'target datalayout = "{data_layout}"', f'target triple = "{triple}"', *kept]
