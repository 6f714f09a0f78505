"""Two tenants, their people, and agents that call without anyone at their client."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from official_client import httpx
from people import site_in
from servers import REPOSITORY

PEOPLE = {
    "approver": {"groups": ["acme-oncall"]},
    "operator": {"groups": ["acme-ops"]},
    "on-call": {"groups": ["acme-oncall", "acme-ops"]},
    "outsider": {"groups": ["globex-ops"]},
    "developer": {"groups": ["acme-dev"]},
}
CONFIG = """version = 2
auth.key_file = "key.pem"
audit.path = "audit.jsonl"
http.scopes = ["mcp"]

[roles.deployer]
folders = ["tools"]
approve = ["deploy"]
approvers = ["oncall"]
deny = ["drop_database"]
network = ["api.example.com"]
rules = [{ tool = "deploy", require = 'args.replicas <= 10', message = "Ten replicas at most." }]

[roles.reviewer]
extends = "stock:reviewer"
hide = [".env"]
servers = ["docs", "tracker"]

[roles.oncall]

[roles.ops]
operate = "control"

[servers.docs]
command = {docs}

[servers.tracker]
url = "http://127.0.0.1:9/mcp"

[tenants.acme]
roles = ["deployer", "reviewer", "oncall", "ops"]
worktrees = "acme"

[tenants.globex]
roles = ["deployer", "oncall", "ops"]

[[auth.issuers]]
issuer = "{issuer}"
audience = ["{url}"]
role_claim = "groups"
role_map.acme-dev = "acme/reviewer"
role_map.acme-oncall = "acme/oncall"
role_map.acme-ops = "acme/ops"
role_map.globex-ops = ["globex/ops", "globex/oncall"]
"""
TOOLS = '''
import time

def deploy(service: str, environment: str = "staging", replicas: int = 1, notes: str = ""):
    """Roll out a service."""
    return f"deployed {service}"

def run_tests(seconds: float = 0):
    """Run the suite."""
    time.sleep(seconds)
    return "passed"

def drop_database():
    """Never."""

TOOLS = {tool.__name__: tool for tool in (deploy, run_tests, drop_database)}
'''
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Team:
    def __init__(self, site, pool):
        self.site, self.pool = site, pool
        self.console = site.url.removesuffix("mcp") + "admin/"

    def token(self, who):
        tenant, role, subject = who.split("/", 2)
        return self.site.run(
            "token", "issue", f"--tenant={tenant}", f"--role={role}", f"--subject={subject}"
        )

    def begin(self, who, tool, **arguments):
        """`who` is TENANT/ROLE/SUBJECT. The future's result is what the caller is told."""
        return self.pool.submit(call, self.site.url, self.token(who), tool, arguments)

    def sign_in(self, page, name, place=""):
        page.goto(self.console + place)
        page.get_by_role("button", name="Sign in at").click()
        page.get_by_label("Name").fill(name)
        page.get_by_role("button", name="Continue").click()
        return page


def call(url, token, tool, arguments):
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    headers |= {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": tool}
    params = {"name": tool, "arguments": arguments, "_meta": META}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return httpx.post(url, json=message, headers=headers, timeout=120, trust_env=False).text


@contextmanager
def team_in(folder, more="", **settings):
    for name in ["tools", "acme"]:
        (folder / name).mkdir()
    (folder / "tools/tools.py").write_text(TOOLS)
    (folder / "acme/.env").write_text("KEY=value\n")
    docs = json.dumps([sys.executable, str(REPOSITORY / "tests/servers/modern_server.py")])
    config = CONFIG.replace("{docs}", docs) + more
    with ThreadPoolExecutor(8) as pool, site_in(folder, config, PEOPLE, **settings) as site:
        try:
            yield Team(site, pool)
        finally:
            # A call that still runs would keep it waiting.
            site.gateway.process.kill()
