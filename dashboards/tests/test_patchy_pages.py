"""The pages over HTTP, where results were lost and targets are spread over several runs."""

import csv
import html
import io
import re
import shlex
from types import SimpleNamespace

import pytest

from iselwatch_dashboards.charts import LABEL_LENGTH, short_labels
from iselwatch_dashboards.templating import render
from iselwatch_services.fleet.engines import EngineIdentity
from iselwatch_services.fleet.queues import Queue
from iselwatch_services.runs import reproducers
from iselwatch_services.runs.activity import RecentShards
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.patchy import VERSIONS, await_runs, submit
from iselwatch_testing.servers import wait_until


def source(stack, address):
    return stack.http.get(address, follow_redirects=True).raise_for_status().text


def text(stack, address):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source(stack, address))).split())


def commands(stack, address):
    return list(
        map(html.unescape, re.findall(r'"command"><pre[^>]*>(.*?)</pre>', source(stack, address), re.S))
    )


def table(stack, address):
    """The file behind the first CSV link of a page."""
    link = html.unescape(re.search(r'href="([^"]*\.csv[^"]*)"', source(stack, address))[1])
    return list(
        csv.DictReader(io.StringIO(stack.http.get(link).raise_for_status().content.decode("utf-8-sig")))
    )


def function(run, module, name, target):
    return f"/runs/{run}/function?module={module}&name={name}&target={target}"


def test_lost_results_make_no_failure_new_and_a_new_message_is_no_fix(releases, patchy):
    rows = releases.get("/reports/signatures", corpus="patchy")["rows"]

    def of(words, target):
        return [row for row in rows if words in row["summary"].lower() and row["targets"] == target]

    [hidden], [new] = of("register", "x86_64"), of("llvm.scmp", "x86_64")
    assert (hidden["status"], hidden["first_seen"], new["status"]) == ("failing", VERSIONS[2], "new")
    now, before = of("register", "aarch64")
    assert (now["status"], now["was"]) == ("failing", before["signature"])
    assert (before["status"], before["fixed"], before["became"]) == ("changed", None, now["signature"])
    # One of its two functions was mended.
    assert of("unsupported library call", "aarch64")[0]["status"] == "fixed"


def test_a_lost_result_is_said_once_and_is_no_failure_of_its_run(releases, patchy):
    assert "lost lost" not in text(releases, f"/runs/{patchy.newest}/functions?outcome=lost")
    run = text(releases, f"/runs/{patchy.newest}")
    assert f"iselwatch retry {patchy.newest} --engine llc-15=/" in run
    listed = ForkedIselwatch(**releases.client_settings)("runs", "--corpus=patchy").stdout
    assert re.search(rf"^ *{patchy.newest} .* 16 +7 +release=", listed, re.M), listed
    assert "1 result was lost" in run and "lost lost" not in run
    page = text(releases, function(patchy.newest, "fadd-f80.ll", "fadd_f80", "x86_64"))
    assert "Cannot reduce: its result was lost" in page and "History of this failure" not in page


def test_a_version_keeps_the_targets_of_all_its_runs(releases, patchy):
    found = table(releases, "/functions?corpus=patchy&q=+ORDER%C2%A0")
    assert [(row["run"], row["target"], row["outcome"]) for row in found] == [
        (str(patchy.newest), "x86_64", "cannot-select"),
        (str(patchy.rerun), "aarch64", "cannot-select"),
    ]
    assert f"/runs/{patchy.newest}/targets?target=x86_64" in source(releases, f"/runs/{patchy.rerun}/targets")


def test_a_function_keeps_its_base_on_every_target(releases, patchy):
    address = function(patchy.rerun, "inline.ll", "twice", "aarch64") + f"&base={patchy.middle_arm}"
    cells = re.findall(r'<td>\s*<a href="([^"]*)"', source(releases, address))
    assert len(cells) == 6 and all(cell.endswith(f"base={patchy.middle_arm}") for cell in cells)
    other = html.unescape(next(cell for cell in cells if cell.startswith(f"/runs/{patchy.newest}/")))
    assert f'value="{patchy.middle_x86}" selected' in source(releases, other)


def test_a_history_is_in_the_order_of_its_versions(releases):
    [key] = set(releases.client.reports.function("widen", target="aarch64").signature.dropna())
    assert "first seen llc-14 1 on aarch64 last seen llc-16 1 on aarch64 fixed llc-19" in text(
        releases, f"/signatures/{key}?corpus=cases"
    )


def test_a_file_has_what_its_page_lists(releases, patchy):
    fixed = table(releases, f"/signatures?corpus=patchy&status=fixed&q=+library&changed_in={VERSIONS[2]}")
    assert [row["summary"] for row in fixed] == ["unsupported library call operation"]
    opcodes = table(releases, f"/runs/{patchy.rerun}/targets?q=ret+")
    assert [row["opcode"] for row in opcodes] == ["RET_ReallyLR"]
    returning = table(releases, f"/runs/{patchy.rerun}/functions?opcode=RET_ReallyLR")
    assert sum(int(row["count"]) for row in returning) == int(opcodes[0]["count"])


def test_a_file_of_the_functions_that_select_an_opcode_is_whole(releases, patchy, tmp_path):
    (tmp_path / "m.ll").write_text("".join(f"define void @f{n}() {{\n  ret void\n}}\n" for n in range(1001)))
    releases.client.upload(tmp_path, name="many")
    request = {"corpus": "many", "engine": "llc-22", "targets": ["aarch64"], "options": {"finish": False}}
    await_runs(releases, run := releases.http.post("/api/v1/runs", json=request).json()["id"])
    for prefix in ("", "/api/v1"):
        file = source(releases, f"{prefix}/reports/selecting.csv?run={run}&opcode=RET_ReallyLR")
        assert len(file.splitlines()) == 1 + 1001


