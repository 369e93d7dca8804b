"""The pages over HTTP: who may see them, and that every link leads somewhere."""

import html
import re
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from iselwatch_dashboards.templating import duration
from iselwatch_testing.servers import Stack

SECTIONS = ["/", "/runs", "/comparisons", "/signatures", "/targets", "/workers", "/functions?q=a"]


@pytest.fixture
def stranger(releases):
    with httpx.Client(base_url=releases.url, timeout=60) as client:
        yield client


def new_token(stack, scope):
    return stack.http.post("/api/v1/tokens", json={"name": "test", "scope": scope}).json()


def test_every_kind_of_link_leads_to_a_page_that_needs_a_token(releases, stranger):
    waiting, kinds = list(SECTIONS), set()
    while waiting:
        address = waiting.pop()
        parts = urlsplit(address)
        kind = (re.sub(r"[0-9a-f]{16}|\d+", "N", parts.path), *sorted(parse_qs(parts.query)))
        if kind in kinds or parts.path.startswith("/static/"):
            continue
        kinds.add(kind)
        assert stranger.get(address).status_code == 401, address
        page = releases.http.get(address, follow_redirects=True)
        assert page.status_code == 200, (address, page.text)
        if page.headers["content-type"].startswith("text/html"):
            assert "<img src=x" not in page.text and "<b>&" not in page.text, address
            waiting += map(html.unescape, re.findall(r'href="(/[^"]*)"', page.text))
    assert {"/runs/N/function", "/signatures/N", "/comparisons/N/changes"} <= {kind[0] for kind in kinds}


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/runs/999", 404),
        ("/runs/x", 422),
        ("/runs/1/functions?q=%00", 422),
        ("/runs/1/functions?page=0", 422),
        ("/runs/1/function?module=mixed.ll&name=absent", 404),
        ("/runs/1/targets?target=<b>", 404),
        ("/?corpus=absent", 404),
        ("/signatures/00", 404),
        ("/comparisons/1/changes?cursor=x", 422),
        ("/reports/targets.csv", 422),
        ("/explanations/999", 404),
        ("/absent", 404),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(releases, address, status):
    page = releases.http.get(address, headers={"Accept": "text/html"})
    assert page.status_code == status and "Go to the overview" in page.text


def test_statistics_and_filters_agree_with_the_reports(releases):
    run = releases.runs["llc-14"]
    (row,) = releases.client.reports.targets(run, target="aarch64").to_dict("records")
    page = releases.http.get(f"/runs/{run}/targets?target=aarch64").text
    assert f"{row['success_rate']:.2%}" in page and f"{row['instructions_per_ir']:.2f} per IR" in page
    assert f"longest {duration(row['max_us'])}" in page and row["cannot-select"]
    for outcome in ("ok", "failed", "cannot-select", "timeout"):
        page = releases.http.get(f"/runs/{run}/functions?target=aarch64&outcome={outcome}").text
        assert page.count('class="function"') == row[outcome]


def test_a_session_ends_with_its_token(releases, stranger):
    token = new_token(releases, "read")
    assert stranger.post("/sign-in", data={"token": "wrong"}).status_code == 401
    answer = stranger.post("/sign-in", data={"token": f" {token['token']}\n", "then": "//example.invalid"})
    assert answer.headers["location"] == "/" and "HttpOnly" in answer.headers["set-cookie"]
    assert stranger.get("/runs").status_code == 200
    releases.http.delete(f"/api/v1/tokens/{token['id']}")
    assert stranger.get("/runs").status_code == 401


def test_neither_a_reader_nor_another_site_starts_any_work(releases, stranger):
    sides = {"base": releases.runs["llc-22"], "head": releases.runs["llc-14"]}
    before = releases.get("/comparisons")
    stranger.post("/sign-in", data={"token": new_token(releases, "read")["token"]})
    assert "a token that may submit" in stranger.post("/comparisons", data=sides, follow_redirects=True).text
    for header in ({"Origin": "http://example.invalid"}, {"Sec-Fetch-Site": "same-site"}):
        assert releases.http.post("/comparisons", data=sides, headers=header).status_code == 403
    assert releases.get("/comparisons") == before
    function = f"/runs/{sides['base']}/function?module=mixed.ll&name=bad_intrinsic&target=aarch64"
    page = stranger.get(function).text
    assert "with a token that may submit" in page and "Cannot explain: no worker offers bundled" in page
    assert stranger.post("/inquiries", data={"verb": "reduce", "request": "{}"}).status_code == 403
    assert releases.http.post("/inquiries", data={"verb": "reduce", "request": "{"}).status_code == 422


def test_an_empty_store_says_how_to_begin_and_anonymous_reading_needs_no_token(tmp_path, sqlite_url):
    arguments = ["--engine", "bundled", "-j", 1]
    with Stack(tmp_path, sqlite_url, serve_arguments=arguments, anonymous_read="true") as stack:
        for address in SECTIONS:
            page = httpx.get(stack.url + address, follow_redirects=True, timeout=60).raise_for_status()
            assert re.search("iselwatch (run|compare) corpus/|Nothing is waiting", page.text), address
        assert "iselwatch_workers 1.0" in httpx.get(f"{stack.url}/metrics", timeout=60).text
