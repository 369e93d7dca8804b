"""The steps of the GitHub Actions example, run against a service. Only LLVM's build is stood in for."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from iselwatch_testing.commands import environment
from iselwatch_testing.engines import script
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.servers import Process, Stack
from iselwatch_testing.shards import CASES

WORKFLOW = Path(__file__).resolve().parents[2] / "examples/github-actions/isel-gate.yaml"
JOBS = yaml.safe_load(WORKFLOW.read_text())["jobs"]


@pytest.mark.parametrize("result", ["success", "skipped", "failure", "cancelled"])
def test_the_required_check_passes_only_on_a_verdict(result):
    gate = JOBS["gate"]
    assert (gate["if"], gate["needs"], gate["runs-on"]) == ("always()", "select", "ubuntu-latest")
    (step,) = gate["steps"]
    assert step["env"] == {"RESULT": "${{ needs.select.result }}"}
    done = subprocess.run(["/bin/bash", "-ec", step["run"]], env={"RESULT": result}, capture_output=True)
    assert (done.returncode == 0, b"fork" in done.stdout) == (result == "success", result == "skipped")


def start_pull_request(folder, checkout, context):
    """The job's steps as one script, so that its worker is in a process group that the test can end."""

    def filled(variables):
        return {
            name: re.sub(r"\$\{\{ (\S+) }}", lambda found: context[found[1]], value)
            for name, value in variables.items()
        }

    folder.mkdir()
    shutil.copytree(checkout, folder / "checkout")
    script(folder / "bin/cmake", "mkdir -p build/bin")
    script(folder / "bin/ninja", 'cp llc build/bin/llc; echo "# built in $PWD" >> build/bin/llc')
    job, env = JOBS["select"], environment(allow_write=None) | {"RUNNER_TEMP": str(folder)}
    env |= {f"GITHUB_{name[7:].upper()}": value for name, value in context.items() if name[:7] == "github."}
    env |= {"GITHUB_ENV": f"{folder}/env", "GITHUB_STEP_SUMMARY": f"{folder}/summary.md"} | filled(job["env"])
    env["PATH"] = f"{folder}/bin{os.pathsep}{env['PATH']}"
    lines = ['set -ae; touch "$GITHUB_ENV"']
    for number, step in enumerate(job["steps"]):
        is_due = step.get("if") in (None, "github.event_name == 'pull_request'")
        if is_due and "run" in step and step["name"] != "Install iselwatch":
            (folder / f"step{number}").write_text(step["run"])
            variables = " ".join(f"{name}='{value}'" for name, value in filled(step.get("env", {})).items())
            lines.append(f'. "$GITHUB_ENV"; {variables} bash -e ../step{number}')
    return Process(["bash", "-c", "\n".join(lines)], folder / "log", cwd=folder / "checkout", env=env)


def test_a_pull_request_gets_a_verdict_whether_its_base_is_unknown_or_built_twice(
    tmp_path, postgres, pgbouncer, broker
):
    checkout, corpus = tmp_path / "llvm", CASES / "failures/frem-ppcf128.ll"
    git = [need("git"), "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for llc in ("llc-19", "llc-22"):
        script(checkout / "llc", f'exec {need(llc)} "$@"')
        for command in (["init"], ["add", "llc"], ["commit", "--no-gpg-sign", "-m", llc]):
            subprocess.run([*git, *command], check=True, capture_output=True)
    db = pgbouncer.before(postgres.new_database("SQL_ASCII"))
    redis_url = f"{broker.url}?db=2&health_check_interval=10"
    with Stack(tmp_path, db, redis_url) as stack:
        ForkedIselwatch(**stack.client_settings)("upload", corpus, "--corpus=postgres")
        context = {
            "github.sha": subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip(),
            "github.event_name": "pull_request",
            "github.event.number": "7",
            "github.head_ref": "topic",
            "github.run_id": "100",
            "vars.ISELWATCH_SERVER": stack.url,
            "secrets.ISELWATCH_TOKEN": stack.token,
            "secrets.ISELWATCH_DB": db,
            "secrets.ISELWATCH_BROKER": redis_url,
        }
        for attempt in "12":
            job = start_pull_request(tmp_path / attempt, checkout, context | {"github.run_attempt": attempt})
            stack.workers.append(job)
            assert job.process.wait(300) == 1, job.log.read_text()
            assert "frem_ppcf128" in (tmp_path / attempt / "summary.md").read_text()
        bases = [each["base"]["engine"] for each in stack.get("/comparisons")["items"]]
        assert len({base["digest"] for base in bases}) == 2
        assert {base["version"][:2] for base in bases} == {"19"}
