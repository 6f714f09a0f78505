"""Pictures every view of the console, empty and full, with made-up traffic, into a folder.

After `.ci/run operators`, with that step's Node on PATH:
PYTHONPATH=tests/clients target/venvs/operators/bin/python tests/operators/screenshots.py FOLDER
docs/console.png is its desk-activity.png.
"""

import json
import math
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from platform_team import team_in
from playwright.sync_api import sync_playwright

VIEWS = ["running", "approvals", "activity", "refusals", "access", "servers", "subjects"]
SCREENS = {
    "desk": {"viewport": {"width": 1280, "height": 860}},
    "dark": {"viewport": {"width": 1280, "height": 860}, "color_scheme": "dark"},
    "phone": {"viewport": {"width": 390, "height": 844}, "color_scheme": "dark"},
}
NOTES = "Rolls out the new invoice layout.\nRoll back with release 2026.1.3."


def add_a_days_traffic(trail):
    chance, now = random.Random(7), time.time()
    with trail.open("a") as lines:
        for age in range(86_400, 60, -9):
            if chance.random() > 0.55 + 0.45 * math.cos(age / 13_000):
                continue
            outcome = chance.choices(["ok", "error", "denied"], [90, 6, 4])[0]
            line = {
                "v": 1,
                "time": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(now - age)),
                "event": "refused" if outcome == "denied" else "end",
                "call_id": f"made-up-{age}",
                "tenant": "acme",
                "role": "reviewer",
                "subject": "review-bot",
                "tool": chance.choice(["read_file", "search_files", "git_diff"]),
                "outcome": outcome,
                "duration_ms": None if outcome == "denied" else int(chance.lognormvariate(3, 1.2)),
            }
            if outcome == "denied":
                line |= {"reason": "Only the source may be read.", "setting": {"key": "rules"}}
            print(json.dumps(line), file=lines)


def make_calls(team):
    for who, tool, arguments in [
        ("deployer/ci", "run_tests", {"seconds": 1.2}),
        ("reviewer/review-bot", "read_file", {"path": ".env"}),
        ("reviewer/review-bot", "list_files", {}),
        ("deployer/release-bot", "deploy", {"service": "search", "replicas": 40}),
        ("deployer/ci", "run_tests", {}),
        ("deployer/release-bot", "drop_database", {}),
    ]:
        team.begin(f"acme/{who}", tool, **arguments).result()
    team.begin("acme/deployer/ci", "run_tests", seconds=600)
    production = {"environment": "production", "replicas": 3, "notes": NOTES}
    team.begin("acme/deployer/release-bot", "deploy", service="billing", **production)
    team.begin("acme/deployer/on-call", "deploy", service="docs\u202e", replicas=1)
    team.site.run("token", "revoke", "--subject=old-bot", "--tenant=acme")


def picture(page, name):
    for view in VIEWS:
        page.evaluate("view => { location.hash = view }", view)
        page.wait_for_timeout(2500 if view == "access" else 1000)
        page.screenshot(path=Path(sys.argv[1], f"{name}-{view}.png"))


with (
    tempfile.TemporaryDirectory() as scratch,
    team_in(Path(scratch)) as team,
    sync_playwright() as playwright,
):
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    pages = {name: browser.new_page(locale="en-GB", **screen) for name, screen in SCREENS.items()}
    pages["desk"].goto(team.console)
    pages["desk"].get_by_role("button", name="Sign in at").wait_for()
    pages["desk"].screenshot(path=Path(sys.argv[1], "sign-in.png"))
    picture(team.sign_in(browser.new_page(**SCREENS["desk"]), "outsider"), "empty")
    add_a_days_traffic(Path(scratch, "audit.jsonl"))
    make_calls(team)
    for name, page in pages.items():
        picture(team.sign_in(page, "on-call"), name)
