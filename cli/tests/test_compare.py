"""`run` and `compare` on one machine, as a user types them."""

import json
import re
import subprocess

import pytest

from iselwatch_testing.engines import calls, faulty_llc, plain_functions
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.servers import wait_until
from iselwatch_testing.shards import CASES

CONSTANT = "define i64 @constant() {\n  ret i64 305419896\n}\n"  # ADDIW on 19, ADDI on 22


@pytest.fixture(autouse=True)
def llcs():
    need("llc-19"), need("llc-22")


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "corpus"
    folder.mkdir()
    for name in ("frem-ppcf128", "lround-f16", "named-register", "invalid-dominance"):
        (folder / f"{name}.ll").write_bytes((CASES / f"failures/{name}.ll").read_bytes())
    for name in ("one.ll", "copy of one.ll"):
        (folder / name).write_text(CONSTANT + plain_functions("f"))
    return folder


@pytest.fixture
def module(tmp_path):
    (tmp_path / "m.ll").write_text(plain_functions("fg"))
    return tmp_path / "m.ll"


def test_a_comparison_from_end_to_end(db_url, corpus):
    iselwatch = ForkedIselwatch(db=db_url)
    report = iselwatch.json(
        "compare", corpus, "--base", "llc-19", "--head", "new=llc-22", "--target", "riscv64", status=1
    )
    assert report["verdict"] == "fail"
    assert report["counts"] == {
        "new_failure": 1,
        "fixed": 1,
        "still_failing": 1,
        "changed": 2,
        "unchanged": 2,
        "not_compared": 1,
    }
    assert report["not_compared"] == {"unreadable": 1}

    (new,) = report["new_failures"]
    assert (new["outcome"], new["smallest"]["module"]) == ("legalize-error", "frem-ppcf128.ll")
    assert new["smallest"]["message"] in iselwatch.shell(new["smallest"]["reproduce"]).stderr
    assert [fix["smallest"]["function"] for fix in report["fixes"]] == ["lround_f16"]
    assert [(change["base"]["outcome"], change["head"]["outcome"]) for change in report["kind_changes"]] == [
        ("crash", "diagnostic")
    ]
    (group,) = report["changes"]
    assert (group["removed"], group["added"], group["count"]) == (["ADDIW"], ["ADDI"], 2)
    assert "+    %1 = ADDI %0, 1656" in group["diff"].splitlines()

    base, head = report["base"]["id"], report["head"]["id"]
    text = iselwatch("compare", "--base-run", base, "--head-run", head, status=1).stdout
    sections = [
        "FAIL",
        "Compared 7 of 8",
        "New failures",
        "Fixed",
        "Failing in another way",
        "Instructions",
        "Changed",
    ]
    assert re.findall(f"^({'|'.join(sections)})", text, re.MULTILINE) == sections

    rows = {(row["module"], row["function"]): row for row in iselwatch.results(head, "--full")}
    assert len(rows) == 8
    selected = rows["one.ll", "constant"]
    assert (selected["target"], selected["outcome"], selected["signature"]) == ("riscv64", "ok", None)
    assert (selected["opcodes"], selected["ir"]) == (["LUI", "ADDI", "COPY", "PseudoRET"], CONSTANT.strip())
    assert selected["select_us"] > 0
    assert rows["invalid-dominance.ll", "use_before_def"]["message"].startswith("invalid-dominance.ll: ")
    fixed = iselwatch.json("changes", report["comparison"], "--change", "fixed")
    assert [pair["function"] for pair in fixed] == ["lround_f16"]


def test_stored_opcodes_are_those_of_llc_itself(iselwatch, tmp_path):
    source = """int gcd(int a, int b) { while (b) { int t = a % b; a = b; b = t; } return a; }
        float half(float x) { return x / 2; }"""
    bitcode = tmp_path / "m.bc"
    clang = [
        need("clang-19"),
        "--target=x86_64-linux-gnu",
        "-O2",
        "-c",
        "-emit-llvm",
        "-xc",
        "-",
        "-o",
        bitcode,
    ]
    subprocess.run(clang, input=source, text=True, check=True)
    run = iselwatch.json("run", bitcode, "--engine", "llc-19", "--target", "x86_64")["run"]
    direct = subprocess.check_output(
        ["llc-19", "-O2", "-relocation-model=static", "-stop-after=finalize-isel", bitcode, "-o", "-"],
        text=True,
    )
    bodies = [body.partition("\n...")[0] for body in direct.split("\nbody:")[1:]]
    opcodes = [re.findall(r"^    (?:.*? = )?(?:[a-z]+ )*([A-Z]\w+)", body, re.MULTILINE) for body in bodies]
    assert [row["opcodes"] for row in iselwatch.results(run)] == opcodes
    assert "IDIV32r" in opcodes[0]


def test_only_what_is_missing_is_selected(db_url, tmp_path):
    iselwatch, llc = ForkedIselwatch(db=db_url), faulty_llc(tmp_path / "llc", "")
    for name in "abc":
        (tmp_path / f"{name}.ll").write_text(plain_functions(name))

    def selections(*more):
        before = len(calls(llc))
        iselwatch("run", tmp_path, "--engine", llc, "--target", "x86_64", *more)
        return len(calls(llc)) - before

    assert selections() == 3
    (tmp_path / "a.ll").write_bytes(b"\xef\xbb\xbf" + plain_functions("a").replace("\n", "\r\n").encode())
    (tmp_path / "b.ll").write_text(plain_functions("bz"))
    assert selections() == 1
    assert selections("--no-cache") == 3
    assert [len(iselwatch.results(run)) for run in (1, 3)] == [3, 4]


