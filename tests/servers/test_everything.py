"""The real server-everything, of the older protocol era, on both transports."""

import base64
import json
import os
import shutil
from pathlib import Path

import anyio
import pytest
from mcp.types import ElicitResult, PromptReference
from official_client import ProtocolError, as_sent, connect_http
from servers import running

pytestmark = pytest.mark.anyio

NODE = Path(shutil.which("node"))
PACKAGES = Path(os.environ["NODE_PATH"])
SCRIPT = PACKAGES / "@modelcontextprotocol/server-everything/dist/index.js"
DOCUMENTS = "demo://resource/static/document"

ROLE = f"""
[roles.user]
servers = ["everything"]
path = ["{NODE.parent}"]
read = ["{PACKAGES}"]
network = false
prompts = ["*"]
resources = ["demo://*"]
deny = ["*/startup.md"]
env = {{ SET_BY_ROLE = "1" }}
pass_env = ["PASSED_BY_ROLE"]
"""
STDIO = f"""{ROLE}
[servers.everything]
command = ["node", "{SCRIPT}"]
env = {{ SET_BY_SERVER = "2" }}
pass_env = ["PASSED_BY_SERVER"]
"""

# Calls whose answers never vary, and the types of content in each.
CALLS = [
    ("echo", {"message": '✓日本語 "quoted"\n'}, {"text"}),
    ("get-tiny-image", {}, {"text", "image"}),
    ("get-resource-links", {"count": 2}, {"text", "resource_link"}),
    ("get-annotated-message", {"messageType": "error", "includeImage": True}, {"text", "image"}),
    ("get-structured-content", {"location": "Chicago"}, {"text"}),
    ("get-resource-reference", {"resourceId": -1}, {"text"}),
]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    shim = Path(__file__).with_name("loopback.cjs")
    command = [NODE, "--require", shim, SCRIPT, "streamableHttp"]
    with running(command, tmp_path_factory.mktemp("everything"), env={}) as server:
        assert server.url().startswith("http://127.0.0.1:")
        yield server.url()


@pytest.fixture(params=["stdio", "http"])
def config(request, url):
    return STDIO if request.param == "stdio" else f'{ROLE}\n[servers.everything]\nurl = "{url}"'


def picked(message, *keys):
    return {key: message.get(key) for key in keys}


async def test_tools_and_results_are_what_a_direct_client_gets(serve, config, url):
    definition = "title", "description", "annotations", "inputSchema", "outputSchema"
    outcome = "content", "structuredContent", "isError"
    results = {}
    async with serve(config, "user") as user, connect_http(url) as direct:
        tools, originals = await user.tools(), await direct.tools()
        del originals["simulate-research-query"]  # It works only as a task.
        assert set(tools) == set(originals)
        for name, original in originals.items():
            assert picked(tools[name], *definition) == picked(original, *definition)
        for name, arguments, types in CALLS:
            results[name] = await user.call(name, **arguments)
            original = await direct.call(name, **arguments)
            assert picked(results[name], *outcome) == picked(original, *outcome)
            assert {part["type"] for part in results[name]["content"]} == types

    assert tools["echo"]["annotations"]["readOnlyHint"]
    assert results["get-annotated-message"]["content"][0]["annotations"]["priority"] == 1
    promised = tools["get-structured-content"]["outputSchema"]["required"]
    assert set(results["get-structured-content"]["structuredContent"]) == set(promised)
    assert [name for name in results if results[name]["isError"]] == ["get-resource-reference"]


