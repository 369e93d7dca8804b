"""The order of versions, and the history of signatures."""

from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from iselwatch_services.api.metrics import versions as metrics
from iselwatch_services.errors import NotFoundError
from iselwatch_services.reports.catalog import REPORTS, build_table
from iselwatch_services.reports.tables import Table
from iselwatch_services.runs.series import release_order
from iselwatch_services.store.database import now
from iselwatch_services.store.schema import run_targets, runs
from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.histories import add_run


@pytest.fixture
def db(sqlite_url):
    db = open_database(sqlite_url)
    yield db
    db.close()


def report(db, name, **query):
    return build_table(db, name, REPORTS[name].query(**query))


def column(table, name):
    return [row[name] for row in table.rows]


def day(number):
    return datetime(2025, 1, number, tzinfo=UTC)


def test_releases_sort_as_numbers_and_candidates_come_before_the_release():
    ordered = ["9.0.1", "v10", "llvmorg-14.0.6", "22.0.0git", "22.0.0-rc2", "22.0.0-rc10", "22", "22.1.0"]
    assert sorted(ordered[1::2] + ordered[::2], key=release_order) == ordered


def test_commit_time_outranks_arrival_and_the_engines_own_number(db):
    for name, version, time in (("c", "1.0", 3), ("a", "3.0", 1), ("b", "2.0", 2)):
        add_run(db, name, version=version, commit_time=day(time))
    trend = report(db, "trend")
    assert (column(trend, "version"), trend.notes) == (["a", "b", "c"], [])


def test_release_labels_outrank_commit_time(db):
    add_run(db, "late-fix", release="18.1.8", commit_time=day(9))
    add_run(db, "next", release="19.1.0", commit_time=day(2))
    assert column(report(db, "trend"), "version") == ["18.1.8", "19.1.0"]


def test_a_trend_says_when_only_arrival_orders_it(db):
    add_run(db, "x")
    add_run(db, "y")
    assert "Only arrival orders y" in report(db, "trend").notes[0]


def test_branches_flags_and_pull_requests_stay_out_of_a_series(db):
    add_run(db, "14", version="14", flags="-O2 -opaque-pointers", branch="main")
    add_run(db, "15", version="15", branch="main")
    add_run(db, "gisel", version="16", flags="-O2 -global-isel", branch="main")
    add_run(db, "stable", version="16", branch="release")
    add_run(db, "proposal", version="16", branch="main", pull_request="7")
    assert column(report(db, "trend"), "version") == ["14", "15"]
    assert column(report(db, "trend", selector="llc -global-isel"), "version") == ["gisel"]
    assert column(report(db, "series"), "versions") == [2, 1, 1]
    with pytest.raises(NotFoundError):
        report(db, "trend", branch="mian")


def test_the_newest_run_of_a_build_stands_for_it_on_each_target(db):
    add_run(db, "x", {"a": {"s": 1}, "b": {"s": 2}}, release="7")
    add_run(db, "x", {"a": {"s": 5}})
    trend = report(db, "trend")
    assert [(r["version"], r["target"], r["failed"]) for r in trend.rows] == [("7", "a", 5), ("7", "b", 2)]


def test_a_trend_says_when_the_corpus_changed_and_gives_no_difference_across_it(db):
    for release, failed, content in (("1", 1, b""), ("2", 3, b""), ("3", 9, b"; more")):
        add_run(db, release, {"a": {"s": failed}}, release=release, content=content)
    trend = report(db, "trend")
    assert column(trend, "corpus_changed") == [False, False, True]
    assert column(trend, "failed_change") == [None, 2, None]
    assert "The corpus changed at 3" in trend.notes[0]


def test_a_signature_is_first_seen_fixed_and_comes_back(db):
    found = [{"old": 1, "gone": 4}, {"old": 1, "back": 2}, {"old": 1}, {"old": 1, "back": 3, "new": 1}]
    for index in (3, 0, 2, 1):
        add_run(db, f"e{index}", {"a": found[index]}, release=str(index))
    fields = ("signature", "status", "functions", "first_seen", "fixed", "came_back")
    assert [tuple(row[name] for name in fields) for row in report(db, "signatures").rows] == [
        ("new", "new", 1, "3", None, None),
        ("back", "returned", 3, "1", "2", "3"),
        ("old", "failing", 1, "0", None, None),
        ("gone", "fixed", 0, "0", "1", None),
    ]
    timeline = report(db, "signature", signature="back")
    assert column(timeline, "event") == [None, "first seen", "fixed", "came back"]


@pytest.mark.parametrize("later", [{"b": {}}, {"a": {"lost": 50}}])
def test_a_failure_is_not_fixed_by_not_looking(db, later):
    add_run(db, "1", {"a": {"s": 2}}, release="1")
    add_run(db, "2", later, release="2")
    assert column(report(db, "signatures"), "status") == ["failing"]


def test_the_number_of_metric_series_is_bounded(db):
    targets = {f"t{index}": {} for index in range(metrics.MAX_TARGETS + 1)}
    for corpus in range(metrics.MAX_SERIES + 1):
        for release in range(metrics.MAX_VERSIONS + 1):
            add_run(db, f"e{release}", targets, release=str(release), corpus=f"c{corpus}")
    with db.read() as conn:
        samples = [sample for family in metrics.version_metrics(conn) for sample in family.samples]
    assert len(samples) == 4_398  # the bound in docs/metrics.md, less 18 for comparisons
    assert {sample.labels["version"] for sample in samples} == set("12345")


@pytest.mark.parametrize(
    "name", ["=1+1", "+x", "-x", "@x", "\t=x", " =x", "007", "1e5", "TRUE", "'x", "1/2", "5%", "dec1"]
)
def test_a_name_stays_text_in_a_spreadsheet(name):
    table = Table(title="", notes=[], columns=["name", "n"], rows=[{"name": name, "n": -3}])
    assert table.csv() == f"name,n\r\n'{name},-3\r\n"


def test_a_trend_follows_a_run_that_was_retried(db):
    add_run(db, "e", {"a": {"lost": 5}})
    assert column(report(db, "trend"), "lost") == [5]
    with db.write() as conn:
        conn.execute(update(run_targets).values(totals={"functions": 100, "outcomes": {"ok": 100}}))
        conn.execute(update(runs).values(finished_at=now()))
    assert column(report(db, "trend"), "lost") == [0]
