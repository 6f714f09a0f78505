"""The FastMCP server behind OAuth, and a browser with which to sign in to it."""

import json
import re
import sys
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from servers import REPOSITORY, running


@dataclass
class Tracker:
    url: str

    def forget(self, kind: str = "nothing") -> list[str]:
        """Gives the person of each refresh so far."""
        return list(json.loads(browse(self.url.replace("/mcp", f"/forget/{kind}"))))

    def register(self, redirect: str) -> dict[str, str]:
        about = {"redirect_uris": [redirect], "token_endpoint_auth_method": "client_secret_basic"}
        address = self.url.replace("/mcp", "/register")
        return dict(json.loads(browse(address, body=json.dumps(about).encode())))


@contextmanager
def tracker_in(folder: Path) -> Iterator[Tracker]:
    folder.mkdir()
    command = [sys.executable, REPOSITORY / "tests/servers/oauth_server.py"]
    with running(command, folder, env={"HOME": str(folder)}) as server:
        yield Tracker(server.url())


def browse(address: str, person: str = "", body: bytes | None = None) -> str:
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        page = browser.open(urllib.request.Request(address, body, {"X-Person": person}))
    except urllib.error.HTTPError as refusal:
        page = refusal
    with page:
        return str(page.read().decode())


def link_in(text: str) -> str:
    return str(re.findall(r"http\S+", text)[0])


def code_on(page: str) -> str:
    return str(re.findall(r"\b[0-9A-F]{5}-[0-9A-F]{5}\b", page)[0])
