"""Host lists for every kind of tool, for tenants, behind a proxy, and at their limits."""

import base64
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
from internet import ECHO_PORT, NAMES, PROXY_PORT, SILENT_PORT

from gateway import BINARY, KEY, REPOSITORY, SLOWNESS

DEV = """
    [roles.dev]
    extends = "base"
    secrets.TOKEN.hosts = ["api.example"]
"""
SERVER = """
import json, os, sys
sys.modules["agents"] = sys.modules["agents.basic_agent"] = sys
sys.BasicAgent = object
exec(open(os.path.dirname(__file__) + "/eval_agent.py").read())
at_start = get("https://api.example/", Authorization=bearer())
for line in sys.stdin:
    request = json.loads(line)
    reply = {"jsonrpc": "2.0", "id": request.get("id")}
    if request["method"] == "initialize":
        info = {"name": "eval", "version": "1"}
        reply["result"] = {"protocolVersion": "2025-11-25", "serverInfo": info}
        reply["result"]["capabilities"] = {"tools": {}}
    elif request["method"] == "tools/list":
        reply["result"] = {"tools": [{"name": "Served", "inputSchema": {"type": "object"}}]}
    elif request["method"] == "tools/call":
        try:
            text, failed = EvalAgent.perform(None, **request["params"]["arguments"]), False
        except OSError as error:
            text, failed = str(error), True
        reply["result"] = {"content": [{"type": "text", "text": text}], "isError": failed}
    else:
        reply["error"] = {"code": -32601, "message": "unknown"}
    if "id" in request:
        print(json.dumps(reply), flush=True)
"""
WITH_KEY = "get('https://api.example/', Authorization=bearer())"


def key_sent(internet):
    return internet.take("request")[-1].header("Authorization").removeprefix("Bearer ")


def eventually(check):
    deadline = time.monotonic() + 20 * SLOWNESS
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_the_recipe_takes_a_key_to_a_confined_tool(site, internet):
    page = (REPOSITORY / "docs/guide/key.md").read_text().replace("api.github.com", "api.example")

    def blocks(title):
        section = page.split(f"## {title}\n")[1].split("\n## ")[0]
        return re.findall(r"```\w+\n(.*?)```", section, re.S)

    tool = blocks("Write the tool")[0]
    store, config, use, refusals = blocks("Use a real API")
    work = site.folder / "work"
    (work / "agents").mkdir()
    (work / "agents/api_tools.py").write_text(tool)
    (work / "rappmcp.toml").write_text(config)
    del site.variables["RAPPMCP_CONFIG"]
    site.variables |= {
        "GITHUB_TOKEN": KEY,
        "PATH": f"{Path(BINARY).parent}:{site.variables['PATH']}",
    }

    def shell(lines):
        return subprocess.run(
            lines, shell=True, cwd=work, env=site.variables, capture_output=True, text=True
        )

    assert shell(store + use).stdout.endswith("hello\n")
    assert key_sent(internet) == KEY
    steps = re.findall(r"\$ (.*)\n…\n(.*\n)", refusals)
    assert len(steps) == refusals.count("$ ") == 2
    for command, last_line in steps:
        done = shell(command)
        assert done.returncode == 1 and last_line in done.stdout + done.stderr
    assert internet.take("request") == []


def test_a_started_server_is_held_too_and_its_key_rotates_under_it(site, internet):
    (site.folder / "agents/server.py").write_text(SERVER)
    (site.folder / "key").write_text("first-key-0123\r\n")
    site.configure(f"""{DEV}
    secrets.TOKEN.file = "key"
    servers = ["eval"]
    [servers.eval]
    command = ["{sys.executable}", "{site.folder}/agents/server.py"]
    """)
    client = site.serve("dev")
    assert client.value("at_start", "Served") == "200 hello"
    assert key_sent(internet) == "first-key-0123"
    assert 'network = ["evil.example"]' in client.error("get('https://evil.example/')", "Served")
    assert site.last_audit_line()["blocked"] == ["evil.example:443"]
    assert internet.take() == []

    pid = client.value("os.getpid()", "Served")
    (site.folder / "draft").write_text("second-key-4567")
    (site.folder / "draft").replace(site.folder / "key")
    for tool in ("Served", "Eval"):
        eventually(
            lambda it=tool: client.value(WITH_KEY, it) and key_sent(internet) == "second-key-4567"
        )
        assert site.last_audit_line()["hosts"] == ["api.example:443"]
    assert client.value("os.getpid()", "Served") == pid


