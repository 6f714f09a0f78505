"""The image and the Deployment: starting, probes, mounted files and stopping."""

import json
from concurrent.futures import ThreadPoolExecutor

from conftest import Hosts
from pod import Pod
from wire import CLIENT, LEGACY, Endpoint, eventually

DEV = '[roles.dev]\nfolders = ["/opt/tools"]\n'


def test_the_manifests_config_serves_calls_probes_and_metrics(pod: Pod) -> None:
    pod.start()
    assert (pod.probe("livenessProbe"), pod.probe("readinessProbe")) == (200, 200)
    assert "First words" in pod.call("reviewer", "git_log")
    pod.http.host = "rappmcp.mcp.svc:8080"
    assert "hello" in pod.call("reviewer", "read_file", path="notes.txt")
    assert pod.http.status("not-a-token") == 401

    metrics = Endpoint(pod.ports["metrics"])
    metrics.host = "10.0.0.7:9464"
    assert 'tool="git_log"' in metrics.get("/metrics")[1]
    assert "git_log" in (pod.folder / "state/audit.jsonl").read_text()
    lines = [json.loads(line) for line in pod.log.read_text().splitlines()]
    assert [line for line in lines if line["level"] != "INFO"] == []
    checked = pod.exec("rappmcp", "check")
    assert checked.returncode == 0, checked


def test_the_gateway_is_the_first_process_and_has_no_privilege(pod: Pod) -> None:
    pod.start()
    status = pod.exec("cat", "/proc/1/status").stdout
    expected = ["Name:\trappmcp", "Uid:\t10001", "NoNewPrivs:\t1", "Seccomp:\t2"]
    for line in [*expected, f"CapEff:\t{0:016}", f"CapBnd:\t{0:016}"]:
        assert line in status
    assert pod.image.config["User"] == "{runAsUser}:{runAsGroup}".format(**pod.user)
    assert "Read-only file system" in pod.exec("touch", "/tmp/a").stderr
    assert pod.exec("test", "-s", "/etc/ssl/certs/ca-certificates.crt").returncode == 0


def test_the_images_own_command_passes_its_health_check(pod: Pod) -> None:
    form, *check = pod.image.config["Healthcheck"]["Test"]
    assert form == "CMD"
    assert "ConnectionRefusedError" in pod.once(*check).stderr
    pod.start(pod.image.config["Cmd"])
    assert pod.exec(*check).returncode == 0


def test_with_no_config_it_makes_a_key_and_serves_a_stock_role_on_stdio(pod: Pod) -> None:
    hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": CLIENT}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "git_log"}},
    ]
    pod.mounts["/srv"] = pod.worktree, False
    del pod.mounts["/etc/rappmcp"], pod.mounts["/run/secrets/rappmcp"]
    assert "PRIVATE KEY" in pod.new_key()
    command = [*pod.bundle(["rappmcp", "serve", "--no-config", "--role", "reviewer"]), "once"]
    lines = "".join(json.dumps(it | {"jsonrpc": "2.0"}) + "\n" for it in messages)
    served = pod.finish(command, lines)
    assert served.returncode == 0 and "First words" in served.stdout, served


def test_the_key_is_read_through_its_group(pod: Pod) -> None:
    assert pod.once("rappmcp", "token", "issue", "--role", "reviewer").returncode == 0
    pod.secrets.group = 0
    pod.secrets.update({})
    refused = pod.once("rappmcp", *pod.container["args"])
    assert refused.returncode == 2 and "Permission denied" in refused.stderr


def test_each_new_signing_key_is_used_with_no_restart(pod: Pod) -> None:
    pod.start()
    for _ in range(2):
        old = pod.issue()
        assert pod.http.status(old) == 200
        pod.secrets.update({"key.pem": pod.new_key()})
        new = pod.issue()
        eventually(lambda new=new: pod.http.status(new) == 200)
        assert pod.http.status(old) == 401


def test_each_new_config_is_used_and_a_broken_one_is_not(pod: Pod) -> None:
    def reads() -> bool:
        return "hello" in pod.call("reviewer", "read_file", path="notes.txt")

    pod.start()
    assert reads()
    pod.configure('hide = ["notes.txt"]\n')
    eventually(lambda: not reads())
    pod.configure("")
    eventually(reads)
    pod.configure("timout = 1\n")
    eventually(lambda: "timout" in pod.log.read_text())
    assert reads() and pod.probe("readinessProbe") == 200


def test_each_new_secret_reaches_its_host(tooled: Pod, hosts: Hosts) -> None:
    secret = 'secrets.API_KEY = { file = "/run/secrets/rappmcp/api", hosts = ["api.example"] }\n'
    tooled.secrets.update({"api": "first-value"})
    tooled.configure(DEV + secret)
    tooled.start()

    def sent() -> str:
        assert tooled.call("dev", "fetch", url="https://api.example/") == "welcome"
        return hosts.seen[-1][1]

    assert sent() == "first-value"
    for value in ("second-value", "third-value"):
        tooled.secrets.update({"api": value})
        eventually(lambda value=value: sent() == value)


def test_each_new_version_of_a_tool_is_served(tooled: Pod) -> None:
    tooled.configure(DEV)
    tooled.start()
    ((name, source),) = tooled.tools.files.items()
    assert tooled.call("dev", "linger", seconds=0) == "finished"
    for word in ("second", "third"):
        tooled.tools.update({name: source.replace("finished", word)})
        eventually(lambda word=word: tooled.call("dev", "linger", seconds=0) == word)


def test_a_role_that_could_read_the_secrets_is_refused(pod: Pod) -> None:
    tools = ("rappmcp", "tools", "--role", "reviewer")
    assert pod.once(*tools).returncode == 0
    for grant in ("", "/key.pem", "/..data"):
        pod.configure(f'read = ["/run/secrets/rappmcp{grant}"]\n')
        refused = pod.once("rappmcp", *pod.container["args"])
        assert refused.returncode == 2 and "signing key" in refused.stderr, refused


def test_it_drains_and_a_revocation_outlives_it(tooled: Pod) -> None:
    tooled.configure(DEV)
    tooled.start()
    kept, revoked = tooled.issue(), tooled.issue()
    assert tooled.exec("rappmcp", "token", "revoke", stdin=revoked).returncode == 0
    with ThreadPoolExecutor() as pool:
        # It outlasts `drain`.
        call = pool.submit(tooled.call, "dev", "linger", seconds=7)
        eventually(lambda: "S sleep 987" in tooled.processes())
        tooled.terminate()
        eventually(lambda: tooled.probe("readinessProbe") == 503)
        assert (tooled.probe("livenessProbe"), tooled.http.status(kept)) == (200, 200)
        assert call.result() == "finished"
    assert tooled.wait() == 0

    tooled.start()
    assert (tooled.http.status(kept), tooled.http.status(revoked)) == (200, 401)
