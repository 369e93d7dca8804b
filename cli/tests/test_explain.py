"""`explain` and `patterns` on this machine."""

import asyncio
import re
import shutil
from contextlib import closing
from importlib.resources import files

import httpx
import pytest
from playwright.sync_api import sync_playwright

from iselwatch_dashboards.site import add_pages
from iselwatch_services.api.app import create_app
from iselwatch_services.fleet.context import Context
from iselwatch_services.operations import Service
from iselwatch_services.settings import Settings
from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.programs import need

NAME = "</script><b>"
MODULE = f"""
define i64 @"{NAME}"(ptr %p, i64 %a, i1 %c) {{
  br i1 %c, label %work, label %done
work:
  %x = load i64, ptr %p
  %y = mul i64 %x, 8
  %z = xor i64 %y, %a
  br label %done
done:
  %r = phi i64 [ %z, %work ], [ 0, %0 ]
  %bits = call i64 @llvm.bswap.i64(i64 %r)
  ret i64 %bits
}}
define i64 @other(i64 %a, i64 %b) {{
  %r = sub i64 %a, %b
  ret i64 %r
}}
"""


@pytest.fixture
def module(tmp_path):
    (tmp_path / "m.ll").write_text(MODULE)
    return tmp_path / "m.ll"


def without_xor(tmp_path, replacement):
    """The built-in engine, with another definition of XOR and every line of the description moved."""
    copy = shutil.copytree(files("iselwatch_engine") / "targets/riscv64", tmp_path / "riscv64")
    for description in copy.glob("*.td"):
        bare = f"def XOR : Inst<(outs GPR:$rd), (ins GPR:$a, GPR:$b), []>;\n{replacement}"
        description.write_text("\n" + description.read_text().replace("def XOR : RR<xor>;", bare))
    return f"builtin -load-target={copy}"


@pytest.mark.parametrize("engine", ["builtin", "bundled"])
def test_nodes_lead_back_to_their_instruction_and_their_rewrite(iselwatch, module, engine):
    subject = [module, "--function", NAME, "--target", "riscv64", "--engine", engine]
    trace = iselwatch.json("explain", *subject)
    work = next(block for block in trace["blocks"] if block["name"].endswith(".work"))
    names = [phase["name"] for phase in work["phases"]]
    assert (names[0], names[-1]) == ("build", "select") and "legalize-types" in names
    shift = next(node for node in work["phases"][-1]["nodes"] if "SLLI" in node["text"])
    assert "mul i64 %x, 8" in trace["ir"][shift["ir"]]
    assert "= shl" in shift["history"][0] and re.search(r"combine.* = mul", shift["history"][1])
    assert work["attempts"][shift["ancestors"][0]][-1]["reason"] == ""
    done = trace["blocks"][-1]["phases"][-1]["nodes"]
    expanded = [node for node in done if "SRLI " in node["text"]]
    assert expanded and all("bswap" in trace["ir"][node["ir"]] for node in expanded)
    assert "XOR" in trace["mir"]

    shown = iselwatch("explain", *subject, "--block", "work", "--node", shift["id"]).stdout
    assert "%y = mul i64 %x, 8" in shown and "    matches" in shown
    iselwatch.env["COLUMNS"] = "200"
    shown = iselwatch("explain", *subject, "--block", "work", "--phase", "build", "--phase", "select").stdout
    assert re.search(r"after build: .* \| .* after select: ", shown)


def test_the_page_shows_why_a_node_cannot_be_selected(iselwatch, module, tmp_path):
    file = tmp_path / "page.html"
    subject = [module, "--function", NAME, "--target", "riscv64", "--engine", without_xor(tmp_path, "")]
    iselwatch("explain", *subject, "--html", file)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=need("chromium")).new_page()
        events = []
        for event in ("console", "pageerror", "request"):
            page.on(event, lambda what: events.append(what))
        page.goto(file.as_uri())
        assert page.inner_text("h1") == f"@{NAME}"
        assert "Cannot select" in page.inner_text("pre.failed")
        page.locator("[data-block]").last.locator("g", has_text="xor").last.click()
        assert "%z = xor" in page.inner_text("#ir .chosen")
        assert "(xor " in page.inner_text("#details")
        assert page.locator("#details .faint").count() and not page.locator("#details .matches").count()
        page.get_by_role("button", name="%y = mul").click()
        assert {"mul", "shl"} <= set(page.locator("g.related text").all_text_contents())
        assert [event.url for event in events] == [file.as_uri()]


def test_coverage_and_the_patterns_behind_a_change(iselwatch, module, tmp_path, sqlite_url):
    slow = "def : Pat<(i64 (xor GPR:$a, GPR:$b)), (SUB (OR GPR:$a, GPR:$b), (AND GPR:$a, GPR:$b))>;"
    head = without_xor(tmp_path, slow)
    iselwatch("compare", module, "--base", "builtin", "--head", head, "--target", "riscv64")
    [covered] = iselwatch.json("patterns", 1)
    used = [pattern for pattern in covered["patterns"] if pattern["uses"]]
    assert 0 < len(used) == covered["used"] < covered["total"] and all(pattern["text"] for pattern in used)
    assert "(mul " in iselwatch("patterns", 1, "--unused").stdout

    [changes] = iselwatch.json("patterns", "--comparison", 1)
    assert (changes["changed"], changes["unexplained"]) == (1, 0)
    assert sorted((p["base_uses"], p["head_uses"], p["instructions"]) for p in changes["patterns"]) == [
        (0, 1, 2),
        (1, 0, 2),
    ]
    assert all("(xor " in pattern["text"] for pattern in changes["patterns"])

    with closing(open_database(sqlite_url)) as db:
        app = create_app(Service(Context(db, Settings(anonymous_read=True))))
        add_pages(app)

        def page(address):
            client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
            return asyncio.run(client.get(address)).raise_for_status().text

        assert "/runs/1/patterns" in page("/runs/1")
        unused = page("/runs/1/patterns?only=unused&q=(mul")
        assert f"{len(used)} of {covered['total']} patterns" in unused
        assert "(mul " in unused and "(xor " not in unused
        assert "/comparisons/1/patterns" in page("/comparisons/1")
        assert "(SUB (OR GPR:$a, GPR:$b)" in page("/comparisons/1/patterns")


def test_a_release_build_prints_no_dags(iselwatch, module):
    subject = [module, "--function", "other", "--target", "riscv64", "--engine", need("llc-22")]
    assert "built without assertions" in iselwatch("explain", *subject, status=2).stderr
