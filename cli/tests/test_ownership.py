"""Owners, mutes and acceptances, and what they do to a verdict and to the alert."""

import getpass
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from iselwatch_services.api.metrics.versions import version_metrics
from iselwatch_services.signatures.narrowing import Narrowed
from iselwatch_services.store.database import now
from iselwatch_services.store.ownership_schema import mutes
from iselwatch_services.store.schema import comparisons, runs
from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.engines import faulty_llc, plain_functions
from iselwatch_testing.forked import ForkedIselwatch

TODAY = datetime.now(UTC).date()
MUTE = ("--mute-until", TODAY + timedelta(days=1), "--reason", "filed upstream")
WHERE = ("m.ll", "--target=aarch64", "--no-finish")
SAYS = 'echo "LLVM ERROR: Cannot select: t5: i32 = frob t2" >&2; exit 1'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ll").write_text(plain_functions(["one", "two", "three"]))


def build(name, *failing, how=SAYS):
    tests = " || ".join(["false", *(f"selects {function}" for function in failing)])
    faulty_llc(name, f"if {tests}; then {how}; fi # {name}")
    return f"{name}=./{name}"


def gauges(url, name):
    with closing(open_database(url)) as db, db.read() as conn:
        samples = [
            s for family in version_metrics(conn) for s in family.samples if s.name == f"iselwatch_{name}"
        ]
    return {(s.labels["version"], s.labels.get("baseline")): s.value for s in samples if s.value}


def test_a_mute_excuses_what_it_covers_until_it_ends_and_outlives_the_runs(db_url):
    iselwatch = ForkedIselwatch(db=db_url)
    report = iselwatch.json("compare", *WHERE, "--base=llc-22", "--head", build("b", "one", "two"), status=1)
    key, again = report["new_failures"][0]["signature"], ("compare", "--base-run=1", "--head-run=2")
    iselwatch("signature", "set", key.upper(), "--owner", " Kim ", "--link", "https://example.org/1")
    assert "Kim" in iselwatch("report", 1).stdout and "Kim" in iselwatch("summary", 2).stdout
    assert {line["owner"] for line in iselwatch.json("changes", 1)} == {"Kim"}

    iselwatch("signature", "set", key, *MUTE, "--function", "@o*")
    report = iselwatch.json(*again, status=1)
    assert [(g["smallest"]["function"], bool(g["muted"])) for g in report["new_failures"]] == [
        ("two", False),
        ("one", True),
    ]
    iselwatch("signature", "set", key, *MUTE)
    text = iselwatch(*again).stdout
    assert text.startswith("PASS: 2 new failures (2 muted)") and "filed upstream" in text

    with closing(open_database(db_url)) as db, db.write() as conn:
        conn.execute(update(mutes).where(mutes.c.function.is_(None)).values(until=TODAY - timedelta(days=1)))
    assert iselwatch.json(*again, status=1)["gate"]["excused"] == 1

    iselwatch("prune", "--older-than", 0)
    assert iselwatch.json("runs") == []
    [kept] = iselwatch.json("signature", "list")
    assert (kept["owner"], [mute["function"] for mute in kept["mutes"]]) == ("Kim", ["@o*"])
    record = iselwatch.json("signature", "set", key, "--unmute", "--owner=")
    assert (record["owner"], record["mutes"]) == (None, [])
    assert {edit["by"] for edit in record["edits"]} == {getpass.getuser()}
    verbs = [edit["action"].split()[0] for edit in record["edits"]]
    assert verbs == ["set", "set", "muted", "muted", "removed", "ended"]


def test_a_wrong_edit_is_refused_whole(iselwatch):
    [group] = iselwatch.json("run", *WHERE, "--engine", build("b", "one", how="kill -SEGV $$"))["failures"]
    edit = ("signature", "set", group["signature"], "--owner=Kim")
    assert "vague" in iselwatch.error(*edit, *MUTE)
    assert "vague" in iselwatch.error(*edit, *MUTE, "--function=*", "--module=*.ll")
    assert "both a reason and a last day" in iselwatch.error(*edit, *MUTE[:2])
    assert "has passed" in iselwatch.error(*edit, "--mute-until=2020-01-01", *MUTE[2:])
    assert "only a mute can be narrowed" in iselwatch.error(*edit, "--module=m.ll")
    assert "must start with http" in iselwatch.error(*edit, "--link=javascript:alert(1)")
    assert "no signature" in iselwatch.error("signature", "set", "0" * 16, "--owner=Kim")
    assert iselwatch.json("signature", "show", group["signature"])["edits"] == []
    assert iselwatch.json(*edit, *MUTE, "--function=one")["mutes"]


def test_an_acceptance_holds_for_a_rerun_and_for_nothing_else(iselwatch):
    compare = ("compare", *WHERE, "--base=llc-22", "--head")
    iselwatch(*compare, build("b", "one"), "--commit=abc", status=1)
    assert "now PASS" in iselwatch("accept", 1, "--reason", "meant so").stdout
    assert iselwatch.json("comparisons")[0]["verdict"] == "pass"
    text = iselwatch(*compare, build("rebuilt", "one"), "--commit=abc", "--junit=j.xml").stdout
    assert ", accepted" in text.splitlines()[0] and "in comparison 1: meant so" in text
    with open("j.xml") as file:
        assert 'failures="0"' in file.read(300)
    iselwatch(*compare, build("later", "one"), "--commit=def", status=1)
    iselwatch(*compare, build("worse", "one", "two"), "--commit=abc", status=1)
    assert "now FAIL" in iselwatch("accept", 2, "--withdraw").stdout
    assert "withdrawn by" in iselwatch("report", 1).stdout
    assert {each["verdict"] for each in iselwatch.json("comparisons")} == {"fail"}
    passing = iselwatch.json("compare", "--base-run=2", "--head-run=2")["comparison"]
    assert "nothing to accept" in iselwatch.error("accept", passing, "--reason=x")


