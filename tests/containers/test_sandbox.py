"""The sandbox's promises, inside a container under a filter like Docker's default."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import LISTED, UNLISTED, Hosts
from filters import LANDLOCK, TRACING, like_dockers
from pod import Pod
from wire import eventually

VALUE = "the-real-value"
ROLES = """
[roles.open]
folders = ["/opt/tools"]
[roles.reader]
extends = "open"
network = false
hide = ["hidden.txt"]
[roles.writer]
extends = "open"
level = "read-write"
[roles.ported]
extends = "open"
network = [443]
[roles.listed]
extends = "open"
network = ["api.example"]
read = ["/proc/self"]
[roles.keyed]
extends = "open"
secrets.API_KEY.file = "/run/secrets/rappmcp/api"
secrets.API_KEY.hosts = ["api.example"]
secrets.API_KEY.allow = ["GET /allowed"]
[roles.capped]
extends = "open"
timeouts = { linger = 3 }
processes = 8
memory = "256MiB"
"""


@pytest.fixture
def unstarted(tooled: Pod, hosts: Hosts) -> Pod:
    tooled.secrets.update({"api": VALUE})
    tooled.configure(ROLES)
    return tooled


# A stricter profile, on an older kernel that leaves more to the broker.
@pytest.fixture(params=["default", "older"])
def gateway(unstarted: Pod, request: pytest.FixtureRequest) -> Pod:
    if request.param == "older":
        unstarted.seccomp = like_dockers([*TRACING, "openat2"])
        unstarted.variables.append("RAPPMCP_LANDLOCK_ABI=6")
    unstarted.start()
    return unstarted


def test_the_filter_is_in_force(pod: Pod) -> None:
    code = """if True:
        import ctypes, errno, os
        libc, own = ctypes.CDLL(None, use_errno=True), os.pidfd_open(os.getpid())
        def tried(*call):
            return "ok" if libc.syscall(*call) >= 0 else errno.errorcode[ctypes.get_errno()]
        pidfd_getfd, unshare, clone3, process_vm_readv = 438, 272, 435, 310
        print(tried(pidfd_getfd, own, 1, 0), tried(unshare, 0), tried(clone3, 0, 0))
        print(tried(process_vm_readv, os.getpid(), *[ctypes.c_long(0)] * 5))
    """
    assert pod.once("python3", "-c", code).stdout.split() == ["EPERM", "EPERM", "ENOSYS", "ok"]
    pod.seccomp = {"defaultAction": "SCMP_ACT_ALLOW"}
    assert pod.once("python3", "-c", code).stdout.split() == ["ok", "ok", "EINVAL", "ok"]


def test_files(gateway: Pod) -> None:
    call = gateway.call
    assert call("reader", "read", path="notes.txt") == "hello\n"
    key, audit = "/run/secrets/rappmcp/key.pem", "/var/lib/rappmcp/audit.jsonl"
    for path in (key, audit, "/etc/rappmcp/rappmcp.toml", "/proc/1/environ"):
        assert gateway.exec("cat", path).returncode == 0
        assert call("reader", "read", path=path) == "EACCES"

    assert call("open", "read", path="hidden.txt") == "private\n"
    assert call("reader", "read", path="hidden.txt") == "EACCES"

    assert call("reader", "write", path="new.txt") == "EACCES"
    assert call("writer", "write", path="/srv/beside.txt") == "EACCES"
    assert call("writer", "write", path="new.txt") == "done"

    assert call("reader", "chmod", path="new.txt") == "EPERM"
    assert call("writer", "chmod", path=audit) == "EPERM"
    assert call("writer", "chmod", path="new.txt") == "done"
    assert (gateway.worktree / "new.txt").stat().st_mode & 0o777 == 0o700


def test_network_and_secrets(gateway: Pod, hosts: Hosts) -> None:
    call, metrics = gateway.call, {"host": "127.0.0.1", "port": gateway.ports["metrics"]}
    assert call("open", "connect", **metrics) == "done"
    assert call("reader", "connect", **metrics) == "EACCES"
    assert call("ported", "connect", **metrics) == "EACCES"
    assert call("listed", "connect", **metrics) == "ECONNREFUSED"
    assert call("ported", "connect", host=LISTED, port=443) == "done"
    assert call("reader", "connect", host=LISTED, port=443) == "EACCES"

    assert call("open", "fetch", url="https://other.example/") == "welcome"
    assert call("listed", "fetch", url="https://api.example/") == "welcome"
    assert call("listed", "fetch", url="https://other.example/") != "welcome"
    assert call("listed", "connect", host="api.example", port=443) == "done"
    assert call("listed", "connect", host=UNLISTED, port=443) == "EACCES"

    held = call("keyed", "python", code="import os; print(os.environ['API_KEY'])")
    assert held.startswith("rappmcp_standin_")
    assert call("keyed", "read", path="/run/secrets/rappmcp/api") == "EACCES"
    assert call("keyed", "fetch", url="https://api.example/allowed") == "welcome"
    assert "403" in call("keyed", "fetch", url="https://api.example/other")
    arrived = [("other.example", "none"), ("api.example", "none"), ("api.example", VALUE)]
    assert hosts.seen == arrived
    assert VALUE not in gateway.log.read_text()


def test_what_the_broker_provides(gateway: Pod) -> None:
    code = """if True:
        import multiprocessing, os, socket
        os.openpty(), open("/proc/self/status").read(), multiprocessing.Lock()
        server = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(server.getsockname())
        path, local = os.environ["TMPDIR"] + "/s", socket.socket(socket.AF_UNIX)
        local.bind(path), local.listen(), socket.socket(socket.AF_UNIX).connect(path)
        print("all work")
    """
    assert gateway.call("listed", "python", code=code) == "all work"


def test_processes(gateway: Pod) -> None:
    def tried(code: str) -> str:
        return gateway.call("capped", "python", code=f"import os; {code}; print('done')")

    assert tried("os.kill(os.getppid(), 0)") == "done"
    assert "PermissionError" in tried("os.kill(1, 0)")
    assert tried("bytearray(1 << 20)") == "done"
    assert "MemoryError" in tried("bytearray(1 << 29)")
    assert tried("os.system('sleep 0.2 & wait')") == "done"
    assert "processes" in tried("os.system('sleep 987 & ' * 16 + 'wait')")

    assert gateway.call("capped", "linger", seconds=0) == "finished"
    eventually(lambda: "S sleep 987" not in gateway.processes())
    with ThreadPoolExecutor() as pool:
        call = pool.submit(gateway.call, "capped", "linger", seconds=50)
        eventually(lambda: "S sleep 987" in gateway.processes())
        assert "timed out" in call.result()
    # No zombie is left either, so calls need no init.
    eventually(lambda: not {"S sleep 987", "Z"} & set(gateway.processes()))


@pytest.mark.parametrize("way", ["once", "exec"])
def test_run(unstarted: Pod, hosts: Hosts, way: str) -> None:
    unstarted.variables.append("SA_WORKTREE=/srv/app")
    unstarted.start()

    def run(role: str, script: str) -> tuple[int, str]:
        command = ("rappmcp", "run", "--role", role, "--", "sh", "-c", f"cd /srv/app; {script}")
        done = getattr(unstarted, way)(*command)
        return done.returncode, done.stdout

    assert run("reader", "cat notes.txt; exit 7") == (7, "hello\n")
    assert run("reader", "cat hidden.txt") == (1, "")
    assert run("reader", "cat /run/secrets/rappmcp/key.pem") == (1, "")
    assert run("reader", "touch new.txt") == (1, "")
    assert run("writer", "touch new.txt") == (0, "")
    assert run("reader", "kill -TERM $$") == (128 + 15, "")
    fetch = """python3 -B -c 'import sys; sys.path += ["/opt/tools"]; import container_tools as it
