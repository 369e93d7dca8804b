"""Ranking and grouping what changed, and asking about it from Python and in SQL."""

import pytest
from sqlalchemy import text

from iselwatch import Client
from iselwatch_services.comparisons.search import PairQuery
from iselwatch_services.paging import every_item
from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.engines import faulty_llc
from iselwatch_testing.programs import need
from iselwatch_testing.shards import CASES

# From LLVM 16 to 22, x86 lost its opcodes for short immediates, and a half's sign got dearer in between.
RENAMED = """
define i64 @add(i64* %p) {
  %a = load i64, i64* %p
  %b = add i64 %a, 5
  store i64 %b, i64* %p
  ret i64 0
}
define i1 @compare(i32* %p) {
  %a = load i32, i32* %p
  %b = icmp sgt i32 %a, 7
  ret i1 %b
}
"""


def scaled(name, factor):
    return f"define i64 @{name}(i64 %a) {{\n  %m = mul i64 %a, {factor} ; {name}\n  ret i64 %m\n}}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_renamed_opcodes_make_no_group_and_the_same_code_is_one_line(iselwatch, tmp_path):
    (tmp_path / "m.ll").write_text(RENAMED + (CASES / "quality/x86-half-clear-sign.ll").read_text())
    compare = ("compare", "m.ll", "--target=x86_64", "--base", need("llc-16"), "--head", need("llc-19"))
    report = iselwatch.json(*compare, "--no-execute")
    assert report["targets"][0]["renames"]["ADD64mi8"] == "ADD64mi32"
    same, real = report["changes"]
    assert (same["group"], same["count"], real["smallest"]["function"]) == ("same-code", 2, "magnitude")
    page = iselwatch("report", 1).stdout
    assert "with the same finished code: 2  (iselwatch changes 1 --group same-code)" in page
    assert "@compare" not in page and "Grew most: m.ll @magnitude" in page and "+  call" in page

    def names(*flags):
        return [line["function"] for line in iselwatch.json("changes", 1, *flags)]

    assert names("--group", "same-code") == ["add", "compare"]
    assert names("--group", real["group"]) == names("--differs=code") == names("--top=1") == ["magnitude"]
    assert names("--sort=instructions") == ["magnitude", "add", "compare"]
    assert "compare with --cycles" in iselwatch.error("changes", 1, "--sort=cycles")
    assert "must be one of bytes" in iselwatch.error("changes", 1, "--sort=size")
    [call] = iselwatch("stats", "calling", 2, "__trunc*", "--format=csv").stdout.splitlines()[1:]
    assert call.startswith("x86_64,m.ll,magnitude,__truncsfhf2")
    assert "Close to it: __truncsfhf2" in iselwatch("stats", "calling", 2, "truncsfhf2").stdout
    opcodes = iselwatch("stats", "opcode-changes", 1, "--format=csv").stdout.splitlines()
    assert {"x86_64,ADD64mi8,-1,0,1,0,1,ADD64mi32", "x86_64,ADD64mi32,1,1,0,1,0,"} <= set(opcodes)
    unfinished = iselwatch.json(*compare, "--no-finish")["changes"]
    assert (unfinished[0]["group"], unfinished[0]["count"]) == ("same-opcodes", 2)


def test_an_opcode_that_is_gone_is_no_rename_if_the_code_differs(iselwatch, tmp_path):
    (tmp_path / "m.ll").write_text("define i32 @f(i32 %a, i32 %b) {\n %r = xor i32 %a, %b\n ret i32 %r\n}")
    head = faulty_llc(tmp_path / "llc", 'sed -i "s/= xor/= or/" "$input"')
    report = iselwatch.json(
        "compare", "m.ll", "--target=riscv64", "--base=llc-22", "--head", head, "--no-execute"
    )
    assert (report["targets"][0]["renames"], report["changes"][0]["removed"]) == ({}, ["XOR"])


@pytest.mark.parametrize(
    ("case", "target", "good", "bad"),
    [
        ("x86-select-store-masked", "x86_64-linux-gnu:znver2", "llc-19", "llc-22"),
        ("x86-half-clear-sign", "x86_64-linux-gnu:x86-64", "llc-16", "llc-19"),
    ],
)
def test_slower_code_has_more_cycles(iselwatch, tmp_path, case, target, good, bad):
    (tmp_path / "p.toml").write_text("[limits]\ncycles_percent = 20")
    sides = ("--base", need(good), "--head", need(bad), "--no-execute", "--policy=p.toml")
    page = iselwatch("compare", CASES / f"quality/{case}.ll", "--target", target, *sides, status=1).stdout
    assert "cycles_percent allows 20%" in page and "estimate of cycles: 1" in page
    [line] = iselwatch.json("changes", 1, "--sort=cycles")
    assert line["head_cycles"] > 1.2 * line["base_cycles"]


def test_a_loop_weighs_more_than_what_stands_beside_it(iselwatch, tmp_path):
    body = "  %s = phi i64 [%a, %entry], [%m, %loop]\n  %m = mul i64 %s, %b\n  %c = icmp ult i64 %m, %n\n"
    (tmp_path / "m.ll").write_text(
        "define i64 @once(i64 %s, i64 %b) {\n  %m = mul i64 %s, %b\n  ret i64 %m\n}\n"
        "define i64 @often(i64 %a, i64 %b, i64 %n) {\nentry:\n  br label %loop\nloop:\n"
        f"{body}  br i1 %c, label %loop, label %end\nend:\n  ret i64 %m\n}}"
    )
    head = faulty_llc(tmp_path / "llc", 'sed -i "s/= mul/= udiv/" "$input"')
    targets = ("--target=aarch64", "--target=riscv64")
    iselwatch("compare", "m.ll", *targets, "--base=llc-22", "--head", head, "--no-execute", "--cycles")
    for target in targets:
        often, once = iselwatch.json("changes", 1, "--sort=cycles", target)
        growths = [line["head_cycles"] - line["base_cycles"] for line in (often, once)]
        assert often["function"] == "often" and growths[0] > 4 * growths[1] > 0


