"""People give the official clients nothing but the URL, and sign in at a real provider."""

import json
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import auth
from official_client import IS_MODERN, connect_over, httpx
from people import CALLBACK, browse, site_in

pytestmark = pytest.mark.anyio

PEOPLE = {
    "single": {"groups": ["developers"], "email": "single@example.com"},
    "double": {"groups": ["leads"], "email": "double@example.com"},
    "leaver": {"groups": ["developers"], "email": "leaver@example.com"},
}
CONFIG = """
sandbox = "best-effort"
http.scopes = ["mcp"]
tenants.alpha.roles = ["dev", "ops"]
roles.ops.folders = ["tools"]

[roles.dev]
folders = ["tools"]
rules = [{ tool = "*", require = 'claims.email.endsWith("@example.com")' }]

[[auth.issuers]]
issuer = "{issuer}"
audience = ["{url}"]
role_claim = "groups"
role_map = { developers = "alpha/dev", leads = ["alpha/dev", "alpha/ops"] }
claims = ["email"]
"""
TOOLS = """
import os

def whoami():
    return os.environ["RAPPMCP_SUBJECT"] + " as " + os.environ["SA_ROLE"]

TOOLS = {"whoami": whoami}
"""
SIGN_INS = [("single", "", "dev"), ("double", "/alpha/dev", "dev"), ("double", "/alpha/ops", "ops")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    (folder / "tools").mkdir()
    (folder / "tools/tools.py").write_text(TOOLS)
    with site_in(folder, CONFIG, PEOPLE) as site:
        yield site


class Person:
    """The browser and the token store of the Python client."""

    def __init__(self, name):
        self.name, self.tokens, self.client = name, None, None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client

    async def open(self, url):
        self.answer = dict(parse_qsl(urlsplit(browse(url, self.name)).query))

    async def come_back(self):
        if IS_MODERN:
            return auth.AuthorizationCodeResult(**self.answer)
        return self.answer["code"], self.answer["state"]

    @asynccontextmanager
    async def http(self, url):
        metadata = auth.OAuthClientMetadata(
            redirect_uris=[CALLBACK], token_endpoint_auth_method="none"
        )
        provider = OAuthClientProvider(url, metadata, self, self.open, self.come_back)
        async with httpx.AsyncClient(auth=provider, timeout=60, trust_env=False) as http:
            yield http

    async def whoami(self, url):
        async with (
            self.http(url) as http,
            connect_over(streamable_http_client(url, http_client=http)) as client,
        ):
            return (await client.call("whoami"))["content"][0]["text"]


def typescript(era, url, name):
    script = Path(__file__).with_name("typescript_sign_in.cjs")
    command = ["node", script, era, url, CALLBACK]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as client:
        link = client.stdout.readline().strip()
        assert link, client.stderr.read()
        return "".join(client.communicate(browse(link, name) + "\n", timeout=60))


def status_with(token, url):
    return httpx.get(url, headers={"Authorization": f"Bearer {token}"}, trust_env=False).status_code


@pytest.mark.parametrize(("name", "path", "role"), SIGN_INS)
async def test_the_python_client_signs_in(site, name, path, role):
    person = Person(name)
    assert await person.whoami(site.url + path) == f"{name} as {role}"
    if path:
        other = "/alpha/ops" if role == "dev" else "/alpha/dev"
        assert status_with(person.tokens.access_token, site.url + other) == 401


@pytest.mark.parametrize(("name", "path", "role"), SIGN_INS)
def test_the_typescript_client_signs_in(site, name, path, role):
    said = typescript("modern" if IS_MODERN else "legacy", site.url + path, name)
    assert json.loads(said)["content"][0]["text"] == f"{name} as {role}"


async def test_a_person_with_two_roles_is_told_their_urls(site):
    urls = f"{site.url}/alpha/dev {site.url}/alpha/ops"
    assert urls in typescript("modern" if IS_MODERN else "legacy", site.url, "double")
    async with Person("double").http(site.url) as http:
        assert urls in (await http.post(site.url, json={})).text


async def test_a_refresh_token_does_not_let_a_revoked_subject_back_in(site):
    leaver = Person("leaver")
    assert await leaver.whoami(site.url) == "leaver as dev"
    site.run("token", "revoke", "--subject", "leaver")
    form = {"grant_type": "refresh_token", "refresh_token": leaver.tokens.refresh_token}
    form |= {"client_id": leaver.client.client_id, "resource": site.url}
    fresh = httpx.post(f"{site.issuer}/token", data=form, trust_env=False).json()["access_token"]
    assert status_with(fresh, site.url) == 401
    site.run("token", "restore", "--subject", "leaver")
    leaver.tokens.access_token = fresh
    assert await leaver.whoami(site.url) == "leaver as dev"
