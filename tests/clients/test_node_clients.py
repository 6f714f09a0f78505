"""The official TypeScript SDKs and the Inspector's CLI, on stdio and over HTTP with a token."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from servers import REPOSITORY, START_SECONDS, http_gateway

INVALID_PARAMS = -32602
CONFIG = """
sandbox = "best-effort"
auth.key_file = "key.pem"
roles.lead = { folders = ["tools"] }
roles.reviewer = { folders = ["tools"], deny = ["approve"] }
"""
TOOLS = """
import os

def whoami():
    return os.environ["SA_ROLE"]

def approve(change: str):
    return f"approved {change}"

TOOLS = {"whoami": whoami, "approve": approve}
"""
CALLS = {"whoami": {}, "approve": {"change": "✓"}}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "tools").mkdir()
    (folder / "tools/tools.py").write_text(TOOLS)
    (folder / "rappmcp.toml").write_text(CONFIG)
    rappmcp(folder, "token", "keygen", "--out", "key.pem")
    return folder


@pytest.fixture(scope="module")
def url(project):
    with http_gateway(project, "--config", "rappmcp.toml") as gateway:
        yield gateway.url()


@pytest.fixture(scope="module", params=["stdio", "http"])
def settings(request, project, url, tmp_path_factory):
    """Each role's settings file, in a folder apart from the project."""
    folder = tmp_path_factory.mktemp("client")
    files = {role: folder / f"{role}.json" for role in ["lead", "reviewer"]}
    for role, file in files.items():
        chosen = ["--config", "rappmcp.toml", "--role", role]
        if request.param == "stdio":
            snippet = rappmcp(
                project, "client-config", "generic", *chosen, "--python", sys.executable
            )
        else:
            snippet = http_snippet(role, url, rappmcp(project, "token", "issue", *chosen).strip())
        file.write_text(snippet)
    return files


def http_snippet(role, url, token):
    server = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}
    return json.dumps({"mcpServers": {f"rappmcp-{role}": server}})


def run(folder, *command):
    env = {name: os.environ[name] for name in ["PATH", "NODE_PATH"]}
    env |= {"HOME": str(folder / "home"), "RAPPMCP_OFFLINE": "1"}
    # Otherwise the Inspector opens the desktop's keyring.
    env |= {"MCP_INSPECTOR_SECRET_STORE": "memory"}
    return subprocess.run(
        command,
        cwd=folder,
        env=env,
        input="",
        capture_output=True,
        text=True,
        timeout=START_SECONDS,
    )


def output(finished):
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def rappmcp(folder, *arguments):
    return output(run(folder, REPOSITORY / "target/debug/rappmcp", *arguments))


def sdk(era, file):
    script = Path(__file__).with_name("typescript_client.cjs")
    return run(file.parent, "node", script, era, file, json.dumps(CALLS))


def inspector(file, *arguments):
    server = ["--config", file, "--server", f"rappmcp-{file.stem}", "-e", "RAPPMCP_OFFLINE=1"]
    return run(file.parent, "mcp-inspector", "--cli", *server, *arguments)


def names(listing):
    return {tool["name"] for tool in listing["tools"]}


def text(result):
    assert not result.get("isError"), result
    return result["content"][0]["text"]


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_the_sdk_lists_and_calls_only_the_roles_tools(settings, era):
    lead = json.loads(output(sdk(era, settings["lead"])))
    assert names(lead) == {"whoami", "approve"}
    assert text(lead["answers"]["approve"]) == "approved ✓"

    reviewer = json.loads(output(sdk(era, settings["reviewer"])))
    assert names(reviewer) == {"whoami"}
    assert text(reviewer["answers"]["whoami"]) == "reviewer"
    assert reviewer["answers"]["approve"]["code"] == INVALID_PARAMS
    assert "Unknown tool: approve" in reviewer["answers"]["approve"]["message"]


def test_the_inspector_lists_and_calls_only_the_roles_tools(settings):
    listing = inspector(settings["reviewer"], "--method", "tools/list", "--strict")
    assert names(json.loads(output(listing))) == {"whoami"}

    approve = ["--method", "tools/call", "--tool-name", "approve", "--tool-arg", "change=✓"]
    assert text(json.loads(output(inspector(settings["lead"], *approve)))) == "approved ✓"
    refused = inspector(settings["reviewer"], *approve)
    assert refused.returncode != 0
    assert "Tool 'approve' not found" in refused.stderr


def test_the_sdk_hears_why_a_token_is_refused(url, tmp_path):
    file = tmp_path / "lead.json"
    file.write_text(http_snippet("lead", url, "not-a-token"))
    refused = sdk("legacy", file)
    assert refused.returncode != 0
    assert "the token is not accepted" in refused.stderr
