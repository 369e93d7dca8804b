"""The dashboard in Chromium."""

import re
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect, sync_playwright

from iselwatch import Client
from iselwatch.backend import connect
from iselwatch_services.corpora.content import digest_of
from iselwatch_services.settings import Settings
from iselwatch_testing.commands import environment
from iselwatch_testing.engines import faulty_llc
from iselwatch_testing.numbers import Commands, columns_without_links, numbers_on
from iselwatch_testing.patchy import VERSIONS
from iselwatch_testing.programs import need
from iselwatch_testing.releases import HOSTILE, ORDER
from iselwatch_testing.servers import Stack, wait_until
from iselwatch_testing.webhook import Webhook

expect.set_options(timeout=60_000)
_SHIFTED_SUM = (
    "define i64 @f(i64 %a, i64 %b) {\n  %s = shl i64 %a, 2\n  %r = add i64 %s, %b\n  ret i64 %r\n}\n"
)
_FAILS_LATE = 'define void @late() {\n  call void asm sideeffect "nosuch", ""()\n  ret void\n}\n'


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, a dialog, a blocked resource or a request to another host."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("console", lambda note: "Content Security" in note.text and faults.append(note.text))
    page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def backend(releases):
    with closing(connect(Settings(**releases.client_settings))) as remote:
        yield remote


def sign_in(page, stack, address="/"):
    page.goto(stack.url + address)
    page.get_by_label("Token").fill(stack.token)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_from_the_overview_to_a_failing_function_and_its_history(page, releases):
    sign_in(page, releases)
    columns = page.get_by_role("group", name="Failures on aarch64 by version").locator("a")
    failed = releases.client.reports.trend(target="aarch64").failed
    expect(columns.locator("text.total")).to_have_text([str(count) for count in failed])
    expect(columns.locator("title")).to_contain_text(ORDER)
    columns.nth(ORDER.index("llc-16")).click()
    page.get_by_role("link", name="widen", exact=True).click()
    expect(page.locator(".message").last).to_contain_text("Cannot select")
    expect(page.get_by_role("region", name="IR", exact=True)).to_contain_text("fpext bfloat")
    page.get_by_role("link", name="History of this failure").last.click()
    expect(page.get_by_role("row").filter(has_text="fixed")).to_contain_text("llc-19")
    copied = page.locator(".command pre").first.text_content()
    done = subprocess.run(copied, shell=True, env=environment(), capture_output=True, text=True)
    assert done.returncode and "Cannot select" in done.stderr


def test_every_number_is_the_length_of_its_list_and_the_answer_of_a_command(page, releases, patchy, backend):
    sign_in(page, releases, f"/compare?corpus=patchy&before={VERSIONS[1]}&after={VERSIONS[2]}")
    versions = page.url.removeprefix(releases.url)
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".verdict")).to_contain_text("FAIL")
    expect(page.locator(".badge")).to_have_text(["fail", "fail"])
    # The head of the second has a target that its base lacks, and lost results.
    rows = (page.get_by_role("row").filter(has_text=target) for target in ("aarch64", "x86_64"))
    even, comparison = (row.get_by_role("link", name="comparison").get_attribute("href") for row in rows)
    commands = Commands(backend)
    history = commands.ask("history", "--corpus=patchy")["rows"]
    returned = next(row["signature"] for row in history if row["status"] == "returned")
    measures = {"Instructions", "Bytes", "Count", "IR", "IR instructions"}
    walked = set()
    for address, unlinked in {
        versions: set(),
        "/runs?q=patchy": set(),
        f"/runs/{patchy.newest}": measures,
        f"/runs/{patchy.newest}/targets?target=x86_64": measures | {"Functions"},  # of library calls
        "/signatures?corpus=patchy": set(),
        f"/signatures/{returned}?corpus=patchy": measures,
        comparison: None,
        f"{comparison}/changes": set(),
        "/?corpus=patchy&target=x86_64&outcome=cannot-select": set(),
        "/?corpus=patchy": set(),
    }.items():
        page.goto(releases.url + address)
        numbers = numbers_on(page)
        assert numbers, address
        for each in numbers:
            assert each["shown"] == each["rows"] == commands.length_of(each["address"]), (address, each)
        assert unlinked is None or columns_without_links(page) <= unlinked, address
        walked.update(each["address"] for each in numbers)
    assert len(walked) > 50
    # Both copies of an inline function are counted, so both are listed.
    assert releases.http.get(f"{even}/changes?change=unchanged").text.count(">twice<") == 2
    tiles = page.locator(".tile")
    expect(tiles.locator(".muted:first-child")).to_contain_text(
        ["Failing", "Lost", "New", "back", "Fixed", "changed"]
    )
    expect(tiles.locator(".value a")).to_have_text(["7", "1", "2", "2", "1", "1"])
    labels = page.locator(".chart").first.locator("a text:not(.total)").all_text_contents()
    assert len(set(labels)) == len(VERSIONS)


