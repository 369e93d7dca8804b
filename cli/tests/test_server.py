"""The API of a server that runs shards itself, and the command and the client on top of it."""

import hashlib
import io
import os
import re
import subprocess
import sys
import tarfile

import httpx
import pytest

from iselwatch import Client, InputError
from iselwatch_testing.engines import plain_functions
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.servers import Stack
from iselwatch_testing.shards import CASES

pytestmark = pytest.mark.xdist_group("server")
FILES = [CASES / "failures" / name for name in ("mixed.ll", "frem-ppcf128.ll", "ok-arith.ll", "udiv-i256.ll")]
COMPARE = ("compare", *FILES, "--base=llc-19", "--head=llc-22", "--target=riscv64", "--target=aarch64")
RUN = {"corpus": "failures", "engine": "llc-19", "targets": ["aarch64"]}


@pytest.fixture(scope="module")
def stack(tmp_path_factory, postgres):
    need("llc-19"), need("llc-22")
    engines = ["--engine=llc-19", "--engine=llc-22"]
    with Stack(
        tmp_path_factory.mktemp("server"),
        postgres.new_database(),
        None,
        engines,
        max_module_mib=1,
        max_archive_mib=2,
    ) as stack:
        stack.first_report = ForkedIselwatch(**stack.client_settings)(*COMPARE, status=1).stdout
        yield stack


def send(stack, method, path, token, **arguments):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.request(method, f"{stack.url}{path}", headers=headers, timeout=60, **arguments)


def new_token(stack, scope):
    return stack.http.post("/api/v1/tokens", json={"name": scope, "scope": scope}).json()


def tar(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def test_the_command_says_the_same_as_without_a_server(stack, iselwatch):
    def steady(text):
        return re.sub(r"0x[0-9a-f]{6,}", "", text)

    assert steady(iselwatch(*COMPARE, status=1).stdout) == steady(stack.first_report)
    remote = ForkedIselwatch(**stack.client_settings)
    assert remote("changes", 1, "--diff").stdout == iselwatch("changes", 1, "--diff").stdout
    assert "unknown CPU 'nope'" in remote.error("run", FILES[0], "--engine=llc-19", "--target=aarch64:nope")
    failure = remote.results(2, "--outcome", "cannot-select")[0]
    assert failure["message"] in remote.shell(failure["reproduce"]).stderr


def test_the_python_client(stack):
    with Client(stack.url, stack.token) as client:
        corpus = client.upload(*FILES)
        assert (corpus.name, corpus.version) == ("failures", 1)
        report = client.compare(
            corpus, base="llc-19", head="llc-22", targets=["aarch64"], labels={"branch": "topic"}
        )
        assert (report.verdict, report.counts.new_failure) == ("fail", 1)
        results = client.results(report.head.id)
        assert (len(results), str(results.select_us.dtype)) == (report.counts.total, "Int64")
        assert client.failures(report.head.id)["count"].sum() == (results.outcome != "ok").sum()
        assert list(client.changes(report.comparison, change="new_failure").module) == ["frem-ppcf128.ll"]
        assert list(client.runs(branch="topic").id) == [report.head.id]
        some, none = client.runs(), client.runs(branch="none")
        assert list(none.columns) == list(some.columns) and "failures" in set(some["corpus.name"])
        assert "case.growth.diff" in client.reductions()
        assert client.run("failures@1", engine="llc-22", targets=["aarch64"]).about.corpus == corpus
        with pytest.raises(InputError, match="reads as NAME@VERSION"):
            client.upload(*FILES, name="failures@1")
        with pytest.raises(InputError, match="colour"):
            client.results(1, colour="red")


@pytest.mark.parametrize("path", ["/runs/2/results", "/runs/2/failures", "/comparisons/1/changes", "/runs"])
def test_pages_add_up_to_the_whole(stack, path):
    items, cursor = [], {}
    while True:
        page = stack.get(path, limit=1, **cursor)
        items += page["items"]
        if page["next"] is None:
            break
        cursor = {"cursor": page["next"]}
    assert len(items) > 1
    assert items == stack.get(path, limit=2000)["items"]


def test_every_route_needs_a_token_of_its_scope(stack):
    reader = new_token(stack, "read")["token"]
    description = send(stack, "GET", "/openapi.json", None).json()
    operations = [(method, path) for path, methods in description["paths"].items() for method in methods]
    for method, template in operations:
        path = re.sub(r"{\w+}", "1", template)
        assert send(stack, method, path, None).status_code == (200 if path == "/healthz" else 401), path
        if path.startswith("/api"):
            is_for_readers = description["paths"][template][method]["x-scope"] == "read"
            assert is_for_readers == (method == "get" and "tokens" not in path), path
        if method != "get" or "tokens" in path:
            assert send(stack, method, path, reader).status_code == 403, path
    assert len(operations) > 30


def test_tokens_from_the_command(stack):
    operator = ForkedIselwatch(db=stack.env["ISELWATCH_DB"])
    token = operator("token", "create", "ci").stdout.removesuffix("\n")
    assert send(stack, "POST", "/api/v1/runs", token, json=RUN).status_code == 202
    assert send(stack, "DELETE", "/api/v1/runs/1", token).status_code == 403
    with stack.db.read() as conn:
        assert token not in str(conn.exec_driver_sql("SELECT * FROM tokens").all())
    operator("token", "revoke", "ci")
    assert "revoked" in ForkedIselwatch(server=stack.url, token=token).error("runs")


def test_anonymous_reading_is_only_reading(tmp_path, sqlite_url):
    with Stack(tmp_path, sqlite_url, None, ["--engine=bundled", "-j1"], anonymous_read=True) as open_stack:
        assert [engine["name"] for engine in send(open_stack, "GET", "/api/v1/engines", None).json()] == [
            "bundled"
        ]
        assert send(open_stack, "POST", "/api/v1/runs", None, json=RUN).status_code == 401
        assert send(open_stack, "GET", "/api/v1/tokens", None).status_code == 401


def test_an_idempotency_key(stack):
    def submit(request):
        return stack.http.post("/api/v1/runs", json=request, headers={"Idempotency-Key": "build-17"})

    assert submit(RUN).json()["id"] == submit(RUN).json()["id"]
    assert submit({**RUN, "engine": "llc-22"}).status_code == 409


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"engine": "/usr/bin/llc-19"}, 404),
        ({"engine": "llc-19 -global-isel"}, 404),
        ({"engine": "x=llc-19"}, 404),
        ({"targets": ["aarch64 -o file"]}, 422),
        ({"targets": ["aarch64:-load=plugin.so"]}, 422),
        ({"targets": []}, 422),
        ({"flags": ["-O0"]}, 422),
        ({"corpus": "/tmp"}, 404),
    ],
)
def test_a_request_cannot_name_a_command_a_flag_or_a_path(stack, change, status):
    assert stack.http.post("/api/v1/runs", json={**RUN, **change}).status_code == status


