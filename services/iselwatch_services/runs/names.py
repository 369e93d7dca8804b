"""Finding functions and modules by what a user types: a symbol, a demangled name, or a glob."""

import re
from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, exists, func, or_, select

from iselwatch_services.globs import with_plain_pointers
from iselwatch_services.store.schema import corpus_modules, functions

_READABLE = func.coalesce(functions.c.demangled, functions.c.name)
_PART_OF_GLOB = re.compile(r"\*+|\?|\[!?[\w-]+\]|\[\*\]|.", re.DOTALL)
_LONGEST_GLOB = 1000


def is_glob(text: str) -> bool:
    return len(text) <= _LONGEST_GLOB and any(map(_is_wild, _PART_OF_GLOB.findall(text)))


def function_filter(
    conn: Connection, corpus_ids: Sequence[int], typed: str, module: str | None
) -> ColumnElement[bool]:
    """The closest reading that some function fits: `f(char*)` is a name before it is a glob."""
    ours = select(corpus_modules.c.module_id).where(corpus_modules.c.corpus_id.in_(corpus_ids))
    if module is not None:
        ours = ours.where(module_filter(conn, corpus_ids, module, corpus_modules.c.path))
    name = typed.removeprefix("@")
    readings = [functions.c.name == typed, (functions.c.name == name) | (functions.c.demangled == name)]
    for glob in dict.fromkeys([with_plain_pointers(name), name]) if len(name) <= _LONGEST_GLOB else ():
        parts = _PART_OF_GLOB.findall(glob)
        readings.append(_fits(conn, functions.c.name, [parts]) | _fits(conn, _READABLE, _in_full(parts)))
        if not is_glob(glob.replace("[*]", "")):
            readings.append(_fits(conn, _READABLE, _in_full([*"*::", *parts])))
    is_ours = functions.c.module_id.in_(ours)
    return next(
        (each for each in readings if conn.scalar(select(exists().where(is_ours, each)))), readings[0]
    )


def module_filter(
    conn: Connection, corpus_ids: Sequence[int], typed: str, path: ColumnElement[str]
) -> ColumnElement[bool]:
    is_a_path = exists().where(corpus_modules.c.corpus_id.in_(corpus_ids), corpus_modules.c.path == typed)
    if not is_glob(typed) or conn.scalar(select(is_a_path)):
        return path == typed
    return _fits(conn, path, [_PART_OF_GLOB.findall(typed)])


def name_search(conn: Connection, typed: str) -> ColumnElement[bool]:
    """A part of either name, in either letter case."""
    names = (functions.c.name, functions.c.demangled)
    found: list[ColumnElement[bool]] = [name.icontains(typed, autoescape=True) for name in names]
    if is_glob(typed):
        parts = ["*", *_PART_OF_GLOB.findall(typed.lower()), "*"]
        found += [_fits(conn, func.lower(name), [parts]) for name in names]
    return or_(*found)


def _in_full(parts: Sequence[str]) -> list[list[str]]:
    """Also with what a demangled name has around it: parameters, an ABI tag, a template's result type."""
    around = [("", ""), ("", "(*"), ("", "[abi:*"), ("", "<*"), ("* ", "<*"), ("* ", "(*")]
    around += [("* ", "")] * (parts[-1:] == [")"])
    return [[*before, *parts, *after] for before, after in around]


def _is_wild(part: str) -> bool:
    return len(part) > 1 or part in "*?"


def _fits(conn: Connection, text: ColumnElement[str], globs: Iterable[Sequence[str]]) -> ColumnElement[bool]:
    """SQLite's LIKE ignores letter case, and neither database's has sets of characters."""
    if conn.dialect.name == "sqlite":
        spelt = ("".join("[[]" if p == "[" else p.replace("[!", "[^") for p in parts) for parts in globs)
        return or_(*(text.bool_op("GLOB")(glob) for glob in spelt))
    return text.regexp_match(f"^(?:{'|'.join(''.join(map(_as_pattern, parts)) for parts in globs)})$")


def _as_pattern(part: str) -> str:
    if not _is_wild(part):
        return re.escape(part)
    if part[0] != "[":
        return ".*" if part[0] == "*" else "."
    # PostgreSQL refuses a range that runs backwards.
    members = re.findall(r"\w-\w|.", part[1:-1].removeprefix("!"))
    kept = "".join(
        each.replace("-", r"\-") if len(each) == 1 else each if each[0] <= each[2] else each[0]
        for each in members
    )
    return f"[{'^' * (part[1] == '!')}{kept}]"