def test_from_the_overview_through_the_picker_to_a_diff(page, releases):
    sign_in(page, releases)
    page.get_by_role("link", name="Comparisons", exact=True).click()
    page.get_by_label("Base").select_option(str(releases.runs["llc-19"]))
    page.get_by_label("Head").select_option(str(releases.runs["llc-22"]))
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("link", name="All that differs").click()
    page.get_by_role("link", name=re.compile(r"^changed")).click()
    target = next(group.target for group in releases.report.changes if not group.only_code)
    page.get_by_label("Target").select_option(target)
    page.get_by_role("button", name="Filter").click()
    expect(page).to_have_url(re.compile(f"change=changed&target={target}"))
    page.locator(".function a").first.click()
    expect(page.locator(".diff").first.locator("th")).to_contain_text(["llc-19", "llc-22"])
    expect(page.locator(".diff del").first).to_be_visible()
    expect(page.locator(".diff ins").first).to_be_visible()


def test_by_keyboard_to_a_function_whose_name_and_ir_stay_text(page, releases):
    sign_in(page, releases, "/runs?state=finished")
    expect(page).to_have_url(re.compile("state=finished"))
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("ONERROR\n")
    page.get_by_role("link", name=HOSTILE).first.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"@{HOSTILE}")
    expect(page.get_by_role("region", name="IR", exact=True)).to_contain_text("<script>alert(1)</script>")


def test_the_theme_follows_the_system_until_it_is_switched(page, releases):
    page.emulate_media(color_scheme="dark")
    page.goto(f"{releases.url}/sign-in")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
    page.get_by_role("button", name="Theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_a_run_moves_on_without_a_reload_and_its_triage_shows(page, tmp_path, sqlite_url):
    gate = tmp_path / "go"
    engine = faulty_llc(tmp_path / "llc", f"until [ -e {gate} ]; do sleep 0.1; done")
    failing = "define i32 @bad(i32 %a) {\n  %r = call i32 @llvm.x86.rdpid()\n  ret i32 %r\n}\n"
    module = _SHIFTED_SUM + _FAILS_LATE + failing + "declare i32 @llvm.x86.rdpid()\n"
    (tmp_path / "m.ll").write_text(module)
    engines = ["--engine", f"held={engine} -mattr=+zba", "--engine", "bundled"]
    with Stack(tmp_path, sqlite_url, serve_arguments=[*engines, "-j", 1]) as stack:
        with Client(stack.url, stack.token) as client:
            client.upload(tmp_path / "m.ll", name="c")
        stack.http.post("/api/v1/runs", json={"corpus": "c", "engine": "held", "targets": ["riscv64"]})
        sign_in(page, stack, "/runs/1")
        expect(page.locator(".progress")).to_contain_text("selecting: 0 of 3")
        expect(page.get_by_role("alert")).to_have_count(0)
        page.route(page.url, lambda route: route.abort())
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
        page.unroute(page.url)
        gate.touch()
        expect(page.get_by_role("alert")).to_have_count(0)
        page.get_by_role("row").filter(has_not_text="diagnostic").locator("a.summary").click()
        signature = page.url
        page.get_by_role("link", name="bad", exact=True).first.click()
        page.get_by_role("button", name="Reduce").click()
        expect(page.get_by_role("region", name="Reduced IR")).to_contain_text("@bad()")  # without a reload
        page.goto(signature)
        page.get_by_role("link", name="lit test").click()
        expect(page.locator("body")).to_contain_text("RUN:")
        page.goto(f"{stack.url}/runs/1/function?module=m.ll&name=f&target=riscv64")
        expect(page.get_by_role("button", name="Reduce")).to_be_disabled()
        expect(page.locator("#triage")).to_contain_text("Cannot reduce: it neither fails nor has grown")
        page.get_by_role("button", name="Theme").click()
        page.get_by_role("button", name="Explain").click()
        page.get_by_role("link", name="each phase with bundled -mattr=+zba").click()
        expect(page.locator("main")).to_contain_text("SH2ADD")
        expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 29)")
        # A command knows the module by another path than the corpus does.
        request = {"module_digest": digest_of(module.encode()), "function": "late", "target": "riscv64"}
        stack.http.post("/api/v1/explanations", json={**request, "engine": "bundled"}).raise_for_status()
        assert "Explanation 2" in stack.http.get("/runs/1/function?module=m.ll&name=late").text
        wait_until(lambda: stack.get("/explanations/2")["state"] == "finished", "the trace")
        assert "This trace does not show the failure of run 1" in stack.http.get("/explanations/2").text