def test_a_server_that_is_passed_the_key_gets_the_stand_in(site, internet):
    (site.folder / "agents/server.py").write_text(SERVER)
    site.configure(f"""{DEV}
    servers = ["eval"]
    [servers.eval]
    command = ["{sys.executable}", "{site.folder}/agents/server.py"]
    pass_env = ["TOKEN"]
    """)
    assert site.serve("dev").value("bearer()", "Served").startswith("Bearer rappmcp_standin_")
    assert key_sent(internet) == KEY


def test_commands_and_built_in_tools_are_held_too(site, internet):
    (site.folder / "work/AGENTS.md").write_text(
        "## Build\n```sh\nmake listed\nmake unlisted\n```\n"
    )
    (site.folder / "work/Makefile").write_text(
        'listed:\n\t@curl -sS -H "Authorization: Bearer $$TOKEN" https://api.example/\n'
        "unlisted:\n\t@curl -sS https://evil.example/\n"
    )
    site.variables |= {"SA_SERVER_URL": "http://inside.example:8080", "SA_TASK_ID": "task"}
    site.configure(f"""{DEV}
    commands = ["work/AGENTS.md"]
    workspace = ["check_pipeline"]
    """)
    client = site.serve("dev")

    def call(tool, is_error=False):
        client.send("tools/call", name=tool, arguments={})
        return client.finish(is_error)

    assert call("build").endswith("hello")
    assert key_sent(internet) == KEY
    assert "refused evil.example:443" in call("unlisted", is_error=True)
    assert "refused inside.example:8080" in client.error("get('http://inside.example:8080/')")
    assert internet.take() == []
    assert call("check_pipeline") == "hello"
    assert site.last_audit_line()["hosts"] == ["inside.example:8080"]


def test_a_file_that_connects_as_it_loads_is_told_why_it_failed(site, internet):
    source = "import urllib.request\nurllib.request.urlopen('https://evil.example/')\n"
    (site.folder / "agents/eager_agent.py").write_text(source)
    site.configure(DEV)
    listing, _ = site.start("tools", "--role=dev").communicate()
    assert "eager_agent.py:2" in listing and 'network = ["evil.example"]' in listing
    assert internet.take() == []


def test_each_tenant_has_its_own_key_and_anothers_stand_in_is_refused(site, internet):
    tenants = ["acme", "beta"]
    for name in tenants:
        (site.folder / f"{name}.env").write_text(f"TOKEN={name}-key-0123\n")
    table = "[tenants.{0}]\nroles = ['dev']\nenv_file = '{0}.env'\n"
    site.configure(textwrap.dedent(DEV) + "".join(map(table.format, tenants)))
    acme, beta = (site.serve("dev", f"--tenant={name}") for name in tenants)
    for name, client in zip(tenants, (acme, beta), strict=True):
        assert client.value(WITH_KEY) == "200 hello"
        assert key_sent(internet) == f"{name}-key-0123"
    theirs = beta.value("bearer()")
    basic = "Basic " + base64.b64encode(f"me:{theirs[7:]}".encode()).decode()
    for header in (theirs, basic):
        answer = acme.value(f"get('https://api.example/', Authorization={header!r})")
        assert answer.startswith("403 ") and "not this role's" in answer
    assert internet.take("request") == []
    (site.folder / "acme.env").write_text("TOKEN=rotated-key-0123\n")
    eventually(lambda: acme.value(WITH_KEY) and key_sent(internet) == "rotated-key-0123")


