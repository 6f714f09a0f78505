"""What a server says about signing in cannot lead the gateway to a private address."""

import json
import subprocess

import pytest
from internet import METADATA, PRIVATE

CONFIG = """
[servers.up]
url = "https://{}/mcp"
oauth = {{ grant = "client_credentials", client_id = "app", client_secret = {{ from = "TOKEN" }} }}

[roles.user]
servers = ["up"]
"""


def log_in(site, server, issuer, tokens):
    documents = {
        ".well-known/oauth-protected-resource": {"authorization_servers": [f"https://{issuer}"]},
        ".well-known/oauth-authorization-server": {
            "issuer": f"https://{issuer}",
            "token_endpoint": f"https://{tokens}/token",
        },
        "token": {"access_token": "granted", "token_type": "Bearer"},
    }
    (site.internet.files / ".well-known").mkdir(exist_ok=True)
    for name, document in documents.items():
        (site.internet.files / name).write_text(json.dumps(document))
    site.configure(CONFIG.format(server))
    with site.start("login", "up", stderr=subprocess.STDOUT) as login:
        return login.communicate(timeout=60)[0]


@pytest.mark.parametrize(
    "host", ["inside.example", "mapped.example", "loop.example", "meta.example", PRIVATE, METADATA]
)
def test_a_public_server_is_not_followed_to_a_private_address(site, internet, host):
    for issuer, tokens in [(host, "open.example"), ("open.example", host)]:
        assert "private address" in log_in(site, "api.example", issuer, tokens)
        assert all(it.where.startswith("203.0.113.") for it in internet.take("connection"))


@pytest.mark.parametrize(
    ("server", "provider"), [("api.example", "open.example"), ("inside.example", "loop.example")]
)
def test_a_server_is_followed_to_a_provider_of_its_own_kind(site, server, provider):
    assert "Signed in" in log_in(site, server, provider, provider)


def test_not_even_a_private_server_is_followed_to_a_clouds_metadata(site, internet):
    assert "private address" in log_in(site, "inside.example", "meta.example", "meta.example")
    assert all(METADATA not in it.where for it in internet.take("connection"))