def test_no_page_is_wider_than_a_phone(page, releases):
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(page, releases)
    comparison, run = f"/comparisons/{releases.report.comparison}", f"/runs/{releases.runs['llc-22']}"
    function = f"{run}/function?module=aarch64-abs-diff-loop.ll&name=block_distance&base=2"
    for address in ("/", "/runs", f"{run}/targets", function, comparison, f"{comparison}/changes"):
        page.goto(releases.url + address)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address


def test_a_miscompile_is_told_once_shown_owned_and_muted(page, tmp_path, sqlite_url):
    need("qemu-aarch64")
    (tmp_path / "m.ll").write_text("define i32 @scale(i32 %a) {\n  %m = mul i32 %a, 77\n  ret i32 %m\n}")
    wrong = faulty_llc(tmp_path / "llc", 'sed -i "s/, 77/, 78/" "$input"')
    engines = ["--engine", f"good={need('llc-22')}", "--engine", f"bad={wrong}", "-j", 1]
    with (
        Webhook() as hook,
        Stack(tmp_path, sqlite_url, serve_arguments=engines, notify=hook.address) as stack,
        Client(stack.url, stack.token) as client,
    ):
        corpus = client.upload(tmp_path / "m.ll")
        for _ in range(2):
            [group] = client.compare(corpus, base="good", head="bad", targets=["aarch64"]).new_failures
        wait_until(lambda: hook.messages, "a message")

        sign_in(page, stack)
        expect(page.get_by_text("wrong code in 1 function of bad")).to_be_visible()
        page.get_by_role("link", name=group.summary).click()
        expect(page.locator(".message")).to_have_text(group.smallest.message)
        expect(page.locator(".command")).to_contain_text("sh")
        page.get_by_role("link", name="scale").click()
        expect(page.locator(".message")).to_have_text(group.smallest.message)
        page.get_by_role("link", name=group.summary).click()
        page.get_by_label("Owner").fill("<b>Kim</b>")
        page.get_by_role("button", name="Save").click()
        page.get_by_label("Mute until").fill(f"{datetime.now(UTC).year + 1}-06-01")
        page.get_by_label("Reason").fill("reverted on Monday")
        page.get_by_label("Only function").fill("sc*")
        page.get_by_role("button", name="Mute", exact=True).click()
        expect(page.locator("#ownership")).to_contain_text("for function sc* by admin: reverted on Monday")
        page.goto(stack.url)
        expect(page.get_by_text("owner <b>Kim</b>")).to_be_visible()

        page.get_by_role("link", name="Compare with good").click()
        page.get_by_role("button", name="Compare").click()
        expect(page.locator(".verdict")).to_contain_text("Pass: 1 new failure (1 with wrong code, 1 muted)")
        expect(page.locator("main")).to_contain_text("by admin: reverted on Monday")

        # Messages go out in order, so this one shows that no other is on its way.
        client.set_signature(group.signature, unmute=True)
        client.compare(
            client.upload(tmp_path / "m.ll", name="last"), base="good", head="bad", targets=["aarch64"]
        )
        wait_until(lambda: "on last" in hook.messages[-1]["title"], "the last message")
        first, _ = hook.messages
        assert "comparison 1 fails" in first["title"] and group.signature in first["message"]
