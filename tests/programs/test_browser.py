"""Playwright's server opens a page on loopback, as its recipe gives it."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tomllib
from desk import TOOLS, recipe

PORT = 3000


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<script>document.title = 'Answer ' + 6 * 7</script>")

    def log_message(self, *_):
        pass


@pytest.fixture
def browser(desk):
    desk.install_node()
    desk.install(TOOLS / "npm-programs", ".npm-global/lib")
    program = "../lib/node_modules/@playwright/mcp/cli.js"
    (desk.folder(".npm-global/bin") / "playwright-mcp").symlink_to(program)
    desk.add_to_path(".npm-global/bin")
    for port in (PORT, PORT + 1):
        server = desk.cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", port), Page))
        threading.Thread(target=server.serve_forever).start()
        desk.cleanup.callback(server.shutdown)
    return desk


def test_the_recipe_opens_its_page_and_no_other(browser):
    table = recipe("A browser")
    assert len(table.split("[roles.browser]\n")[1].strip().splitlines()) <= 5
    browser.configure(table)

    def navigate(port):
        arguments = json.dumps({"url": f"http://localhost:{port}/"})
        return browser.attempt("rappmcp", "call", "browser_navigate", arguments, "--role=browser")

    status, printed = navigate(PORT)
    assert status == 0
    assert "Answer 42" in printed
    status, printed = navigate(PORT + 1)
    assert status == 1
    assert f":{PORT + 1}" in printed.split("The line that would allow it")[1]

    browser.configure(table.replace('read = ["/proc/self"]', ""))
    assert '`read` with "/proc/self"' in navigate(PORT)[1]


def test_explain_finds_what_the_browser_needs(browser):
    def visit(*words):
        with browser.start(*words, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as server:

            def ask(method, **params):
                request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
                print(json.dumps(request), file=server.stdin, flush=True)
                return next(line for line in server.stdout if json.loads(line).get("id") == method)

            client = {"name": "test", "version": "1"}
            ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
            page = {"url": f"http://localhost:{PORT}/"}
            answer = ask("tools/call", name="browser_navigate", arguments=page)
            _, report = server.communicate(timeout=60)
        print(answer[:500], report)
        return int("Answer 42" not in answer), report

    words = tomllib.loads(recipe("A browser"))["servers"]["playwright"]["command"]
    lines, _ = browser.follow_advice(*words, start="version = 2", attempt=visit)
    assert len(lines) <= 5
    assert "level" not in lines
