"""The official conformance suite, against ordinary agent files."""

import json
import shutil
import subprocess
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


@pytest.mark.parametrize("version", UNSCORED)
def test_only_the_features_that_are_not_offered_fail(tmp_path, version):
    # One of the agents adds files to its folder.
    agents = shutil.copytree(HERE / "agents", tmp_path / "agents")
    with http_gateway(tmp_path, "--no-auth", agents) as gateway:
        command = ["conformance", "server", "--url", gateway.url(), "--requirements", version]
        command += ["--expected-failures", HERE / f"expected-failures-{version}.yml"]
        subprocess.run([*command, "--output-dir", tmp_path / "results"], check=True)

    for scenario in UNSCORED[version]:
        [report] = tmp_path.glob(f"results/server-{scenario}-*/checks.json")
        checks = json.loads(report.read_text())
        assert any(check["status"] == "SUCCESS" for check in checks), scenario
        assert [check for check in checks if check["status"] in {"FAILURE", "WARNING"}] == []


@pytest.mark.anyio
async def test_no_listed_schema_promises_a_header_check(tmp_path):
    with http_gateway(tmp_path, "--no-auth", HERE / "agents/header_agent.py") as gateway:
        async with connect_http(gateway.url()) as client:
            schema = (await client.tools())["region"]["inputSchema"]
    assert schema["properties"] == {"region": {"type": "string"}}
