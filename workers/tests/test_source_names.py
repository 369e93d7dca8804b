"""Demangled names, and where a function is defined."""

import pytest

from iselwatch_workers.ir.demangling import demangle
from iselwatch_workers.ir.line_tables import LineTables


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN2ns3fooEPKc", "ns::foo(char const*)"),
        ("\x01__Z1fi", "f(int)"),
        ("?f@@YAHH@Z", "int __cdecl f(int)"),
        ("_RNvCs1234_7mycrate4main", "mycrate::main"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        (
            "_ZN45_$LT$$RF$a..B$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE",
            "<&a::B as core::fmt::Debug>::fmt",
        ),
        ("_Zero", None),
        ("_Read", None),
        ("i", None),
    ],
)
def test_demangling(symbol, name):
    assert demangle(symbol) == name


def test_a_function_is_where_its_subprogram_says():
    tables = LineTables(r"""
!1 = !DIFile(filename: "./src/caf\C3\A9 (2).c", directory: "/b")
!2 = distinct !DISubprogram(name: "line: 9, file: !3", scope: !3, file: !1, line: 12, scopeLine: 13)
!4 = distinct !DISubprogram(linkageName: "_GLOBAL__sub_I_a", file: !1, flags: DIFlagArtificial)
""")
    found = [tables.source_of(f"define void @f() {rest} ") for rest in ("!dbg !2 !prof !1", "!dbg !4", "#0")]
    assert found == ["src/café (2).c:12", None, None]
