"""Puts a scenario's server behind a role and uses it, signing in when the gateway says to.

The suite runs dozens of these at once, so it speaks MCP by hand and imports no SDK.
"""

import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

BINARY = Path(__file__).resolve().parents[2] / "target/debug/rappmcp"
SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
GIVEN = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
# The suite expects this document, and never fetches it.
DOCUMENT = "https://conformance-test.local/client-metadata.json"
MAX_SIGN_INS = 3
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": {"name": "tests", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}


def config():
    lines = ["[servers.up]", f'url = "{sys.argv[-1]}"', "elicitation = true"]
    client_id = DOCUMENT if SCENARIO == "auth/basic-cimd" else GIVEN.get("client_id")
    oauth = {
        'per = "tenant"': SCENARIO.startswith("auth/"),
        f'client_id = "{client_id}"': client_id,
        'client_secret = { from = "CLIENT_SECRET" }': "client_secret" in GIVEN,
        'private_key = { from = "PRIVATE_KEY_PEM" }': "private_key_pem" in GIVEN,
        'grant = "client_credentials"': "client-credentials" in SCENARIO,
    }
    lines += [f"oauth.{line}" for line, applies in oauth.items() if applies]
    lines += ["[roles.user]", 'servers = ["up"]', 'prompts = ["*"]', 'resources = ["*"]']
    return "\n".join(lines)


def start(home, *arguments):
    env = {name.upper(): value for name, value in GIVEN.items() if isinstance(value, str)}
    env |= {"HOME": home, "RAPPMCP_OFFLINE": "1", "RAPPMCP_CONFIG": f"{home}/rappmcp.toml"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([BINARY, *arguments], cwd=home, env=env, text=True, **pipes)


class Client:
    def __init__(self, gateway):
        self.gateway = gateway

    def request(self, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": META}}
        print(json.dumps(message), file=self.gateway.stdin, flush=True)
        reply = next(it for it in map(json.loads, self.gateway.stdout) if "id" in it)
        print(method, reply)
        result = reply.get("result", {})
        if "inputRequests" not in result:
            return result
        answers = {key: accept(asked["params"]) for key, asked in result["inputRequests"].items()}
        params |= {"inputResponses": answers, "requestState": result["requestState"]}
        return self.request(method, **params)


def accept(question):
    fields = question["requestedSchema"]["properties"]
    return {"action": "accept", "content": {k: it.get("default", True) for k, it in fields.items()}}


def use_everything(client):
    """Says whether it lacked a sign-in."""
    tools = client.request("tools/list")["tools"]
    arguments = {"a": 2, "b": 3, "region": "eu", "schema": tools and tools[0]["inputSchema"]}
    calls = GIVEN.get("toolCalls") or [
        {"name": tool["name"], "arguments": wanted_by(tool["inputSchema"], arguments)}
        for tool in tools
    ]
    results = [client.request("tools/call", **call) for call in calls]
    for prompt in client.request("prompts/list")["prompts"]:
        client.request("prompts/get", name=prompt["name"])
    for resource in client.request("resources/list")["resources"]:
        client.request("resources/read", uri=resource["uri"])
    return not tools or "rappmcp login" in json.dumps(results)


def wanted_by(schema, arguments):
    return {name: it for name, it in arguments.items() if name in schema.get("properties", {})}


def sign_in(home):
    with start(home, "login", "up", "--port=0") as login:
        if address := login.stdout.readline():
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address).close()
        print(login.stdout.read())
    return login.returncode == 0


def main(home):
    Path(home, "rappmcp.toml").write_text(config())
    for sign_ins in range(MAX_SIGN_INS + 1):
        with start(home, "serve", "--role=user", "--scan-timeout=120") as gateway:
            if not use_everything(Client(gateway)) or not SCENARIO.startswith("auth/"):
                return
        if sign_ins == MAX_SIGN_INS or not sign_in(home):
            sys.exit("not signed in")


with tempfile.TemporaryDirectory() as folder:
    main(folder)