def test_an_acceptance_covers_no_other_function_and_no_greater_growth(iselwatch, tmp_path):
    (tmp_path / "c").mkdir()
    for name in "ab":
        inline = plain_functions(["one"]).replace("define", "define linkonce_odr")
        (tmp_path / f"c/{name}.ll").write_text(inline + plain_functions([f"{name}_own"]))
    (tmp_path / "c/iselwatch.toml").write_text("[limits]\nfunction_bytes_percent = 10")
    compare = ("compare", "c", "--target=aarch64", "--no-execute", "--base=llc-22", "--commit=abc", "--head")

    def head(name, nops, *failing):
        longer = rf's/^ *ret .*/ call void asm sideeffect "{";".join(["nop"] * nops)}", ""()\n&/'
        tests = " || ".join(f"selects {function}" for function in failing)
        return faulty_llc(tmp_path / name, f"if {tests}; then {SAYS}; fi; sed -i '{longer}' $input # {name}")

    iselwatch(*compare, head("first", 1, "one"), status=1)
    iselwatch("accept", 1, "--reason=meant so")
    iselwatch(*compare, head("rebuilt", 1, "one"))
    iselwatch(*compare, head("larger", 2, "one"), status=1)
    iselwatch(*compare, head("wider", 1, "one", "b_own"), status=1)


@pytest.mark.parametrize(
    ("glob", "name"),
    [
        ("(anonymous namespace)::f", "(anonymous namespace)::f(int)"),
        ("S::operator()", "S::operator()(int) const"),
    ],
)
def test_a_mute_takes_names_as_people_type_them(glob, name):
    assert Narrowed(function=glob, module="./m.ll", target="X86_64").covers("m.ll", "_Z1f", "x86_64", name)
    assert not Narrowed(function=glob).covers("m.ll", "_Z1g", "x86_64", "g(int)")


def test_a_regression_stays_open_until_it_is_mended_muted_or_accepted(iselwatch, sqlite_url):
    def night(number, *failing, status=0, **how):
        sides = ("--base-run", number - 1, "--head", build(f"n{number}", *failing, **how))
        return iselwatch("compare", *WHERE, *sides, "--release", number, status=status).stdout

    iselwatch("run", *WHERE, "--engine", build("n1", "three"), "--release=1")
    night(2, "three", "one", status=1)
    night(3, "three", "one", "two", status=1)
    assert "since at least 1" in night(4, "three", "one", "two")
    night(5, "three", "one", "two", how=SAYS.replace("frob", "reworded"))
    assert gauges(sqlite_url, "new_failures") == {}
    assert gauges(sqlite_url, "open_regressions") == {("2", "1"): 1, ("3", "2"): 1}
    key = json.loads(iselwatch("changes", 4, "--format=json").stdout)[0]["head_signature"]
    iselwatch("signature", "set", key, *MUTE, "--function=one")
    assert gauges(sqlite_url, "open_regressions") == {("3", "2"): 1}
    iselwatch("signature", "set", key, "--unmute")
    night(6, "one", "two")
    iselwatch("accept", 2, "--reason=meant so")
    assert gauges(sqlite_url, "open_regressions") == {("2", "1"): 1}
    with open("m.ll", "a") as module:
        module.write("; captured anew\n")
    night(7, "one", "two")
    with closing(open_database(sqlite_url)) as db, db.write() as conn:
        for table, last in ((runs, 6), (comparisons, 6)):
            conn.execute(
                update(table).where(table.c.id <= last).values(finished_at=now() - timedelta(days=9))
            )
    iselwatch("prune", "--older-than", 5)
    assert [run["id"] for run in iselwatch.json("runs")] == [7, 2, 1]
    assert sum(gauges(sqlite_url, "open_regressions").values()) >= 1
    iselwatch("run", *WHERE, "--engine", build("n8"), "--release=8")
    assert gauges(sqlite_url, "open_regressions") == {}


def test_a_run_without_a_stage_neither_opens_nor_ends_a_regression_of_that_stage(iselwatch, sqlite_url):
    late = f'case "$*" in *-filetype=obj*) {SAYS};; esac'

    def night(number, *failing, flags=()):
        engine = build(f"n{number}", *failing, how=late)
        iselwatch("run", *WHERE[:2], "--engine", engine, "--release", number, *flags)
        statuses = [row["status"] for row in iselwatch.json("history")["rows"]]
        return statuses, gauges(sqlite_url, "open_regressions")

    night(1, "one", flags=["--no-finish"])
    assert night(2, "one") == (["failing"], {})
    assert gauges(sqlite_url, "new_signatures") == {}
    assert night(3, "one", "two") == (["failing"], {("3", "2"): 1})
    assert night(4, "one", "two", flags=["--no-finish"]) == (["failing"], {("3", "2"): 1})
    assert night(5) == (["fixed"], {})
    assert "Other stages were run from 2, 4, 5 on" in iselwatch("trend").stdout
