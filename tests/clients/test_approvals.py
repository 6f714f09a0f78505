"""The official client puts the gateway's question to its user."""

from contextlib import asynccontextmanager

import anyio
import pytest
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult
from official_client import IS_MODERN, as_sent, httpx
from servers import http_gateway

import mcp

pytestmark = pytest.mark.anyio

CONFIG = """
data_dir = "state"

[roles.writer]
folders = ["agents"]
approve = ["write"]
"""
TOOLS = """
import os, pathlib

def write(path: str):
    pathlib.Path(os.environ["RAPPMCP_DATA_DIR"], path).touch()

TOOLS = {"write": write}
"""


@asynccontextmanager
async def client_that_asks(url, ask):
    async with httpx.AsyncClient(timeout=60, trust_env=False) as http:
        transport = streamable_http_client(url, http_client=http)
        if IS_MODERN:
            async with mcp.Client(transport, elicitation_callback=ask) as client:
                yield client
        else:
            async with (
                transport as (read, write, *_),
                mcp.ClientSession(read, write, elicitation_callback=ask) as session,
            ):
                await session.initialize()
                yield session


async def test_a_call_runs_only_when_the_user_accepts_it(tmp_path):
    config = tmp_path / "rappmcp.toml"
    config.write_text(CONFIG)
    (tmp_path / "agents").mkdir()
    (tmp_path / "agents/tools.py").write_text(TOOLS)
    questions = []

    async def ask(context, question):
        questions.append(question.message)
        if "wanted.txt" in question.message:
            return ElicitResult(action="accept", content={})
        return ElicitResult(action="decline")

    async def write(client, path):
        return as_sent(await client.call_tool("write", {"path": path}))

    flags = ("--config", config, "--role", "writer", "--no-auth")
    with http_gateway(tmp_path, *flags) as gateway, anyio.fail_after(60):
        async with client_that_asks(gateway.url(), ask) as client:
            accepted = await write(client, "wanted.txt")
            declined = await write(client, "other.txt")
    assert len(questions) == 2
    assert not accepted["isError"]
    assert "did not approve" in declined["content"][0]["text"]
    written = (tmp_path / "state/tenants/default/writer/data").glob("*.txt")
    assert [file.name for file in written] == ["wanted.txt"]