def test_a_killed_run_is_taken_up_where_it_stopped(iselwatch, tmp_path):
    llc = faulty_llc(tmp_path / "llc", '[ $(wc -l < "$0.calls") = 3 ] && sleep 600')
    for name in "abcd":
        (tmp_path / f"{name}.ll").write_text(plain_functions(name))
    arguments = ("run", tmp_path, "--engine", llc, "--target", "x86_64", "-j", 1)
    command = iselwatch.start(*arguments)
    wait_until(lambda: len(calls(llc)) == 3, "the third shard")
    command.kill()
    iselwatch.finish(command, -9)
    assert [row["outcome"] for row in iselwatch.results(iselwatch.json(*arguments)["run"])] == ["ok"] * 4
    assert len(calls(llc)) == 5


def test_a_new_failure_that_does_not_repeat_fails_the_gate_as_flaky(iselwatch, tmp_path, module):
    llc = faulty_llc(tmp_path / "llc", 'if [ ! -e "$0.healed" ] && selects g; then kill -SEGV $$; fi')
    iselwatch("run", module, "--engine", llc, "--target", "x86_64")
    (tmp_path / "llc.healed").touch()
    compare = ("compare", module, "--base", "llc-22", "--head", llc, "--target", "x86_64")
    report = iselwatch.json(*compare, status=1)
    assert [(group["smallest"]["function"], group["flaky"]) for group in report["new_failures"]] == [("g", 1)]
    assert [(pair["change"], pair["flaky"]) for pair in iselwatch.json("changes", 1)] == [
        ("new_failure", True)
    ]
    assert iselwatch.json(*compare)["counts"]["unchanged"] == 2  # a flaky shard is not reused


def test_runs_that_share_little_say_so(iselwatch, tmp_path, module):
    (tmp_path / "other.ll").write_text(plain_functions("h"))
    iselwatch("run", module, "--engine", "llc-19", "--target", "x86_64", "--target", "aarch64")
    iselwatch("run", tmp_path, "--engine", "llc-19", "--target", "x86_64-linux-gnu:x86-64:::static")
    report = iselwatch.json("compare", "--base-run", 1, "--head-run", 2)
    assert (report["counts"]["unchanged"], report["not_compared"]) == (2, {"one_sided": 3})
    assert "different corpora" in report["warnings"][0]


def test_nothing_compared_is_no_verdict(iselwatch, tmp_path):
    (tmp_path / "junk.ll").write_text("no IR\n")
    report = iselwatch.json(
        "compare", tmp_path, "--base", "llc-19", "--head", "llc-22", "--target", "x86_64", status=3
    )
    assert (report["verdict"], report["counts"]["not_compared"]) == ("undetermined", 1)
    (row,) = iselwatch.results(1)
    assert (row["function"], row["outcome"]) == (None, "parse-error")
    assert row["message"].startswith("junk.ll:1:1: ")


def test_odd_text_is_stored_and_shown_as_text(db_url, tmp_path):
    name = "".join(f"{index * 7919:x}" for index in range(1500)) + "\x1b[2J'); --"
    (tmp_path / "m.ll").write_text(plain_functions([f'"{name}"']))
    llc = faulty_llc(tmp_path / "llc", r"printf 'LLVM ERROR: \0 \377 \033[31m [/bold]\n' >&2; exit 1")
    iselwatch = ForkedIselwatch(db=db_url)
    assert "\x1b" not in iselwatch("run", tmp_path, "--engine", llc, "--target", "x86_64").stdout
    (row,) = iselwatch.results(1)
    assert (row["function"], row["message"]) == (name, "LLVM ERROR: \\x00 \\xff \x1b[31m [/bold]")


def test_pruning_spares_what_other_runs_share(db_url, tmp_path, module):
    iselwatch = ForkedIselwatch(db=db_url)
    (tmp_path / "bad.ll").write_bytes((CASES / "failures/mixed.ll").read_bytes())
    iselwatch("run", tmp_path, "--engine", "llc-22", "--target", "x86_64", "--target", "aarch64")
    iselwatch("run", tmp_path, "--engine", "llc-22", "--target", "aarch64")
    before = iselwatch.results(2, "--full")
    iselwatch("delete", 1)
    assert "runs: 0, shards: 2" in iselwatch("prune", "--older-than", 1).stdout
    assert iselwatch.results(2, "--full") == before
    failure = next(row for row in before if row["outcome"] == "cannot-select")
    assert "Cannot select" in iselwatch.shell(failure["reproduce"]).stderr
    assert "runs: 1, shards: 2" in iselwatch("prune", "--older-than", 0).stdout
    assert json.loads(iselwatch("runs", "--format=json").stdout) == []


def test_listings(iselwatch):
    assert {"bundled", "builtin", "llc-19"} <= {engine["name"] for engine in iselwatch.json("engines")}
    assert "-mtriple=riscv64-linux-gnu -mattr=+m,+a,+f,+d -target-abi=lp64d" in iselwatch("targets").stdout
