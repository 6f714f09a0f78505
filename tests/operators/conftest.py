"""Run these with `.ci/run operators`, which provides Chromium and Node."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from scratch import anyio_backend, worktree

__all__ = ["anyio_backend", "worktree"]

PATIENCE_MS = 45_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "there is no `chromium` on PATH"
    with sync_playwright() as playwright:
        quiet = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def new_page(browser):
    """Each is another person's. A script error, or a breach of the policy, fails the test."""
    contexts, faults = [], []

    def open_page(**settings):
        contexts.append(browser.new_context(locale="en-GB", timezone_id="UTC", **settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
