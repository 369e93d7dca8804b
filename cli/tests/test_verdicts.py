"""Comparisons on which a wrong or a stale verdict lies close."""

import shutil
from contextlib import closing
from itertools import pairwise

import pytest

from iselwatch_services.api.metrics.versions import version_metrics
from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.engines import faulty_llc, plain_functions, script
from iselwatch_testing.programs import need
from iselwatch_testing.shards import CASES

RELEASES = ("--base=llc-19", "--head=llc-22", "--target=x86_64")
ONLY_22_READS = "define i32 @new(ptr captures(none) %p) {\n  %r = load i32, ptr %p\n  ret i32 %r\n}\n"
UNKNOWN_TO_16 = """declare i32 @llvm.scmp.i32.i32(i32, i32)
define i32 @order(i32 %a, i32 %b) {
  %r = call i32 @llvm.scmp.i32.i32(i32 %a, i32 %b)
  ret i32 %r
}
"""


@pytest.fixture
def corpus(tmp_path):
    need("llc-16"), need("llc-19"), need("llc-22")
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/m.ll").write_text(plain_functions("fgh"))
    return tmp_path / "corpus"


def test_another_constant_is_a_change_that_the_diff_shows(iselwatch, corpus, tmp_path):
    (corpus / "m.ll").write_text(
        "define double @f(double %x) {\n  %r = fmul double %x, 3.25\n  ret double %r\n}\n"
    )
    head = faulty_llc(tmp_path / "llc", 'sed -i s/3.25/9.0/ "$input"')
    report = iselwatch.json(
        "compare", corpus, "--base=llc-22", "--head", head, "--target=x86_64", "--no-execute"
    )
    removed, added = (line for line in report["changes"][0]["diff"].splitlines() if line[0] in "-+")
    assert report["counts"]["changed"] == 1 and "3.25" in removed and "9.0" in added


def test_what_base_cannot_read_is_not_compared(iselwatch, corpus):
    (corpus / "new.ll").write_text(ONLY_22_READS)
    report = iselwatch.json("compare", corpus, *RELEASES, status=3)
    assert (report["counts"]["fixed"], report["not_compared"]) == (0, {"unreadable_by_base": 1})
    assert iselwatch("report", 1).stdout.startswith("UNDETERMINED: base cannot read modules that head can")
    for allowed, status in ((25, 0), (24, 1)):
        (corpus / "iselwatch.toml").write_text(f"limits.unreadable_percent = {allowed}")
        iselwatch("compare", corpus, *RELEASES, status=status)


def test_an_intrinsic_that_became_a_call_is_a_failure(iselwatch, corpus):
    (corpus / "m.ll").write_text(UNKNOWN_TO_16)
    (failure,) = iselwatch.json(
        "compare", corpus, "--base=llc-19", "--head=llc-16", "--target=x86_64", status=1
    )["new_failures"]
    assert "llvm.scmp" in failure["summary"]
    assert "CALL64pcrel32 @llvm.scmp" in iselwatch.shell(failure["smallest"]["reproduce"]).stdout.replace(
        "target-flags(x86-plt) ", ""
    )
    assert iselwatch.json("compare", "--base-run=2", "--head-run=1")["counts"]["fixed"] == 1
    assert iselwatch.json("compare", "--base-run=2", "--head-run=2")["counts"]["still_failing"] == 1


def test_the_policy_goes_wherever_its_corpus_goes(iselwatch, corpus, tmp_path):
    shutil.copy(CASES / "upgrades/mips-msa-wide-compare.ll", corpus)
    (corpus / "iselwatch.toml").write_text("limits.function_instructions_percent = 50")
    compare = ("compare", "--base=llc-19", "--head=llc-22", "--target=mips64el")
    iselwatch("upload", corpus)
    report = iselwatch.json(*compare, "--corpus=corpus", status=1)
    assert report["gate"]["policy"] == "iselwatch.toml of corpus corpus@1"
    for stored in (("--base-run=1", "--head-run=2"), ("--base-run=1", "--head=llc-22")):
        assert "Policy: iselwatch.toml of corpus" in iselwatch("compare", *stored, status=1).stdout
    (tmp_path / "lax.toml").write_text("")
    assert (
        f"Policy: {tmp_path}/lax.toml" in iselwatch(*compare, corpus, f"--policy={tmp_path}/lax.toml").stdout
    )
    (corpus / "iselwatch.toml").unlink()
    assert "Policy: none" in iselwatch(*compare, corpus).stdout
    assert not any(row["corpus_changed"] for row in iselwatch.json("trend")["rows"])


