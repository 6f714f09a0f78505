"""A gateway whose people sign in at a real OIDC provider."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from official_client import httpx
from servers import REPOSITORY, running

BINARY = REPOSITORY / "target/debug/rappmcp"
# Nothing listens there: the browser below stops at the redirect.
CALLBACK = "http://localhost:9/callback"


class Site:
    def __init__(self, folder, url, issuer):
        self.folder, self.url, self.issuer = folder, url, issuer
        self.env = {
            "HOME": str(folder / "home"),
            "RAPPMCP_CONFIG": str(folder / "rappmcp.toml"),
            "RAPPMCP_OFFLINE": "1",
            "RAPPMCP_PYTHON": sys.executable,
        }

    def run(self, *words):
        done = subprocess.run([BINARY, *words], env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


@contextmanager
def site_in(folder, config, people, clients=lambda url: [], **env):
    """`config` has `{url}` and `{issuer}` in it, and may name the key `key.pem`."""
    with ExitStack() as cleanup:
        # Bound but never listening, it keeps the port from others until the gateway has it.
        reserved = cleanup.enter_context(socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        url = f"http://{address}/mcp"
        (folder / "provider").mkdir()
        script = Path(__file__).with_name("people_provider.cjs")
        command = ["node", script, json.dumps(people), json.dumps(clients(url))]
        issuer = cleanup.enter_context(running(command, folder / "provider")).url()
        site = Site(folder, url, issuer)
        site.env |= env
        site.run("token", "keygen", "--out", folder / "key.pem")
        text = config.replace("{url}", url).replace("{issuer}", issuer)
        (folder / "rappmcp.toml").write_text(text)
        site.gateway = cleanup.enter_context(
            running([BINARY, "serve", "--http", address], folder, site.env)
        )
        site.gateway.url()
        yield site


def browse(url, name):
    """Signs in as `name`, and gives the address that the provider sends the browser back to."""
    with httpx.Client(trust_env=False) as browser:
        while not url.startswith(CALLBACK):
            page = browser.get(url)
            assert page.status_code < 400, page.text
            url = str(page.next_request.url) if page.next_request else f"{url}?name={name}"
    return url