def test_uploads(stack):
    text = plain_functions(["uploaded"]).encode()
    digest = hashlib.sha256(text).hexdigest()
    manifest = {"name": "uploads", "modules": {"m.ll": digest}}

    def missing():
        return stack.http.post("/api/v1/modules/missing", json={"digests": [digest]}).json()["digests"]

    def upload_archive(members):
        return stack.http.post("/api/v1/corpora/archive?name=uploads", content=tar(members))

    assert missing() == [digest]
    assert "Content-Type" in stack.http.post("/api/v1/corpora", data={"name": "a form"}).json()["detail"]
    assert stack.http.post("/api/v1/corpora", json=manifest).status_code == 404
    assert stack.http.put(f"/api/v1/modules/{digest}", content=b"other").status_code == 422
    assert stack.http.put(f"/api/v1/modules/{digest}", content=iter([bytes(1 << 19)] * 3)).status_code == 413
    assert stack.http.put(f"/api/v1/modules/{digest}", content=text).status_code == 204
    assert missing() == []
    assert stack.http.post("/api/v1/corpora", json=manifest).json()["version"] == 1
    assert upload_archive({"m.ll": text.replace(b"\n", b"\r\n")}).json()["version"] == 1
    assert upload_archive({"m.ll": text, "n.ll": text}).json()["version"] == 2
    assert upload_archive({"../m.ll": text}).status_code == 422
    assert upload_archive({"bomb": bytes(3 << 20)}).status_code == 413


def test_a_port_in_use(stack, iselwatch):
    assert "cannot listen" in iselwatch.error(
        "serve", "--port", stack.url.rpartition(":")[2], "--engine=llc-19"
    )


def test_schemathesis_finds_no_server_error(stack, tmp_path):
    """Ids are pinned to what exists, so that requests reach the queries. SCHEMATHESIS=all searches longer."""
    thorough = os.environ.get("SCHEMATHESIS") == "all"
    (tmp_path / "schemathesis.toml").write_text(
        "" if thorough else "[parameters]\nrun_id = 2\ncomparison_id = 1\n"
    )
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{stack.url}/openapi.json", "--seed=1"),
        *("--header", f"Authorization: Bearer {stack.token}", "--checks=not_a_server_error"),
        *(
            f"--exclude-operation-id={name}"
            for name in ("revoke_token", "delete_run", "prune")[: 1 if thorough else 3]
        ),
        *(
            ("--phases=coverage,fuzzing", "--max-examples=10")
            if thorough
            else ("--phases=fuzzing", "--max-examples=1")
        ),
        *("--suppress-health-check=all", "--request-timeout=120"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
    assert "Traceback" not in stack.api.log.read_text()