def every_answer(backend, report):
    filters = [
        *({"change": change} for change in ("new_failure", "fixed", "still_failing", "changed")),
        *({"stage": "selection"}, {"differs": "code"}, {"differs": "selection"}, {"function": "grows*"}),
        *({"module": "*.ll"}, {"signature": report.fixes[0].signature}, {"group": report.changes[0].group}),
    ]
    return [
        list(every_item(lambda page: backend.list_changes(1, page), PairQuery(**each, sort=sort, limit=1)))
        for each in filters
        for sort in (None, "instructions")
    ]


def test_python_and_sql_answer_as_the_command_does(db_url, tmp_path):
    need("qemu-aarch64")
    for side, extra in (("old", scaled("gone", 3)), ("new", scaled("fresh", 3))):
        (tmp_path / side).mkdir()
        functions = [scaled(f"grows{n}", 2 << n) for n in range(3)]
        functions += [scaled(name, 77) for name in ("wrong", "broken", "mended", "standing")]
        (tmp_path / side / "m.ll").write_text("".join(functions) + scaled("same", 9) + extra)
    (tmp_path / "p.toml").write_text("[limits]\nfunction_bytes_percent = 10")
    fail = "&& { echo 'LLVM ERROR: no' >&2; exit 1; }"
    base = faulty_llc(tmp_path / "base", f"{{ selects mended || selects standing; }} {fail}")
    nop = r" call void asm sideeffect \"nop\", \"\"()\n"
    changes = f"/@wrong(/,/}}/s/, 77/, 78/; /@grows[12](/,/}}/s/^ *ret i64 %m/{nop}&/"
    head = faulty_llc(
        tmp_path / "head", f'{{ selects broken || selects standing; }} {fail}\nsed -i "{changes}" "$input"'
    )
    with Client(db=db_url, jobs=1) as client:
        new, old = client.upload(tmp_path / "new"), client.upload(tmp_path / "old")
        report = client.compare(new, base=base, head=head, targets=["aarch64"], policy=tmp_path / "p.toml")
        assert list(dict(report.counts).values()) == [2, 1, 1, 2, 3, 0]
        assert [breach.function for breach in report.gate.breaches] == ["grows1", "grows2"]
        assert list(client.changes(1, stage="execution").function) == ["wrong"]
        assert list(client.changes(1, stage="selection").function) == ["broken", "mended", "standing"]
        client.compare(new, base=base, base_corpus=old, head=report.head.id, execute=False)
        client.compare(base=client.run(new, engine=base, targets=["riscv64"]).run, head=report.head.id)
        backend, db = client._backend, open_database(db_url)
        for comparison, count in ((1, 9), (2, 10), (3, 18)):
            lines = [
                line
                for query in (PairQuery(sort="bytes", limit=2), PairQuery(change="unchanged"))
                for line in every_item(lambda page, n=comparison: backend.list_changes(n, page), query)
            ]
            assert [line.function for line in lines[:2]] == ["grows1", "grows2"] or count == 18
            with db.read() as conn:
                rows = conn.execute(
                    text(f"SELECT * FROM named_changes WHERE comparison = {comparison}")
                ).all()
            shared = sorted(set(rows[0]._fields) & set(type(lines[0]).model_fields))
            told = [{tuple(getattr(it, name) for name in shared) for it in side} for side in (rows, lines)]
            assert len(shared) == 15 and len(rows) == len(lines) == count and told[0] == told[1]
        with db.read() as conn:
            named = text(
                "SELECT function, outcome, bytes FROM named_results WHERE run = 2 AND target = 'aarch64'"
            )
            rows = {tuple(row) for row in conn.execute(named)}
        results = client.results(2).set_index("function")
        assert len(rows) == 9 and {("broken", results.outcome["broken"], None), ("same", "ok", 8)} <= rows
        indexed = every_answer(backend, report)
        with db.write() as conn:  # as a comparison that 0.1.0 stored
            conn.execute(text("UPDATE comparisons SET is_indexed = NULL"))
            conn.execute(text("DELETE FROM differences"))
        assert every_answer(backend, report) == indexed and all(indexed)
        db.close()


def test_cycles_leave_out_wrong_code_and_further_copies(iselwatch, tmp_path):
    need("qemu-aarch64")
    (tmp_path / "c").mkdir()
    inline = scaled("inline", "%a").replace("define", "define linkonce_odr")
    for name, more in (("a", scaled("wrong", 77)), ("b", "")):
        (tmp_path / f"c/{name}.ll").write_text(inline + more)
    longer = r'/@inline(/,/}/s/^ *ret .*/ call void asm sideeffect "nop", ""()\n&/'
    head = faulty_llc(tmp_path / "llc", f"sed -i 's/, 77/, 78/; {longer}' $input")
    report = iselwatch.json(
        "compare", "c", "--target=aarch64", "--base=llc-22", "--head", head, "--cycles", status=1
    )
    line = iselwatch.json("changes", 1, "--function=inline")[0]
    assert report["cycles"][0]["head_cycles"] == line["head_cycles"]
