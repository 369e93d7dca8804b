"""Triage through the API, on workers."""

import hashlib
from pathlib import Path

import pytest
from sqlalchemy import func, select

from iselwatch import Client, InputError
from iselwatch_services.store.schema import jobs
from iselwatch_testing.burying import bury
from iselwatch_testing.engines import calls, faulty_llc, plain_functions
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.servers import Stack, wait_until

CASES = Path(__file__).parents[2] / "examples" / "cases" / "upgrades"
LRINT = (CASES / "riscv-half-lrint.ll").read_text()
TARGET = ["--target", "riscv32-unknown-elf"]


def finished(stack, count):
    def found():
        reductions = stack.get("/reductions")["items"]
        return len(reductions) >= count and all(r["finished_at"] for r in reductions) and reductions

    return wait_until(found, "the reductions")


def test_a_cluster_finds_the_causes_under_a_vague_signature(tmp_path, postgres, broker):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    (corpus / "a.ll").write_text(bury(LRINT, "quantise", 20))
    (corpus / "b.ll").write_text(LRINT.replace("quantise", "another"))
    (corpus / "c.ll").write_text(LRINT.replace("lrint", "lround"))
    with Stack(tmp_path, postgres.new_database(), broker.url, auto_reduce=True) as stack:
        offered = [f"--engine=good={need('llc-22')}", f"--engine=bad={need('llc-19')}", "--engine=bundled"]
        stack.start_workers(*offered, "-j", 1)
        iselwatch = ForkedIselwatch(**stack.client_settings)
        iselwatch("compare", corpus, "--base", "good", "--head", "bad", *TARGET, status=1)
        reductions = finished(stack, 3)
        assert {(r["state"], r["automatic"], r["base"]["name"]) for r in reductions} == {
            ("finished", True, "good")
        }
        [signature] = {r["case"]["signature"] for r in reductions}
        causes = iselwatch.json("causes", signature)
        assert [(c["cause"], c["count"], c["smallest"]["case"]["ir_instructions"]) for c in causes] == [
            ("llvm.lrint on half", 2, 2),
            ("llvm.lround on half", 1, 2),
        ]
        assert "| LLVM 22." in stack.get(f"/reductions/{reductions[0]['id']}/report")["markdown"]

        subject = [corpus / "c.ll", "--function", "quantise", *TARGET]
        found = iselwatch.json(
            "bisect", *subject, "--engine", "bundled", "--engine", "good", "--engine", "bad"
        )
        assert (found["last_good"], found["first_bad"]) == ("good", "bad")
        assert [step["reused"] for step in found["steps"]] == [False, True, True]
        assert stack.get("/bisections", module="c.ll", function="quantise")["items"] == [found]
        assert iselwatch.json("explain", *subject, "--engine", "bundled")["outcome"] == "ok"

        with Client(stack.url, stack.token) as client:
            place = {"function": "quantise", "target": TARGET[1]}
            assert client.bisect(corpus / "c.ll", **place, engines=["good", "bad"]).first_bad == "bad"
            assert client.explain(corpus / "c.ll", **place, engine="bundled").blocks
            reduction = client.reduce(corpus / "c.ll", **place, engine="bad")
            assert (reduction.module, reduction.case.signature) == ("c.ll", signature)
            assert reduction.case.ir in client.bug_report(reduction.id).lit_test
            assert list(client.reductions(module_digest=reduction.module_digest).automatic) == [False, True]
            assert [cause.count for cause in client.causes(signature)] == [2, 1]
            (tmp_path / "p.toml").write_text(
                f'[[known_failure]]\nsignature = "{signature}"\nreason = "filed"'
            )
            assert client.compare(base=1, head=2, policy=tmp_path / "p.toml").gate.excused == 3
            with pytest.raises(InputError, match="selects the function"):
                client.reduce(corpus / "c.ll", **place, engine="good")

        digest = hashlib.sha256((corpus / "c.ll").read_bytes()).hexdigest()
        request = {"module_digest": digest, "function": "quantise", "target": TARGET[1], "engine": "bad"}
        for wrong, status in [
            ({"engine": need("llc-19")}, 404),
            ({"base": "good -print-after-all"}, 404),
            ({"target": "riscv32 -o /tmp/x"}, 422),
            ({"module_digest": "0" * 64}, 404),
            ({"flags": "-O0"}, 422),
        ]:
            assert stack.http.post("/api/v1/reductions", json=request | wrong).status_code == status

        stack.http.post("/api/v1/prune", json={"older_than_days": 0}).raise_for_status()
        assert [stack.get(path)["items"] for path in ("/bisections", "/explanations")] == [[], []]


