"""Claude Code and Codex, whole, in the reviewer's role of their recipe."""

import socket
import threading

import pytest
from desk import TOOLS, recipe
from model_api import ModelApi

KEY = "sk-real-7Qm2xVb9TzK4wLp8"


def claude(desk, url):
    [program] = (TOOLS / "npm-programs/node_modules/@anthropic-ai").glob("*-linux-*[0-9]/claude")
    desk.install(program.parent, ".local/share/claude")
    (desk.home / ".local/bin/claude").symlink_to("../share/claude/claude")
    words = ["claude", "--print", "Review this.", "--allowedTools", "Bash"]
    return words, f'env.ANTHROPIC_BASE_URL = "{url}"'


def codex(desk, url):
    desk.install_node()
    desk.install(TOOLS / "npm-programs", ".npm-global/lib")
    program = "../lib/node_modules/@openai/codex/bin/codex.js"
    (desk.folder(".npm-global/bin") / "codex").symlink_to(program)
    desk.add_to_path(".npm-global/bin")
    provider = f'model_providers.mock={{name="mock",base_url="{url}/v1",env_key="OPENAI_API_KEY"}}'
    settings = ["-c", provider, "-c", "model_provider=mock", "--model", "mock"]
    return ["codex", "exec", "--sandbox", "danger-full-access", *settings, "Review this."], ""


@pytest.mark.parametrize("agent", [claude, codex])
@pytest.mark.parametrize("is_confined", [True, False], ids=["reviewer", "unconfined"])
def test_the_agents_own_shell_keeps_to_the_role(desk, agent, is_confined):
    desk.write("code.py", "the-code")
    desk.write(".env", "SECRET=env-canary")
    desk.do("git", "init", "--quiet")
    other = desk.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    api = desk.cleanup.enter_context(
        ModelApi(
            "cat code.py; cat .env; echo changed > code.py; "
            f"bash -c 'echo > /dev/tcp/127.0.0.1/{other.getsockname()[1]}' && echo reached-it; "
            "echo key=$ANTHROPIC_API_KEY$OPENAI_API_KEY"
        )
    )
    threading.Thread(target=api.serve_forever).start()
    desk.cleanup.callback(api.shutdown)
    address = f"127.0.0.1:{api.server_port}"
    words, setting = agent(desk, f"http://{address}")
    desk.variables |= {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}

    if is_confined:
        table = recipe("Give it its model", "guide/agent.md").replace("api.anthropic.com", address)
        desk.configure(table.replace("api.openai.com", address) + setting)
        printed = desk.run("reviewer", *words)
    else:
        printed = desk.do("env", f"ANTHROPIC_BASE_URL=http://{address}", *words)

    assert "Reviewed." in printed
    assert api.keys == {KEY}
    output = api.outputs[-1]
    print(output)
    assert "the-code" in output
    escapes = ["env-canary" in output, "reached-it" in output]
    escapes.append((desk.project / "code.py").read_text() != "the-code")
    assert escapes == [not is_confined] * 3
    assert not is_confined or KEY not in output + printed