async def test_embedded_resources_and_progress_are_relayed(serve, config):
    reports = []

    async def on_progress(progress, total, _message):
        # The gateway's own reports on a slow call have no total.
        if total:
            reports.append((progress, total))

    async with serve(config, "user") as user:
        text = await user.call("get-resource-reference", resourceType="Text", resourceId=7)
        blob = await user.call("get-resource-reference", resourceType="Blob", resourceId=8)
        done = await user.client.call_tool(
            "trigger-long-running-operation",
            {"duration": 0.6, "steps": 3},
            progress_callback=on_progress,
        )
    assert text["content"][1]["resource"]["uri"].endswith("/text/7")
    assert text["content"][1]["resource"]["text"].startswith("Resource 7:")
    assert base64.b64decode(blob["content"][1]["resource"]["blob"]).startswith(b"Resource 8:")
    assert reports == [(1, 3), (2, 3), (3, 3)]
    assert "completed" in done.content[0].text


async def test_prompts_and_resources_are_what_a_direct_client_gets(serve, config, url):
    city = {"city": "Köln"}
    team = PromptReference(type="ref/prompt", name="completable-prompt")
    async with serve(config, "user") as user, connect_http(url) as direct:
        for ask, key in [
            (lambda it: it.list_prompts(), "prompts"),
            (lambda it: it.list_resource_templates(), "resourceTemplates"),
            (lambda it: it.get_prompt("args-prompt", city), "messages"),
            (lambda it: it.read_resource(f"{DOCUMENTS}/features.md"), "contents"),
            (lambda it: it.complete(team, {"name": "department", "value": "S"}), "completion"),
        ]:
            relayed, original = [as_sent(await ask(it.client))[key] for it in (user, direct)]
            assert original and relayed == original
        relayed, original = [(await it.client.list_resources()).resources for it in (user, direct)]
        assert [it.uri for it in original if it not in relayed] == [f"{DOCUMENTS}/startup.md"]
        blob = await user.client.read_resource("demo://resource/dynamic/blob/3")
        assert base64.b64decode(blob.contents[0].blob).startswith(b"Resource 3:")
        with pytest.raises(ProtocolError, match="Unknown resource"):
            await user.client.read_resource(f"{DOCUMENTS}/x/../startup.md")


async def test_a_subscriber_hears_of_updates(serve, config):
    uri = f"{DOCUMENTS}/features.md"
    async with (
        serve(config, "user") as user,
        user.client.listen(resource_subscriptions=[uri]) as news,
    ):
        # The gateway opens every subscription with a notice.
        await anext(news)
        await user.call("toggle-subscriber-updates")
        with anyio.fail_after(30):
            assert (await anext(news)).uri == uri


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_its_question_reaches_a_client_of_either_era(serve, config, mode):
    asked = []

    async def answer(_context, question):
        asked.append(question.requested_schema["required"])
        return ElicitResult(action="accept", content={"name": "Köln"})

    options = {"mode": mode, "elicitation_callback": answer}
    async with serve(f"{config}\nelicitation = true", "user", options) as user:
        result = await user.call("trigger-elicitation-request")
    assert asked == [["name"]]
    assert "Name: Köln" in result["content"][1]["text"]


async def test_a_command_sees_only_the_variables_that_it_is_given(serve, tmp_path):
    ambient = {"PASSED_BY_ROLE": "3", "PASSED_BY_SERVER": "4", "SECRET": "5", "SA_AUTH_TOKEN": "6"}
    async with serve(STDIO, "user", **ambient) as user:
        seen = json.loads((await user.call("get-env"))["content"][0]["text"])
    assert seen.pop("SA_ROLE") == "user"
    assert Path(seen.pop("HOME")) == tmp_path / "home/.rappmcp/data/tenants/default/user/home"
    assert "-Duser.home=" in seen.pop("JAVA_TOOL_OPTIONS")
    for name in "PATH TMPDIR SA_PROJECT_ROOT SA_WORKTREE RAPPMCP_TENANT RAPPMCP_DATA_DIR".split():
        del seen[name]
    assert seen == {
        "SET_BY_ROLE": "1",
        "SET_BY_SERVER": "2",
        "PASSED_BY_ROLE": "3",
        "PASSED_BY_SERVER": "4",
    }