def test_an_automatic_reduction_steps_aside_for_a_run(tmp_path, sqlite_url):
    gate = tmp_path / "slow"
    engine = faulty_llc(
        tmp_path / "llc", f'[ -e {gate} ] && grep -q "^target triple" "$input" && sleep 0.5', "llc-19"
    )
    (tmp_path / "failing.ll").write_text(bury(LRINT, "quantise"))
    (tmp_path / "plain.ll").write_text(plain_functions(["f"]))
    arguments = ["--engine", f"e={engine}", "-j", "1"]
    gate.touch()
    with Stack(tmp_path, sqlite_url, serve_arguments=arguments, auto_reduce=True) as stack:
        iselwatch = ForkedIselwatch(**stack.client_settings)
        iselwatch("run", tmp_path / "failing.ll", "--engine", "e", *TARGET)
        wait_until(
            lambda: any(r["case"] for r in stack.get("/reductions")["items"]), "the reduction to start"
        )
        iselwatch("run", tmp_path / "plain.ll", "--engine", "e", *TARGET)
        assert stack.get("/reductions/1")["state"] in ("queued", "running")
        gate.unlink()
        [reduction] = finished(stack, 1)
        assert (reduction["case"]["original_ir_instructions"], reduction["case"]["ir_instructions"]) == (
            200,
            2,
        )
        with stack.db.read() as conn:
            assert conn.scalar(select(func.count()).where(jobs.c.kind == "reduce")) > 1


def test_cancelling_frees_the_worker_and_the_question_can_be_asked_again(tmp_path, sqlite_url):
    gate = tmp_path / "hold"
    engine = faulty_llc(tmp_path / "llc", f"[ -e {gate} ] && sleep 600", "llc-19")
    gate.touch()
    with Stack(tmp_path, sqlite_url, serve_arguments=["--engine", f"e={engine}", "-j", "1"]) as stack:
        digest = hashlib.sha256(LRINT.encode()).hexdigest()
        stack.http.put(f"/api/v1/modules/{digest}", content=LRINT).raise_for_status()
        subject = {
            "module_digest": digest,
            "function": "quantise",
            "target": TARGET[1],
            "options": {"timeout": 600},
        }

        def post(path, **request):
            answer = stack.http.post(f"/api/v1{path}", json=subject | request if request else None)
            return answer.raise_for_status().json()

        post("/reductions", engine="e")
        wait_until(lambda: calls(engine), "the engine to start")
        post("/explanations", engine="e")
        post("/bisections", engines=["e"])
        for kind in ("explanations", "bisections", "reductions"):
            assert [post(f"/{kind}/1/cancel")["state"] for _ in range(2)] == ["cancelled"] * 2
            assert stack.http.post(f"/api/v1/{kind}/9/cancel").status_code == 404
        gate.unlink()
        assert post("/bisections", engines=["e"])["id"] == 2
        assert wait_until(lambda: stack.get("/bisections/2")["first_bad"], "the second bisection") == "e"
        assert post("/bisections/2/cancel")["state"] == "finished"
        assert stack.get("/reductions/1")["state"] == "cancelled" and not stack.get("/queues")
