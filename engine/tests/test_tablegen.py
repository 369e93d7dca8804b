"""The TableGen reader, against llvm-tblgen."""

import json
import subprocess
from pathlib import Path

import pytest

import iselwatch_engine
from iselwatch_engine.tablegen.reader import read_records
from iselwatch_engine.tablegen.records import Bits, Dag, DescriptionError, Record
from iselwatch_testing.programs import need

PACKAGE = Path(iselwatch_engine.__file__).parent
PRELUDE = PACKAGE / "patterns/prelude"
ROOTS = [
    Path(__file__).parent / "data/tablegen/language.td",
    PRELUDE / "Target.td",
    *(td for td in sorted(PACKAGE.glob("targets/*/*.td")) if 'include "Target.td"' in td.read_text()),
]


def ours(value, top=False):
    """Anonymous records are numbered differently, so they are compared by content."""
    if isinstance(value, Record):
        if not (top or value.is_anonymous):
            return value.name
        return {"!classes": sorted(value.classes), **{name: ours(v) for name, v in value.fields.items()}}
    if isinstance(value, Dag):
        return [ours(value.operator), [[ours(argument), name or None] for argument, name in value.arguments]]
    if isinstance(value, Bits):
        return list(value.bits)
    return list(map(ours, value)) if isinstance(value, list) else value


def theirs(value, dump):
    if isinstance(value, list):
        return [theirs(item, dump) for item in value]
    if not isinstance(value, dict):
        return value
    if "!name" in value:
        fields = {name: theirs(v, dump) for name, v in value.items() if name[0] != "!"}
        return {"!classes": sorted(value["!superclasses"]), **fields}
    if value["kind"] == "dag":
        return [theirs(value["operator"], dump), theirs(value["args"], dump)]
    record = dump[value["def"]]
    return theirs(record, dump) if record["!anonymous"] else value["def"]


def as_set(records):
    return {json.dumps(record, sort_keys=True) for record in records}


@pytest.mark.parametrize("file", ROOTS, ids=lambda file: file.name)
def test_records_equal_those_of_llvm_tblgen(file):
    command = [need("llvm-tblgen-22"), "--dump-json", "-I", file.parent, "-I", PRELUDE, file]
    dump = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    expected = [record for name, record in dump.items() if name[0] != "!"]
    records = read_records(file, [PRELUDE]).by_name.values()

    named = {record.name: ours(record, top=True) for record in records if not record.is_anonymous}
    assert named == {record["!name"]: theirs(record, dump) for record in expected if not record["!anonymous"]}
    anonymous = as_set(ours(record) for record in records if record.is_anonymous)
    assert anonymous == as_set(theirs(record, dump) for record in expected if record["!anonymous"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def A : Missing;", "there is no class 'Missing'"),
        ("def A { int x = y; }", "'y' is not defined"),
        ('def A { int x = "s"; }', "field 'x': \"s\" is not of type int"),
        ("def A { bits<2> x = 4; }", "4 is not of type bits<2>"),
        ("def A { let x = 1; }", "'A' has no field 'x'"),
        ("def A; def A;", "'A' is already defined at bad.td:2"),
        ("class C<int n>; def A : C;", "'C' needs a value for 'n'"),
        ("class C; def A : C<1>;", "'C' has no parameter for argument 1"),
        ("def A { int x = 1; int y = x; let x = y; }", "depends on itself"),
        ("def A { int x = !div(1, 0); }", "!div cannot take these operands"),
        ("def A { int x = !nothing(1); }", "the operator !nothing is not supported"),
        ('class C<int n> { assert !lt(n, 2), "too big"; } def A : C<2>;', "assertion failed: too big"),
        ('include "nowhere.td"', "cannot find 'nowhere.td'"),
        ('include "bad.td"', "has been included already"),
        ("def A { int x = 1 }", "syntax error: unexpected '}'"),
        ("def A @", "syntax error: unexpected '@'"),
    ],
)
def test_a_mistake_is_reported_with_file_and_line(tmp_path, text, message):
    file = tmp_path / "bad.td"
    file.write_text(f"// first line\n{text}\n")
    with pytest.raises(DescriptionError) as raised:
        read_records(file)
    assert str(raised.value).startswith(f"{file}:2: ")
    assert message in str(raised.value)
