"""The official conformance suite, with the gateway as the server and as the client."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from official_client import connect_http
from servers import http_gateway

HERE = Path(__file__).parent
# The suite runs these but leaves them out of its exit status.
UNSCORED = {
    "2026-07-28": ["json-schema-2020-12", "http-header-validation"],
    "2025-11-25": ["json-schema-2020-12", "server-session-lifecycle", "server-sse-polling"],
}
UNSCORED_OF_CLIENTS = [
    "auth/client-credentials-jwt",
    "auth/client-credentials-basic",
    "json-schema-2020-12-preservation",
]
# Unconfined, since one of the agents adds files to its own folder.
CONFIG = f"""
sandbox = "off"

[servers.library]
command = ["{sys.executable}", "{HERE / "library_server.py"}"]
elicitation = true

[roles.tested]
folders = ["agents"]
servers = ["library"]
prompts = ["*"]
resources = ["test://*"]
"""


def run_suite(folder, version, *arguments):
    command = ["conformance", *arguments, "--requirements", version]
    command += ["--expected-failures", HERE / f"expected-failures-{version}.yml"]
    subprocess.run([*command, "--output-dir", folder / "results"], check=True)


def assert_passed(folder, scenario):
    [report] = folder.glob(f"results/{scenario}-2*/checks.json")
    checks = json.loads(report.read_text())
    assert any(check["status"] == "SUCCESS" for check in checks), scenario
    assert [check for check in checks if check["status"] in {"FAILURE", "WARNING"}] == []


@pytest.mark.parametrize("version", UNSCORED)
def test_as_a_server_it_fails_only_what_the_protocol_has_deprecated(tmp_path, version):
    shutil.copytree(HERE / "agents", tmp_path / "agents")
    (tmp_path / "rappmcp.toml").write_text(CONFIG)
    with http_gateway(tmp_path, "--no-auth", "--config=rappmcp.toml", "--role=tested") as gateway:
        run_suite(tmp_path, version, "server", "--url", gateway.url())
    for scenario in UNSCORED[version]:
        assert_passed(tmp_path, f"server-{scenario}")


@pytest.mark.parametrize("version", UNSCORED)
def test_as_a_client_it_passes_with_its_sign_ins(tmp_path, version):
    command = f"{sys.executable} -I {HERE / 'as_client.py'}"
    run_suite(tmp_path, version, "client", "--command", command, "--timeout", "120000")
    for scenario in UNSCORED_OF_CLIENTS:
        assert_passed(tmp_path, scenario)


@pytest.mark.anyio
async def test_no_listed_schema_promises_a_header_check(tmp_path):
    with http_gateway(tmp_path, "--no-auth", HERE / "agents/header_agent.py") as gateway:
        async with connect_http(gateway.url()) as client:
            schema = (await client.tools())["region"]["inputSchema"]
    assert schema["properties"] == {"region": {"type": "string"}}
