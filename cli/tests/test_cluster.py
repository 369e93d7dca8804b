"""Which worker does what."""

import json

from iselwatch_testing.engines import faulty_llc, plain_functions
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.servers import Stack
from iselwatch_testing.shards import CASES


def test_a_pull_request_is_gated_against_a_stored_baseline(tmp_path, postgres, broker):
    need("llc-19"), need("llc-22")
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    (corpus / "frem.ll").write_bytes((CASES / "failures/frem-ppcf128.ll").read_bytes())
    with Stack(tmp_path, postgres.new_database(), broker.url) as stack:
        client = ForkedIselwatch(**stack.client_settings)
        run = ("run", corpus, "--target=aarch64", "--engine")
        assert "no worker offers engine 'main'" in client.error(*run, "main")

        (nightly,) = stack.start_workers(
            "--engine", "main=llc-19", "-j1", "--ephemeral", "--alive-file", tmp_path / "alive"
        )
        client(*run, "main", "--branch", "main", "--commit", "abc123")
        assert nightly.process.wait(60) == 0
        assert (tmp_path / "alive").exists()
        done = [json.loads(line) for line in nightly.log.read_text().splitlines() if "job done" in line]
        assert [(entry["kind"], entry["runs"]) for entry in done] == [
            ("probe", [1]),
            ("list", [1]),
            ("select", [1]),
        ]

        (tmp_path / "builds").mkdir()
        stack.start_workers("--watch", tmp_path / "builds", "-j1")
        faulty_llc(tmp_path / "builds/pr7", "")
        compare = (
            "compare",
            corpus,
            "--base=main",
            "--head=pr7",
            "--target=aarch64",
            "--wait-for-worker=100",
        )
        report = client.json(*compare, "--pull-request=7", status=1)
        assert report["counts"]["new_failure"] == 1
        assert (report["base"]["engine"]["version"][:2], report["head"]["labels"]["pull_request"]) == (
            "19",
            "7",
        )

        (corpus / "new.ll").write_text(plain_functions("f"))
        assert "no worker offers engine 'main', and its stored results" in client.error(*compare)
        assert [len(stack.get("/runs", **only)["items"]) for only in ({}, {"commit": "abc123"})] == [2, 1]
