"""Comparing runs whose IR differs."""

import pytest

from iselwatch_services.comparisons.counterparts import _modules
from iselwatch_testing.engines import faulty_llc
from iselwatch_testing.programs import need


def functions(**factors):
    return "".join(
        f"define i32 @{name}(i32 %a) {{\n  %r = mul i32 %a, {factor}\n  ret i32 %r\n}}\n"
        for name, factor in factors.items()
    )


def broken(name):
    return f'define void @{name}() {{\n  call void asm "", "{{nosuch}}"(i32 1)\n  ret void\n}}\n'


def test_each_side_is_judged_by_its_own_ir(iselwatch, tmp_path, monkeypatch):
    need("qemu-aarch64")
    monkeypatch.chdir(tmp_path)
    rust = "_ZN1a1f17h{}E".format
    corpora = {
        "old": functions(gone=3, other=5, same=7, worse=11, better=77, **{rust("0" * 16): 9})
        + broken("both")
        + broken("mended"),
        "new": broken("both")
        + functions(better=13, worse=77, same=7, other=1001, mended=3, **{rust("1" * 16): 9})
        + broken("added"),
    }
    for side, text in corpora.items():
        (tmp_path / side / "ir").mkdir(parents=True)
        (tmp_path / side / "ir/m.ll").write_text(text)
    llc = faulty_llc(tmp_path / "llc", 'sed -i "s/a, 77$/a, 78/" "$input"')
    engines = ("--base", llc, "--head", llc, "--target=aarch64")
    report = iselwatch.json("compare", "new/ir", "--base-path=old/ir", *engines, status=1)
    lines = {line["demangled"]: line for line in iselwatch.json("changes", 1)}
    assert {name: line["only_in"] or line["change"] for name, line in lines.items()} == {
        "both": "still_failing",
        "better": "fixed",
        "worse": "new_failure",
        "other": "changed",
        "mended": "fixed",
        "added": "head",
        "gone": "base",
    }
    assert [lines[name]["execution"]["wrong"] for name in ("better", "worse", "other")] == [
        ["base"],
        ["head"],
        [],
    ]
    assert lines["other"]["execution"]["outcome"] == "agrees"
    assert (report["counts"]["unchanged"], report["not_compared"]) == (2, {"one_sided": 2})
    assert {group["smallest"]["function"] for group in report["fixes"]} == {"better", "mended"}
    assert (report["only_in_head"]["failing"], report["base"]["corpus"]["name"]) == (1, "ir-base")
    assert report["sizes"][0]["base_only_bytes"] == report["only_in_base"]["functions"][0]["bytes"] > 0
    assert "1 failing that only head has" in iselwatch("report", 1).stdout.splitlines()[0]


def test_a_limit_counts_the_code_that_moved_into_a_new_function(iselwatch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, triple, text in (("a", "pc", functions(f=3)), ("b", "unknown", functions(f=3, outlined=5))):
        (tmp_path / f"{name}.ll").write_text(f'target triple = "x86_64-{triple}-linux-gnu"\n{text}')
        iselwatch("run", f"{name}.ll", "--engine", need("llc-22"), "--target=module")
    (tmp_path / "p.toml").write_text("[limits]\nbytes_percent = 50")
    report = iselwatch.json("compare", "--base-run=1", "--head-run=2", "--policy=p.toml", status=1)
    assert [(t["target"], t["counts"]["unchanged"]) for t in report["targets"]] == [
        ("x86_64-unknown-linux-gnu", 1)
    ]
    assert [breach["percent"] for breach in report["gate"]["breaches"]] == [100]


@pytest.mark.parametrize(
    ("before", "after", "pairs"),
    [
        ("a.ll a.bc b.ll", "a.bc b.bc", {("a.bc", "a.bc"), ("b.ll", "b.bc")}),
        ("v1/a.bc v1/s/a.bc", "v2/a.bc v2/s/a.bc", {("v1/a.bc", "v2/a.bc"), ("v1/s/a.bc", "v2/s/a.bc")}),
        ("x/a.bc y/b.bc", "y/a.bc y/b.bc", {("y/b.bc", "y/b.bc")}),
    ],
)
def test_modules_are_paired_by_path(before, after, pairs):
    assert {pair for pair in _modules(before.split(), after.split()) if all(pair)} == pairs


@pytest.mark.parametrize(("base_fails", "head_fails"), [(0, 1), (1, 1), (1, 2)])
def test_the_instances_of_a_rust_generic_are_paired(iselwatch, tmp_path, base_fails, head_fails):
    for side, digit, failing, triple in (
        ("old", "a", base_fails, "aarch64--"),
        ("new", "b", head_fails, "aarch64"),
    ):
        names = [f"_ZN1a1f17h{digit * 15}{index}E" for index in range(3)]
        text = "".join(map(broken, names[:failing])) + functions(**dict.fromkeys(names[failing:], 3))
        (tmp_path / side).mkdir()
        (tmp_path / side / "m.ll").write_text(f"; RUN: llc -mtriple={triple} < %s\n{text}")
    arguments = [
        "--base-path",
        tmp_path / "old",
        "--base=llc-22",
        "--head=llc-22",
        "--run-lines",
        "--no-finish",
    ]
    counts = iselwatch.json("compare", tmp_path / "new", *arguments, status=head_fails - base_fails)["counts"]
    assert (counts["new_failure"], counts["still_failing"]) == (head_fails - base_fails, base_fails)
    assert counts["not_compared"] == 0


def test_modules_stay_paired_when_a_new_folder_lengthens_their_paths():
    assert set(_modules(["a.c.bc", "b.c.bc"], ["src/a.c.bc", "src/b.c.bc", "tests/t.c.bc"])) == {
        ("a.c.bc", "src/a.c.bc"),
        ("b.c.bc", "src/b.c.bc"),
        (None, "tests/t.c.bc"),
    }
