"""The deployment's files, by their linters and against the limits in the code."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from iselwatch_services.defaults import MEMORY_MIB
from iselwatch_services.settings import MIB
from iselwatch_testing.programs import need
from iselwatch_workers.jobs.reduce import llvm_reduce

ROOT = Path(__file__).resolve().parents[2]


def linter(name):
    return need(f"{sys.prefix}/linters/bin/{name}")


def output_of(*command, **options):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def manifests():
    return output_of(linter("kustomize"), "build", "deploy/kubernetes")


def deployment(manifests, name):
    found = (each for each in yaml.safe_load_all(manifests) if each["kind"] == "Deployment")
    return next(each["spec"] for each in found if each["metadata"]["name"] == f"iselwatch-{name}")


def test_the_workflow_passes_its_linters():
    workflow = "examples/github-actions/isel-gate.yaml"
    assert output_of(linter("actionlint"), "-shellcheck", linter("shellcheck"), workflow) == ""


def test_the_manifests_follow_the_schemas(manifests, tmp_path):
    (tmp_path / "all.yaml").write_text(manifests)
    said = output_of(f"{sys.prefix}/bin/kubernetes-validate", "--strict", tmp_path / "all.yaml")
    assert said.count("passed for resource") == len(list(yaml.safe_load_all(manifests)))


def test_old_pods_stop_before_the_migration(manifests):
    api, worker = deployment(manifests, "api"), deployment(manifests, "worker")
    assert api["strategy"] == worker["strategy"] == {"type": "Recreate"}
    pod = api["template"]["spec"]
    (migration,) = pod["initContainers"]
    assert (migration["args"], migration["image"]) == (["db", "upgrade"], pod["containers"][0]["image"])
    assert "Job" not in {each["kind"] for each in yaml.safe_load_all(manifests)}


def test_a_worker_may_use_the_memory_that_its_limits_allow(manifests):
    (worker,) = deployment(manifests, "worker")["template"]["spec"]["containers"]
    processes = int(worker["args"][worker["args"].index("-j") + 1])
    budget = int(worker["resources"]["limits"]["memory"].removesuffix("Gi")) * 1024 * MIB
    assert budget > processes * (llvm_reduce._MEMORY + MEMORY_MIB * MIB)


def test_compose_builds_its_image_once_and_never_pulls_it():
    command = linter("docker-compose"), "-f", "deploy/compose.yaml", "--profile=*", "config", "--format=json"
    services = json.loads(output_of(*command, env={**os.environ, "POSTGRES_PASSWORD": "x"}))["services"]
    ours = {name: service for name, service in services.items() if service["image"] == "iselwatch"}
    assert {name: ("build" in service, service["pull_policy"]) for name, service in ours.items()} == {
        "migrate": (True, "build"),
        "api": (False, "never"),
        "worker": (False, "never"),
    }


def test_the_build_context_is_what_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*"
    admitted = {rule[1:] for rule in rules if rule.startswith("!")}
    assert admitted == {"pyproject.toml", project["project"]["readme"], *packages}
