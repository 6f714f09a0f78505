"""A server on the TypeScript SDK, over HTTP."""

import os
import re
import shutil
from pathlib import Path

import pytest
from servers import running

pytestmark = pytest.mark.anyio

CONFIG = """
[servers.typescript]
url = "{}"
headers = {{ X-Team = "{{role}}" }}

[roles.user]
servers = ["typescript"]
timeout = "1h"
"""


async def test_its_schemas_its_strings_and_its_restart_cost_no_more_than_they_must(serve, tmp_path):
    command = [shutil.which("node"), Path(__file__).with_name("typescript_server.cjs")]
    with running(command, tmp_path, env={"NODE_PATH": os.environ["NODE_PATH"]}) as server:
        async with serve(CONFIG.format(server.url()), "user") as user:

            async def said(tool, **arguments):
                return (await user.call(tool, **arguments))["content"][0]["text"]

            address = "https://example.org/Köln"
            assert await said("visit", address=address, name="a-b.c") == address
            assert (await user.call("visit", address=address, name="a b"))["isError"]
            assert await said("cut") == "cut \ufffd"
            assert await said("restart") == "restarted"
            # Unless the gateway has noticed already, this call is the one that tells it.
            assert re.fullmatch("user|.*400.*try again", await said("key"))
            assert await said("key") == "user"
