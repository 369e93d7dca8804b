"""Condition codes of SETCC. On floats, `setu..` means "unordered or"; on integers it means "unsigned"."""

EQ, NE, LT, LE, GT, GE = "seteq", "setne", "setlt", "setle", "setgt", "setge"
ULT, ULE, UGT, UGE = "setult", "setule", "setugt", "setuge"
OEQ, ONE, OLT, OLE, OGT, OGE = "setoeq", "setone", "setolt", "setole", "setogt", "setoge"
UEQ, UNE, ORDERED, UNORDERED = "setueq", "setune", "seto", "setuo"

SIGNED = frozenset({LT, LE, GT, GE})
UNSIGNED = frozenset({ULT, ULE, UGT, UGE})
INTEGER_CODES = (EQ, NE, LT, LE, GT, GE, ULT, ULE, UGT, UGE)
FLOAT_CODES = (OEQ, ONE, OLT, OLE, OGT, OGE, UEQ, UNE, ULT, ULE, UGT, UGE, ORDERED, UNORDERED)
TO_UNSIGNED = {LT: ULT, LE: ULE, GT: UGT, GE: UGE}


def _both_ways(*pairs: tuple[str, str]) -> dict[str, str]:
    return dict(pairs) | {b: a for a, b in pairs}


_SWAPPED = _both_ways((LT, GT), (LE, GE), (ULT, UGT), (ULE, UGE), (OLT, OGT), (OLE, OGE))
_INTEGER_INVERSE = _both_ways((EQ, NE), (LT, GE), (LE, GT), (ULT, UGE), (ULE, UGT))
_FLOAT_INVERSE = _both_ways(
    (OEQ, UNE), (ONE, UEQ), (OLT, UGE), (OLE, UGT), (OGT, ULE), (OGE, ULT), (ORDERED, UNORDERED)
)


def swapped(code: str) -> str:
    """The code that gives the same answer with the operands exchanged."""
    return _SWAPPED.get(code, code)


def inverse(code: str, is_float: bool = False) -> str:
    """The code that gives the opposite answer."""
    return (_FLOAT_INVERSE if is_float else _INTEGER_INVERSE)[code]
