"""The console in a real Chromium."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from people import BINARY
from platform_team import CONFIG, team_in
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
ASK_THE_API = """([method, path, body]) => fetch(`api/${path}`, {
    method, body, headers: { Authorization: `Bearer ${sessionStorage.token}` },
}).then(async (response) => [response.status, await response.json()])"""


@pytest.fixture
def team(tmp_path):
    with team_in(tmp_path) as team:
        yield team


def api(page, method, path, body=None):
    return page.evaluate(ASK_THE_API, [method, path, body])


def go_to(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(view)


def test_an_approver_signs_in_and_decides_on_headless_calls(team, new_page):
    page = team.sign_in(new_page(), "approver")
    expect(page.get_by_text("Nothing waits for approval")).to_be_visible()
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_count(1)
    assert page.url == team.console

    call = team.begin("acme/deployer/release-bot", "deploy", service="billing", replicas=3)
    card = page.get_by_role("article")
    expect(card.locator("pre")).to_have_text(["billing", "3"])
    expect(page).to_have_title(re.compile(r"^\(1\)"))
    card.get_by_role("button", name="Approve").click()
    assert "deployed billing" in call.result()

    call = team.begin("acme/deployer/release-bot", "deploy", service="search", replicas=1)
    card.filter(has_text="search").get_by_role("button", name="Deny").click()
    page.get_by_label("Tell the caller why").fill("not during the freeze")
    page.keyboard.press("Enter")
    assert "not during the freeze" in call.result()

    team.begin("acme/deployer/approver", "deploy", service="own", replicas=1)
    expect(card.filter(has_text="own")).to_contain_text("nobody decides on their own call")
    expect(card.get_by_role("button")).to_have_count(0)


def test_an_operator_cancels_a_call_finds_a_refusal_and_shuts_a_subject_out(team, new_page):
    call = team.begin("acme/deployer/ci", "run_tests", seconds=600)
    for tool, arguments in [("drop_database", {}), ("deploy", {"service": "x", "replicas": 99})]:
        team.begin("acme/deployer/eager-bot", tool, **arguments).result()
    page = team.sign_in(new_page(), "operator")
    expect(page.get_by_role("row", name="run_tests")).to_contain_text("running")
    page.get_by_role("button", name="Cancel run_tests of ci").click()
    page.get_by_role("button", name="Cancel the call").click()
    assert "stopped by an operator" in call.result()
    expect(page.get_by_text("Nothing is running")).to_be_visible()

    go_to(page, "Refusals")
    expect(page.locator("details")).to_have_count(2)
    page.get_by_label("Tool").fill("drop")
    expect(page.locator("details")).to_have_count(1)
    line = CONFIG.splitlines().index('deny = ["drop_database"]') + 1
    expect(page.locator("summary")).to_contain_text(f"deny in rappmcp.toml, line {line}")
    go_to(page, "Activity")
    expect(page.get_by_text("Cancelled run_tests of ci")).to_be_visible()
    go_to(page, "Access")
    expect(page.get_by_role("row", name="deploy rules")).to_contain_text("approval")
    expect(page.get_by_role("article").filter(has_text="deployer")).to_contain_text("api.example")
    go_to(page, "Servers")
    expect(page.get_by_role("row", name="tracker")).to_contain_text("down")
    expect(page.get_by_role("row", name="docs up")).to_be_visible()

    go_to(page, "Shut out")
    page.get_by_label("Subject").fill("eager-bot")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Shut them out").click()
    restore = page.get_by_role("button", name="Restore eager-bot")
    expect(restore).to_be_visible()
    assert "revoked" in team.begin("acme/deployer/eager-bot", "run_tests").result()
    restore.click()
    expect(page.get_by_text("Nobody is shut out")).to_be_visible()
    assert "passed" in team.begin("acme/deployer/eager-bot", "run_tests").result()


def test_nobody_sees_or_touches_another_tenant(team, new_page):
    waiting = team.begin("globex/deployer/secret-bot", "deploy", service="secret", replicas=1)
    team.begin("globex/deployer/secret-bot", "drop_database").result()
    outsider = team.sign_in(new_page(), "outsider", "#approvals")
    expect(outsider.get_by_role("article")).to_contain_text("secret-bot")
    theirs = api(outsider, "GET", "approvals")[1][0]["id"]
    team.begin("acme/deployer/own-bot", "drop_database").result()

    for name in ["approver", "operator"]:
        page = team.sign_in(new_page(), name, f"#approvals/{theirs}")
        expect(page.get_by_text("That call no longer waits")).to_be_visible()
        assert api(page, "POST", f"approvals/{theirs}", '{"approve": true}')[0] == 404
        assert api(page, "DELETE", f"calls/{theirs}")[0] in (403, 404)
        shut_out = '{"subject": "secret-bot", "tenant": "globex"}'
        assert api(page, "POST", "revocations", shut_out)[0] == 403
        for path in ["overview", "calls", "approvals", "activity", "access", "servers", "me"]:
            assert not re.search("globex|secret-bot", str(api(page, "GET", path)))
            assert api(page, "GET", f"{path}?tenant=globex")[0] == 403
    go_to(page, "Refusals")
    expect(page.locator("main")).to_contain_text("own-bot")
    expect(page.locator("body")).not_to_contain_text(re.compile("globex|secret-bot"))
    outsider.get_by_role("button", name="Approve").click()
    assert "deployed secret" in waiting.result()


def test_a_callers_text_stays_text(team, new_page):
    notes = f"{MARKUP}\u202egpj.exe\x1b[2J"
    team.begin(f"acme/deployer/{MARKUP}", "deploy", service=notes, replicas=-(10**25) - 1)
    team.begin(f"acme/deployer/{MARKUP}", "<script>alert(1)</script>").result()
    page = team.sign_in(new_page(), "on-call")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    go_to(page, "Approvals")
    shown = [f"{MARKUP}U+202Egpj.exeU+001B[2J", "-10000000000000000000000001"]
    expect(page.locator("pre")).to_have_text(shown)
    go_to(page, "Refusals")
    expect(page.locator("summary")).to_contain_text("<script>alert(1)</script>")
    assert page.locator("main img, main script").count() == 0


def test_it_works_by_keyboard_on_a_phone_in_the_dark_with_a_token(team, new_page):
    call = team.begin("acme/deployer/" + "long" * 40, "deploy", service="x" * 300, replicas=1)
    page = new_page(viewport={"width": 360, "height": 740}, color_scheme="dark")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(team.console)
    page.get_by_label("paste a token").fill(team.token("acme/deployer/nobody"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("No role of the token")
    page.get_by_label("paste a token").fill(team.token("acme/ops/phone"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="deploy")).to_be_visible()
    for key, view in enumerate(["Approvals", "Activity", "Refusals", "Access", "Servers"], 2):
        page.keyboard.press(str(key))
        expect(page.get_by_role("heading", level=1)).to_have_text(view)
        expect(page.get_by_text(re.compile("Loading|Reading"))).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view
    background = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 40

    page.keyboard.press("1")
    cancel = page.get_by_role("button", name="Cancel deploy")
    expect(cancel).to_be_visible()
    for _ in range(30):
        if not cancel.evaluate("button => button === document.activeElement"):
            page.keyboard.press("Tab")
    with page.expect_response("**/overview*"):
        pass
    expect(cancel).to_be_focused()
    for key in ["Enter", "Tab", "Enter"]:
        page.keyboard.press(key)
    assert "stopped by an operator" in call.result()
    assert all(url.startswith(team.console) for url in asked)


def test_a_registered_client_signs_in_and_a_lapsed_token_is_renewed_unasked(tmp_path, new_page):
    def clients(url):
        back = url.removesuffix("mcp") + "admin/"
        return [{"client_id": "console", "client_secret": "s3cret:&", "redirect_uris": [back]}]

    named = 'console_client_id = "console"\nconsole_secret_env = "CONSOLE_SECRET"\n'
    with team_in(tmp_path, named, clients=clients, CONSOLE_SECRET="s3cret:&") as team:
        refused = team.sign_in(new_page(), "developer")
        expect(refused.get_by_role("alert")).to_contain_text("No role of the token")
        refused.goto(f"{team.console}?code=forged&state=forged")
        expect(refused.get_by_role("alert")).to_contain_text("not begun in this tab")

        page = team.sign_in(new_page(), "operator", "#servers")
        expect(page.get_by_role("heading", level=1)).to_have_text("Servers")
        with page.expect_response("**/sign-in/finish*"):
            page.evaluate("""() => {
                sessionStorage.token = "lapsed";
                const last = JSON.parse(sessionStorage.renewal);
                sessionStorage.renewal = JSON.stringify({ ...last, at: 0 });
            }""")
        expect(page.get_by_role("heading", level=1)).to_have_text("Servers")


def test_the_local_console_approves_a_call_on_this_machine(team, new_page):
    team.site.gateway.process.kill()
    settings = {"env": team.site.env, "stdout": subprocess.PIPE, "text": True}
    words = [BINARY, "call", "deploy", '{"service": "local", "replicas": 1}']
    words += ["--tenant=acme", "--role=deployer"]
    with (
        ThreadPoolExecutor() as pool,
        subprocess.Popen([BINARY, "console"], stdin=subprocess.PIPE, **settings) as console,
    ):
        try:
            call = pool.submit(subprocess.run, words, timeout=60, **settings)
            link, page, late = console.stdout.readline(), new_page(), new_page()
            page.goto(link)
            go_to(page, "Approvals")
            page.get_by_role("button", name="Approve").click()
            assert call.result().stdout == "deployed local\n"
            page.reload()
            go_to(page, "Activity")
            expect(page.get_by_text("Approved deploy of local")).to_be_visible()
            late.goto(link)
            expect(late.get_by_role("alert")).to_contain_text("link has been used")
            print(file=console.stdin, flush=True)
            late.goto(console.stdout.readline())
            expect(late.get_by_text("Nothing is running")).to_be_visible()
        finally:
            console.terminate()
