"""The grid of a sweep's run."""

import re
from pathlib import Path

from iselwatch_testing.engines import faulty_llc, plain_functions
from iselwatch_testing.programs import need
from iselwatch_testing.sweeps import small_sweep

GUIDE = (Path(__file__).parents[2] / "docs/engine/targets.md").read_text()


def cells(iselwatch, *arguments):
    rows = iselwatch.json("stats", "support", 1, *arguments)["rows"]
    return {(row["target"], row["operation"], row["type"], row["form"]): row["support"] for row in rows}


def test_each_kind_of_cell(iselwatch, tmp_path):
    wanted = "(add|select|icmp_slt|ctpop|sdiv)__i(32|128)|fptrunc_round__f32|sdiv__i32__by_7|mul__v4i32"
    corpus = small_sweep(tmp_path / "sweep.ll", wanted)
    iselwatch("run", corpus, "--engine", need("llc-22"), "--target", "x86_64", "--target", "aarch64", "-j1")
    found = cells(iselwatch)
    for target in ("x86_64", "aarch64"):
        assert {key[1:3]: kind for key, kind in found.items() if key[0] == target}.items() >= {
            ("add", "i32"): "native",
            ("add", "i128"): "expanded",
            ("icmp.slt", "i32"): "native",
            ("select", "i32"): "native",
            ("sdiv", "i32"): "native",
            ("sdiv", "i128"): "library call",
            ("ctpop", "i32"): "expanded",
            ("fptrunc.round", "f32"): "fails",
            ("mul", "v4i32"): "native" if target == "aarch64" else "expanded",
        }.items()
    assert cells(iselwatch, "--target", "x86_64", "--operation", "sd*", "--type", "i32", "--forms") == {
        ("x86_64", "sdiv", "i32", ""): "native",
        ("x86_64", "sdiv", "i32", "by_7"): "expanded",
    }
    text = iselwatch("stats", "support", 1).stdout
    assert re.search(r"^operation +i32 i128 f32\nadd +\+ +e$", text, re.MULTILINE)


def test_one_miscompiled_form_marks_its_cell(iselwatch, tmp_path):
    corpus = small_sweep(tmp_path / "sweep.ll", "xor__i8(__by_1)?")
    spoil = """sed 's/xor i8 %a0, 1/xor i8 %a0, 3/' "$input" | llc-22 ${@/$input/-}; exit"""
    engine = faulty_llc(tmp_path / "llc", spoil)
    iselwatch("run", corpus, "--engine", engine, "--target", "x86_64", "--execute", "-j1")
    assert cells(iselwatch) == {("x86_64", "xor", "i8", "by_1"): "miscompiled"}


def test_a_target_without_stores_shows_its_other_gaps(iselwatch, tmp_path):
    (tiny := tmp_path / "tiny").mkdir()
    for name, language in {"tiny.td": "tablegen", "__init__.py": "python"}.items():
        (tiny / name).write_text(re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)[0])
    corpus = small_sweep(tmp_path / "sweep.ll", "(add|mul|smax|store|br)__i32")
    iselwatch("run", corpus, "--engine", f"builtin -load-target={tiny}", "--target", "tiny", "-j1")
    rows = iselwatch.json("stats", "support", 1)["rows"]
    assert {row["operation"]: row["cause"] or row["support"] for row in rows} == {
        "add": "native",
        "mul": "library call",
        "smax": "expanded",
        "store": "Cannot select: ch = store (i32)",
        "br": "Cannot select: ch = brcond (i32)",
    }


def test_another_corpus_has_no_grid(iselwatch, tmp_path):
    (tmp_path / "plain.ll").write_text(plain_functions(["f"]))
    iselwatch("run", tmp_path / "plain.ll", "--engine", need("llc-22"), "--target", "x86_64", "--no-finish")
    assert "is not of a sweep" in iselwatch.error("stats", "support", 1)