def test_a_known_failure_may_be_narrowed(iselwatch, corpus, tmp_path):
    head = faulty_llc(tmp_path / "llc", "if selects f || selects g; then kill -SEGV $$; fi")
    compare = ("compare", corpus, "--base=llc-22", "--head", head, "--target=x86_64")
    (group,) = iselwatch.json(*compare, status=1)["new_failures"]
    for narrowed, status in (('function = "f"', 1), ('target = "arm*"', 1), ('module = "*.ll"', 0)):
        entry = f'[[known_failure]]\nsignature = "{group["signature"]}"\nreason = "why"\n{narrowed}'
        (corpus / "iselwatch.toml").write_text(entry)
        report = iselwatch.json(*compare, status=status)
        assert report["gate"]["excused"] == {"f": 1, "t": 0, "m": 2}[narrowed[0]]


def test_a_limit_that_is_given_beats_that_of_the_stored_side(iselwatch, corpus):
    iselwatch("run", corpus, "--engine=llc-19", "--target=x86_64", "--timeout=7", "--memory=2048")
    options = iselwatch.json("compare", "--base-run=1", "--head=llc-22", "--timeout=30")["head"]["options"]
    assert (options["timeout"], options["memory_mib"]) == (30, 2048)


def test_nightly_comparisons_make_one_series(iselwatch, corpus, tmp_path, sqlite_url):
    nights = ["", "# 2", "if selects g; then kill -SEGV $$; fi", "# mended"]
    builds = [f"n{night}={faulty_llc(tmp_path / f'n{night}', code)}" for night, code in enumerate(nights, 1)]
    alerts = []
    for base, head in pairwise(builds):
        iselwatch(
            "compare",
            corpus,
            "--base",
            base,
            "--head",
            head,
            "--target=x86_64",
            "--branch=main",
            status=(0, 1),
        )
        with closing(open_database(sqlite_url)) as db, db.read() as conn:
            (family,) = (each for each in version_metrics(conn) if each.name == "iselwatch_new_signatures")
        alerts.append([sample.value for sample in family.samples])
    assert alerts == [[0], [1], [0]]
    assert [(row["branch"], row["versions"]) for row in iselwatch.json("series")["rows"]] == [("main", 4)]


def test_what_fell_back_is_marked_counted_and_listed(iselwatch, corpus):
    (corpus / "sat.ll").write_text(
        "declare i64 @llvm.usub.sat.i64(i64, i64)\ndefine i64 @sat(i64 %a, i64 %b) {\n"
        "  %r = call i64 @llvm.usub.sat.i64(i64 %a, i64 %b)\n  ret i64 %r\n}\n"
    )
    head = "--head=llc-22 -global-isel -global-isel-abort=2"
    report = iselwatch.json("compare", corpus, "--base=llc-22", head, "--target=x86_64")
    assert [(each["function"], each["in_base"], each["in_head"]) for each in report["fallbacks"]] == [
        ("sat", False, True)
    ]
    assert [(row["function"], row["fallback"]) for row in iselwatch.results(2, "--fallback")] == [
        ("sat", True)
    ]
    assert "GlobalISel left 1 function to SelectionDAG" in iselwatch("summary", 2).stdout


def test_a_mistyped_triple_is_refused(iselwatch, corpus):
    run = ("run", corpus, "--engine=llc-22", "--target=x86_64-widnows")
    assert "did you mean 'windows'" in iselwatch.error(*run)
    iselwatch(*run, "--allow-unknown-features")


def test_a_measurement_that_failed_is_made_again(iselwatch, corpus, tmp_path):
    need("llc-22")
    head = script(
        tmp_path / "llc",
        f'[ -e {tmp_path}/broken ] && case "$*" in *time-trace*) exit 1;; esac\nexec llc-22 "$@"',
    )
    iselwatch("run", corpus, "--engine", head, "--target=x86_64")
    compare = ("compare", corpus, "--base=llc-22", "--head", head, "--target=x86_64", "--timing")
    (tmp_path / "broken").touch()
    assert "timing not measured for 3" in iselwatch(*compare).stdout.partition("\n\n")[0]
    (tmp_path / "broken").unlink()
    assert iselwatch.json(*compare)["timings"][0]["functions"] == 3


def test_a_policy_holds_for_parts_of_its_folder_and_for_its_archive(iselwatch, tmp_path):
    for name in "ab":
        (tmp_path / "project" / name).mkdir(parents=True)
        (tmp_path / "project" / name / "m.ll").write_text(plain_functions(name))
    head = faulty_llc(tmp_path / "llc", "selects a && kill -SEGV $$")
    compare = ("compare", "--base=llc-22", "--head", head, "--target=x86_64", "--no-finish")
    [group] = iselwatch.json(*compare, tmp_path / "project", status=1)["new_failures"]
    entry = f'[[known_failure]]\nsignature = "{group["signature"]}"\nreason = "why"\nmodule = "a/*"'
    (tmp_path / "project/iselwatch.toml").write_text(entry)
    iselwatch(*compare, tmp_path / "project/a", tmp_path / "project/b")
    iselwatch(*compare, shutil.make_archive(tmp_path / "packed", "tar", tmp_path, "project"))
