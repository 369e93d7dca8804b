"""/metrics, the alerts and the Grafana panels, with a real Prometheus."""

import json
import re
import shutil
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import httpx
import yaml
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from iselwatch_services.api.app import create_app
from iselwatch_services.api.metrics import endpoint
from iselwatch_services.api.metrics.versions import version_metrics
from iselwatch_services.fleet.context import Context
from iselwatch_services.operations import Service
from iselwatch_services.settings import Settings
from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.releases import CASES, ORDER
from iselwatch_testing.servers import Postgres, Process, Stack, free_port, postgres_program, wait_until

ROOT = Path(__file__).resolve().parents[2]
CONFIGURATION = ROOT / "deploy" / "prometheus"
BOARDS = [json.loads(file.read_text()) for file in (ROOT / "dashboards/grafana/dashboards").glob("*.json")]
VARIABLES = {"corpus": "cases", "selector": "llc", "branch": ".*", "target": ".*", "__rate_interval": "1m"}


def promtool(*arguments, **options):
    done = subprocess.run([need("promtool"), *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def values(text, name, **labels):
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return [s.value for s in samples if s.name == f"iselwatch_{name}" and labels.items() <= s.labels.items()]


def test_promtool_accepts_the_configuration_and_the_alerts_pass_their_tests():
    promtool("check", "config", "prometheus.yml", cwd=CONFIGURATION)
    promtool("test", "rules", "alerts_test.yml", cwd=CONFIGURATION)


def test_metrics_are_well_formed_and_agree_with_the_results(releases):
    assert httpx.get(f"{releases.url}/metrics").status_code == 401
    text = releases.http.get("/metrics").text
    promtool("check", "metrics", input=text)
    for engine in ORDER:
        ok = releases.client.results(releases.runs[engine], target="aarch64", outcome="ok")
        finished = (ok["finish.outcome"] == "ok").sum()
        assert values(text, "functions", engine=engine, target="aarch64", outcome="ok") == [finished]
        assert values(text, "instructions", engine=engine, target="aarch64") == [ok.instructions.sum()]
    assert values(text, "selection_seconds_bucket", target="aarch64", le="0.001") == [
        sum(ok.select_us <= 1000)
    ]
    assert values(text, "new_failures", baseline="llc-19") == [releases.report.counts.new_failure]
    assert values(text, "cache_misses")[0] >= 50 and values(text, "lost_shards") == [0]


def test_neither_a_known_failure_nor_a_look_at_another_baseline_raises_an_alert(tmp_path, sqlite_url):
    iselwatch, policy = ForkedIselwatch(db=sqlite_url), tmp_path / "policy.toml"
    where = [CASES / "failures/frem-ppcf128.ll", "--target", "aarch64", "-j", 1]

    def gauges():
        with closing(open_database(sqlite_url)) as db, db.read() as conn:
            samples = {s.name: s.value for family in version_metrics(conn) for s in family.samples}
        return [
            samples[f"iselwatch_{name}"] for name in ("new_failures", "excused_failures", "new_signatures")
        ]

    report = iselwatch.json("compare", *where, "--base", need("llc-19"), "--head", need("llc-22"), status=1)
    assert gauges() == [1, 0, 1]
    policy.write_text(
        f'[[known_failure]]\nsignature = "{report["new_failures"][0]["signature"]}"\nreason = "filed"'
    )
    iselwatch("compare", "--base-run", 1, "--head-run", 2, "--policy", policy)
    iselwatch("run", *where, "--engine", need("llc-16"))
    iselwatch("compare", "--base-run", 3, "--head-run", 2, status=1)
    assert gauges() == [0, 1, 0]


def test_an_outage_is_a_metric(tmp_path):
    need(postgres_program("initdb"))
    own = Postgres()
    with Stack(tmp_path, own.new_database(), serve_arguments=["--engine", "bundled", "-j", 1]) as stack:
        try:
            assert values(stack.http.get("/metrics").text, "database_up") == [1]
        finally:
            own.stop()
        assert values(stack.http.get("/metrics").raise_for_status().text, "database_up") == [0]
        assert stack.http.get("/").status_code == 503


def test_a_history_that_takes_long_to_read_is_no_outage(sqlite_url, monkeypatch):
    started, may_end = [], threading.Event()

    def slowly(conn):
        started.append(True)
        may_end.wait(60)
        return version_metrics(conn)

    monkeypatch.setattr(endpoint, "version_metrics", slowly)
    monkeypatch.setattr(endpoint, "PATIENCE_SECONDS", 2)
    service = Service(Context(open_database(sqlite_url), Settings(db=sqlite_url, anonymous_read=True)))
    with TestClient(create_app(service)) as http:
        for _ in range(2):
            text = http.get("/metrics").text
            assert values(text, "database_up") == [1] and "iselwatch_version_age" not in text
        assert len(started) == 1
        may_end.set()
        assert "iselwatch_version_age" in http.get("/metrics").text


def test_every_query_of_every_panel_returns_data(releases, tmp_path):
    folder = shutil.copytree(CONFIGURATION, tmp_path / "prometheus")
    (folder / "token").write_text(f"{releases.token}\n")
    settings = yaml.safe_load((folder / "prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings["scrape_configs"][0]["static_configs"] = [{"targets": [releases.url.removeprefix("http://")]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    server = Process([need("prometheus"), *flags, f"--web.listen-address={address}"], tmp_path / "log")

    def answer(query):
        query = re.sub(r"\$(\w+)", lambda match: VARIABLES[match[1]], query)
        response = httpx.get(f"http://{address}/api/v1/query", params={"query": query}, timeout=30)
        assert response.status_code in (200, 503), response.text
        return response.is_success and [
            r for r in response.json()["data"]["result"] if r["value"][1] != "NaN"
        ]

    panels = [target["expr"] for board in BOARDS for panel in board["panels"] for target in panel["targets"]]
    menus = [variable["query"] for board in BOARDS for variable in board["templating"]["list"]]
    selectors = [re.fullmatch(r"label_values\((.*), \w+\)", menu)[1] for menu in menus]
    assert panels and selectors
    try:
        for query in [*panels, *selectors, 'ALERTS{alertname="IselwatchNewFailures"}']:
            wait_until(lambda query=query: answer(query), query)
    finally:
        server.kill()