print(it.fetch(sys.argv[1]))' """
    assert run("keyed", fetch + "https://api.example/allowed") == (0, "welcome\n")
    assert run("keyed", fetch + "https://other.example/") != (0, "welcome\n")
    assert hosts.seen == [("api.example", VALUE)]


def test_check_finds_every_limit_enforced(unstarted: Pod) -> None:
    checked = unstarted.once("rappmcp", "check")
    assert checked.returncode == 0 and "can enforce every limit" in checked.stdout, checked


def test_a_profile_that_hides_landlock_stops_the_start_or_is_reported(unstarted: Pod) -> None:
    tools = ("rappmcp", "tools", "--role", "reader")
    gap = "the seccomp profile of its container or service allows landlock_create_ruleset"
    required = unstarted.config.files["rappmcp.toml"]
    unstarted.config.update({"rappmcp.toml": required.replace('"required"', '"best-effort"')})
    listed = unstarted.once(*tools)
    assert listed.returncode == 0 and gap not in listed.stdout
    unstarted.seccomp = like_dockers(LANDLOCK)
    assert gap in unstarted.once(*tools).stdout

    unstarted.config.update({"rappmcp.toml": required})
    served = unstarted.once("rappmcp", *unstarted.container["args"])
    assert served.returncode == 2 and gap in served.stderr, served


def test_nothing_runs_where_a_step_of_confinement_is_refused(unstarted: Pod) -> None:
    call = ("rappmcp", "call", "linger", '{"seconds": 0}', "--role", "reader")
    run = ("rappmcp", "run", "--role", "reader", "--", "echo", "finished")
    for command in (call, run):
        unstarted.seccomp = like_dockers()
        assert unstarted.once(*command).stdout == "finished\n"
        for refused in ("seccomp", "capset", "landlock_add_rule", "landlock_restrict_self"):
            unstarted.seccomp = like_dockers([refused])
            done = unstarted.once(*command)
            assert done.returncode != 0 and "finished" not in done.stdout, refused
