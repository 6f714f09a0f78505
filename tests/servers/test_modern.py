"""A server on the official SDK, of protocol 2026-07-28, on both transports."""

import base64
import sys
from pathlib import Path

import anyio
import pytest
from servers import running

pytestmark = pytest.mark.anyio

SCRIPT = Path(__file__).with_name("modern_server.py")
ROLE = f"""
[roles.user]
servers = ["modern"]
path = ["{sys.prefix}/bin"]
read = ["{sys.base_prefix}", "{SCRIPT}"]
network = false

[servers.modern]
"""
# Less than the 30 s after which a URL is listed again in any case.
NOTICE_SECONDS = 20


@pytest.fixture(params=["stdio", "http"])
def config(request, tmp_path):
    if request.param == "stdio":
        yield f'{ROLE}command = ["python", "{SCRIPT}"]'
    else:
        with running([sys.executable, SCRIPT, "http"], tmp_path, env={}) as server:
            yield f'{ROLE}url = "{server.url()}"'


async def text_of(connection, tool):
    return (await connection.call(tool))["content"][0]["text"]


async def test_audio_and_a_change_to_the_list_are_relayed(serve, config):
    async with serve(config, "user") as user:
        assert await text_of(user, "protocol") == "2026-07-28"
        data = base64.b64encode(bytes(range(256))).decode()
        sound = await user.call("sound")
        assert sound["content"] == [{"type": "audio", "data": data, "mimeType": "audio/wav"}]

        async with user.client.listen(tools_list_changed=True) as changes:
            # The gateway opens every subscription with a notice.
            await anext(changes)
            assert "grown" not in await user.tools()
            await user.call("grow")
            with anyio.fail_after(NOTICE_SECONDS):
                await anext(changes)
        assert "grown" in await user.tools()
        assert await text_of(user, "grown") == "new"


async def test_a_cancellation_reaches_the_running_tool(serve, config):
    reports = []
    async with serve(config, "user") as user:
        with anyio.CancelScope() as call:

            async def cancel(progress, total, message):
                # The gateway's own reports on a slow call have no total.
                if total:
                    reports.append((progress, total, message))
                    call.cancel()

            await user.client.call_tool("hang", {}, progress_callback=cancel)
        assert reports == [(1, 2, "hanging")]
        assert await text_of(user, "await_cancellation") == "cancelled"