def test_the_gateways_own_proxy_is_used_and_never_shown_to_a_tool(site, internet):
    proxy = f"http://me:word@proxy.example:{PROXY_PORT}"
    site.variables |= {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": ".cdn.example"}
    listed = ["open.example", "*.cdn.example", "inside.example", f"unknown.example:{ECHO_PORT}"]
    site.configure(f"{DEV}    network = {listed}\n    pass_env = ['*_PROXY']")
    client = site.serve("dev")
    assert client.value(WITH_KEY) == "200 hello"
    assert client.value("get('http://open.example/a?b')") == "200 hello"
    assert client.value(f"talk('unknown.example', {ECHO_PORT})") == "ping"
    assert client.value("get('https://files.cdn.example/')") == "200 hello"
    assert "private address" in client.error("get('https://inside.example/')")
    assert "refused proxy.example" in client.error(f"talk('proxy.example', {PROXY_PORT})")
    assert "word" not in client.value("os.environ")
    proxied = [it for it in internet.take("request") if it.where == NAMES["proxy.example"]]
    assert [it.request for it in proxied] == [
        "CONNECT api.example:443",
        "GET http://open.example:80/a?b",
        f"CONNECT unknown.example:{ECHO_PORT}",
    ]
    assert {it.header("Proxy-Authorization") for it in proxied} == {"Basic bWU6d29yZA=="}


def test_a_name_that_was_too_slow_for_the_proxy_is_still_looked_up_without_it(
    site, internet, monkeypatch
):
    def slowly(name, usual=internet.addresses_of):
        time.sleep(1.2 * (name == "open.example"))
        return usual(name)

    monkeypatch.setattr(internet, "addresses_of", slowly)
    site.variables["HTTPS_PROXY"] = f"http://proxy.example:{PROXY_PORT}"
    site.configure(f"{DEV}    network = ['open.example']")
    both = "get('https://open.example/') + get('http://open.example/')"
    assert site.serve("dev").value(both) == "200 hello" * 2


def test_a_host_that_cannot_be_reached_is_named(site):
    site.configure(f"{DEV}    network = ['unknown.example', 'db.example:1']")
    client = site.serve("dev")
    assert "could not reach unknown.example:443" in client.error("get('https://unknown.example/')")
    assert "could not reach db.example:1: Connection refused" in client.error(
        "talk('db.example', 1)"
    )
    assert (site.last_audit_line()["hosts"], site.last_audit_line()["blocked"]) == ([], [])


def test_silent_hosts_and_too_many_sockets_cost_only_their_own_call(site):
    silent = f"network = ['db.example:{SILENT_PORT}']"
    site.configure(f"{DEV}    {silent}\n    timeout = {8 * SLOWNESS}")
    client = site.serve("dev")
    client.begin(f"""
        address, held = socket.gethostbyname('db.example'), []
        try:
            while True:
                held.append(socket.create_connection((address, {SILENT_PORT})))
        except OSError as error:
            open(os.environ['HOME'] + '/held', 'w').write(f'{{len(held)}} {{error.errno}}')
        held[0].recv(1)
    """)
    eventually(lambda: [it for it in site.folder.glob("home/**/held") if it.read_text()])
    assert next(site.folder.glob("home/**/held")).read_text() == "256 24"
    assert client.value(WITH_KEY) == "200 hello"
    late = client.finish(is_error=True)
    assert "timed out" in late and "a call can have 256 open at once" in late
    times = 3000 // SLOWNESS
    churn = f"for _ in range({times}): socket.socket().close(); socket.socket(type=2).close()"
    assert client.value(f"{churn}\n{WITH_KEY}") == "200 hello"


def test_a_tenants_calls_share_a_bound(site):
    site.configure(f"{DEV}    concurrency = 16")
    client = site.serve("dev")
    hold = """
        held = []
        try:
            while len(held) < 250:
                held.append(socket.socket())
        except OSError:
            pass
        open(f"{os.environ['HOME']}/{os.getpid()}.done", 'w').close()
        while sum(it.endswith('.done') for it in os.listdir(os.environ['HOME'])) < 9:
            time.sleep(0.05)
        len(held)
    """
    for _ in range(9):
        client.begin(hold)
    answers = [client.finish() for _ in range(9)]
    assert sum(int(answer.split()[0]) for answer in answers) == 2048
    assert any("a tenant can have 2048" in answer for answer in answers)


@pytest.mark.parametrize("background", ["true", "false"])
def test_what_a_call_leaves_running_keeps_its_list(site, internet, background):
    site.configure(f"{DEV}    background = {background}")
    client = site.serve("dev")
    later = 'sleep 1; curl -sS https://evil.example/; curl -sS -H "Authorization: Bearer $TOKEN" https://api.example/'
    client.value(f"subprocess.Popen(['sh', '-c', {later!r}], stdout=-3, stderr=-3).pid")
    if background == "true":
        eventually(lambda: any(it.kind == "request" for it in internet.seen))
        assert [it.header("Authorization") for it in internet.take("request")] == [f"Bearer {KEY}"]
        assert "a background process: The role's sandbox refused evil.example:443" in site.log()
    else:
        time.sleep(2)
        assert internet.take() == []