def test_a_verdict_covers_every_target_and_is_that_of_the_corpus_s_policy(releases, patchy, tmp_path):
    releases.client.upload(releases.corpus / "<b>&odd.ll", name="sound")
    runs = [(["x86_64"], "1"), (["aarch64"], "1"), (["aarch64"], "2")]
    x86, base, head = (submit(releases, "sound", "llc-22", *each) for each in runs)
    await_runs(releases, x86, base, head)

    def compare(**sides):
        return releases.http.post("/comparisons", data=sides).headers["location"]

    (tmp_path / "p.toml").write_text("limits.bytes_percent = 50")
    lenient = releases.client.compare(base=base, head=head, policy=tmp_path / "p.toml").comparison
    assert f"Comparison {lenient} had others" in text(releases, f"/comparisons?base={base}&head={head}")
    assert compare(base=base, head=head) == compare(base=base, head=head) != f"/comparisons/{lenient}"
    assert "Compare 1 and 2 on every target" in text(releases, compare(base=base, head=head))

    itself, disjoint = compare(base=base, head=base), compare(base=x86, head=head)
    assert "are the same run" in text(releases, itself)
    assert f"Run {head} lacks x86_64" in text(releases, disjoint)
    wait_until(lambda: all(each["verdict"] for each in releases.get("/comparisons")["items"]), "the verdicts")
    assert text(releases, f"{disjoint}/changes?change=not_compared&target=x86_64").count("only in base") == 2
    first = releases.get(f"{disjoint}/changes", limit=3)
    rest = releases.get(f"{disjoint}/changes", cursor=first["next"])
    assert [line["only_in"] for line in first["items"] + rest["items"]] == ["head", "head", "base", "base"]
    versions = text(releases, "/compare?corpus=sound&before=1&after=2")
    assert "UNDETERMINED" in versions and "2 was not run on x86_64" in versions
    assert "2 was not run on x86_64" in text(releases, "/?corpus=sound")


def test_a_reproducer_needs_no_store_and_never_passes_without_its_case(
    releases, patchy, iselwatch, tmp_path, monkeypatch
):
    shell = iselwatch.shell  # with an empty store
    monkeypatch.chdir(tmp_path)
    [result] = releases.get(f"/runs/{patchy.rerun}/results", function="unknown_register")["items"]
    monkeypatch.setattr(reproducers, "LONGEST_INLINE_CASE", 10)
    with releases.db.read() as conn:
        command = reproducers.standing_alone(conn, result["reproduce"], "/cases/")
    assert shell(command).returncode
    saved = releases.http.get(command.rpartition(" ")[2])
    (tmp_path / saved.headers["content-disposition"].split('"')[1]).write_bytes(saved.content)
    assert result["message"] in shell(command).stderr
    assert shell(result["reproduce"]).returncode


def test_a_copied_command_works_with_a_server_and_without(releases, patchy, iselwatch, monkeypatch):
    reduce, explain = commands(
        releases, function(patchy.rerun, "register.ll", "unknown_register", "aarch64")
    )[-2:]
    assert "--timeout 30" in reduce and "--timeout 30" in explain
    monkeypatch.chdir(patchy.folder)
    words = [*shlex.split(reduce)[1:], "--function=absent"]  # which is found out once the engine is loaded
    for command in (iselwatch, ForkedIselwatch(**releases.client_settings)):
        assert "defines no function 'absent'" in command(*words, status=2).stderr


def test_one_job_is_not_jobs():
    queue = Queue(digest=None, names=[], queued=1, running=0, oldest_queued_at=None)
    shards = RecentShards(cache_hits=0, cache_misses=0, retries=0, lost=0)
    visitor = SimpleNamespace(scope=None, has_token=False, broker=None)
    page = render("workers.html", context=visitor, workers=[], queues=[queue], shards=shards, offered=set())
    assert "job in 1 queue" in page


@pytest.mark.parametrize(
    ("name", "kind", "flags", "command", "spec"),
    [
        ("llc-22", "llc", "-O2", "llc-22 -O2", "llc-22"),
        ("new", "llc", "-O0 -mcpu z15", "'/my llc' -O0", "new='/my llc' -O0 -mcpu=z15"),
        ("./llc -fast-isel", "llc", "-O2 -fast-isel", "/b/llc -O2 -fast-isel", "/b/llc -fast-isel"),
        ("ours", "builtin", "-O2", "iselwatch-llc -O2", "ours=builtin"),
    ],
)
def test_an_engine_is_spelt_as_a_command_takes_it(name, kind, flags, command, spec):
    assert EngineIdentity(name, "digest", kind, "1", flags, command).spec == spec


@pytest.mark.parametrize(
    "labels",
    [
        VERSIONS,
        [f"llvmorg-22-init-{number}-gabcdef012345" for number in (9, 10, 100)],
        [f"{branch}-nightly-with-assertions-{n}" for branch in ("main", "stable") for n in (1, 2)],
        ["x" * 30, "x" * 31, "x" * 32, "short"],
    ],
)
def test_long_labels_stay_apart(labels):
    short = short_labels(labels)
    assert len(set(short)) == len(labels) and max(map(len, short)) <= LABEL_LENGTH + 1
