"""What a release stored opens whole in this version, and its JSON has lost nothing."""

import json
import lzma
from contextlib import closing

import pytest

from iselwatch_services.store.database import Database
from iselwatch_services.store.upgrade import upgrade
from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.old_stores import STORES, ask, restore
from iselwatch_testing.programs import need


def without_additions(now, then):
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_released_store_gives_the_same_answers_and_takes_a_new_run(release, db_url):
    kind = db_url.partition(":")[0]
    restore(STORES / release / f"{kind}.xz", db_url)
    with closing(Database(db_url)) as db:
        upgrade(db)
    said = json.loads(lzma.decompress((STORES / release / f"{kind}.json.xz").read_bytes()))
    answers = said["answers"]
    assert answers["comparisons/1/report"]["counts"]["new_failure"] > 0
    assert without_additions(ask(db_url, said["token"], answers), answers) == answers

    need("llc-19")
    report = Iselwatch(db=db_url).json("compare", "--base-run=1", "--head=llc-19")
    assert (report["verdict"], report["head"]["id"]) == ("pass", len(answers["runs"]["items"]) + 1)
    assert report["counts"]["unchanged"] > report["counts"]["changed"] == 0


def test_a_stored_call_of_an_unknown_intrinsic_becomes_a_failure(db_url):
    restore(STORES / "0.1.0" / f"{db_url.partition(':')[0]}.xz", db_url)
    with closing(Database(db_url)) as db:
        with db.write() as conn:
            of_head = "shard_id IN (SELECT job_id FROM run_jobs WHERE run_id = 2)"
            marked = conn.exec_driver_sql(
                f"UPDATE results SET suspect = true WHERE outcome = 'ok' AND {of_head}"
            )
        upgrade(db)
    report = Iselwatch(db=db_url).json("compare", "--base-run=2", "--head-run=2")
    assert (report["suspect_count"], report["counts"]["unchanged"]) == (marked.rowcount, 0)
