"""The official client over HTTP, with tokens from a real OIDC provider."""

import json
import re
import secrets
from pathlib import Path

import pytest
from official_client import IS_MODERN, ProtocolError, connect_http, httpx
from servers import http_gateway, running

pytestmark = pytest.mark.anyio

AUDIENCE = "https://mcp.example/mcp"
SECRET = secrets.token_hex()
CLAIMS = {
    "acme-bot": {"org": "acme", "roles": ["reviewer"]},
    "globex-bot": {"org": "globex", "roles": ["auditor", "reviewer"]},
    "idle-bot": {"org": "acme", "roles": []},
}
CONFIG = """
sandbox = "best-effort"
roles.reviewer = {{ folders = ["tools"] }}
roles.auditor = {{ folders = ["tools"], deny = ["approve"] }}
tenants.acme.roles = ["reviewer"]
tenants.globex.roles = ["auditor", "reviewer"]

[[auth.issuers]]
issuer = "{issuer}"
audience = ["{audience}"]
role_claim = "roles"
tenant_claim = "org"
tenant_map = {{ acme = "acme", globex = "globex" }}
"""
TOOLS = """
import os

def whoami():
    return " ".join(os.environ[name] for name in ["RAPPMCP_TENANT", "SA_ROLE", "RAPPMCP_SUBJECT"])

def approve(change: str):
    return f"approved {change}"

TOOLS = {"whoami": whoami, "approve": approve}
"""


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    command = ["node", Path(__file__).with_name("oidc_provider.cjs"), SECRET, json.dumps(CLAIMS)]
    with running(command, tmp_path_factory.mktemp("provider")) as provider:
        yield provider.url()


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, issuer):
    folder = tmp_path_factory.mktemp("gateway")
    (folder / "tools").mkdir()
    (folder / "tools/tools.py").write_text(TOOLS)
    (folder / "rappmcp.toml").write_text(CONFIG.format(issuer=issuer, audience=AUDIENCE))
    with http_gateway(folder, "--config", "rappmcp.toml") as gateway:
        yield gateway


def get_json(url):
    return httpx.get(url, trust_env=False).raise_for_status().json()


def obtain_token(issuer, client, audience=AUDIENCE):
    endpoint = get_json(f"{issuer}/.well-known/openid-configuration")["token_endpoint"]
    form = {"grant_type": "client_credentials", "resource": audience}
    answer = httpx.post(endpoint, data=form, auth=(client, SECRET), trust_env=False)
    return answer.raise_for_status().json()["access_token"]


def initialize(url, token=None):
    headers = {"Accept": "application/json, text/event-stream"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    client = {"name": "test", "version": "0"}
    params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    message = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
    return httpx.post(url, json=message, headers=headers, trust_env=False)


async def test_a_client_is_led_to_the_provider_and_calls_tools_with_its_token(gateway):
    challenge = initialize(gateway.url())
    assert challenge.status_code == 401
    metadata = re.search('resource_metadata="(.+?)"', challenge.headers["WWW-Authenticate"])[1]
    [issuer] = get_json(metadata)["authorization_servers"]
    token = obtain_token(issuer, "acme-bot")

    async with connect_http(gateway.url(), token) as client:
        assert client.protocol_version == ("2026-07-28" if IS_MODERN else "2025-11-25")
        assert set(await client.tools()) == {"whoami", "approve"}
        assert (await client.call("whoami"))["content"][0]["text"] == "acme reviewer acme-bot"
        assert (await client.call("approve", change="✓"))["content"][0]["text"] == "approved ✓"
    assert token.rsplit(".")[-1] not in gateway.log.read_text()


async def test_the_url_chooses_among_a_tokens_roles(gateway, issuer):
    token = obtain_token(issuer, "globex-bot")
    async with connect_http(f"{gateway.url()}/auditor", token) as auditor:
        assert set(await auditor.tools()) == {"whoami"}
        assert (await auditor.call("whoami"))["content"][0]["text"] == "globex auditor globex-bot"
        with pytest.raises(ProtocolError, match="Unknown tool: approve"):
            await auditor.call("approve", change="x")
    async with connect_http(f"{gateway.url()}/globex/reviewer", token) as reviewer:
        assert (await reviewer.call("approve", change="x"))["content"][0]["text"] == "approved x"


def test_a_genuine_token_opens_only_what_it_was_issued_for(gateway, issuer):
    url, token = gateway.url(), obtain_token(issuer, "acme-bot")
    for_another_service = obtain_token(issuer, "acme-bot", "https://other.example/")
    assert initialize(f"{url}/acme/reviewer", token).status_code == 200
    assert initialize(f"{url}/globex/reviewer", token).status_code == 403
    assert initialize(url, for_another_service).status_code == 401
    assert initialize(url, obtain_token(issuer, "idle-bot")).status_code == 403
