"""Prometheus's own linter, on the metrics of a gateway that has served calls."""

import re
import subprocess

import anyio
import pytest
from official_client import ProtocolError, connect_http, httpx
from servers import REPOSITORY, http_gateway

CONFIG = f"""
roles.reviewer.folders = ['{REPOSITORY / "config/agents/common"}']
http.metrics = "127.0.0.1:0"
"""


async def call_with_each_outcome(url):
    async with connect_http(url) as client:
        assert not (await client.call("Echo", text="hello"))["isError"]
        assert (await client.call("Echo"))["isError"]
        assert (await client.call("Notes", action="delete", id=7))["isError"]
        with pytest.raises(ProtocolError):
            await client.call("MadeUpName")


def test_promtool_accepts_the_metrics(tmp_path):
    (tmp_path / "rappmcp.toml").write_text(CONFIG)
    selection = ["--config", "rappmcp.toml", "--role", "reviewer"]
    with http_gateway(tmp_path, "--no-auth", *selection) as gateway:
        anyio.run(call_with_each_outcome, gateway.url())
        assert httpx.post(f"{gateway.url()}/auditor", trust_env=False).status_code == 403
        metrics = httpx.get(gateway.url("metrics on"), trust_env=False).raise_for_status().text

    # promtool also accepts an empty page.
    assert len(set(re.findall(r'outcome="(\w+)"', metrics))) >= 3, metrics
    assert 'tool="Echo"' in metrics
    assert "_bucket{" in metrics
    assert 'reason="forbidden"' in metrics
    assert "MadeUpName" not in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
