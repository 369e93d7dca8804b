"""The corpus of operations by type."""

import re
import subprocess
from collections import Counter
from functools import cache

import pytest

from iselwatch_services.corpora.sweep_names import subject_of
from iselwatch_services.errors import InputError
from iselwatch_testing.programs import need
from iselwatch_workers.corpora.sweep.corpus import modules, write_sweep
from iselwatch_workers.corpora.sweep.types import named


@cache
def sweep(release):
    return {path: text for path, text, _ in modules(release)}


def names(text):
    return re.findall(r"^define [^@]*@(\w+)", text, re.MULTILINE)


@pytest.mark.parametrize("release", [14, 22])
def test_a_release_knows_all_that_is_written_for_it(release):
    lines = [line for text in sweep(release).values() for line in text.splitlines()]
    shared = {line for line in lines if line.startswith(("declare", "@"))}
    whole = "\n".join([*(line for line in lines if line not in shared), *sorted(shared)])
    verify = [need(f"opt-{release}"), "-passes=verify", "-S"]
    read = subprocess.run(verify, input=whole, text=True, capture_output=True)
    assert read.stderr == ""
    assert len(set(names(read.stdout))) >= 20_000
    # LLVM gives attributes to each intrinsic that it knows.
    unknown = re.findall(r"^declare .*(@llvm\.[\w.]+\().*\)$", read.stdout, re.MULTILINE)
    assert [name for name in unknown if read.stdout.count(name) > 1] == []


def test_names_say_what_is_tested():
    found = Counter(subject_of(name) for text in sweep(22).values() for name in names(text))
    assert None not in found
    assert max(found.values()) == 1
    assert found.keys() >= {
        ("fptosi.sat.to.i1", "v1f16", ""),
        ("sdiv", "i33", "by_minus_7"),
        ("atomicrmw.fadd", "f16", "acquire"),
        ("pass.fastcc", "i128", "after_5_integers"),
        ("vector.reduce.add", "nxv4i32", ""),
    }


def test_an_older_release_gets_whole_modules_less():
    assert sweep(16).items() < sweep(22).items()


def test_constants_are_the_same_number_in_every_format():
    checks = [
        f"define double @{type_.name}_{index}() {{ ret double {text} }}"
        for type_ in named("f16 bf16 f32 f80 f128 ppcf128")
        for index, number in enumerate((-2.5, 1000.0, 0.5, -0.0, float("inf")))
        for text in [f"{'fpext' if type_.bits < 64 else 'fptrunc'} ({type_.constant(number)} to double)"]
    ]
    folded = subprocess.check_output([need("opt-16"), "-S"], input="\n".join(checks), text=True)
    expected = ["-2.500000e+00", "1.000000e+03", "5.000000e-01", "-0.000000e+00", "0x7FF0000000000000"]
    assert re.findall(r"ret double (.*)", folded) == expected * 6


def test_a_folder_loses_only_what_a_sweep_put_there(tmp_path):
    (tmp_path / "mine.ll").write_text("; mine")
    first = write_sweep(tmp_path, quick=True)
    second = write_sweep(tmp_path, 14, quick=True)
    assert second.keys() < first.keys()
    assert 1000 < sum(second.values()) < 3000
    files = {str(file.relative_to(tmp_path)) for file in tmp_path.rglob("*") if file.is_file()}
    assert files == {*second, "mine.ll", "origins.json"}

    (tmp_path / "origins.json").unlink()
    with pytest.raises(InputError, match="is in the way"):
        write_sweep(tmp_path, quick=True)
    assert {str(file.relative_to(tmp_path)) for file in tmp_path.rglob("*.ll")} == {*second, "mine.ll"}
