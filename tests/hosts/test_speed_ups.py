"""A host list and a secret hold for a kept worker, and for a package that is loaded ahead."""

import time

import pytest

from gateway import KEY

PROBE = """
import socket, sys
AHEAD = not sys.argv[0].endswith(".py")
with socket.socket(socket.AF_INET6) as probe:
    probe.bind(("::1", 0))
"""
ASK = """
connection.request('GET', '/', headers={'Authorization': bearer()})
connection.getresponse().read()
"""


def test_a_kept_worker_keeps_its_connection_and_each_call_has_its_own_key_and_record(
    site, internet
):
    (key := site.folder / "key").write_text(KEY)
    site.configure("""
        [roles.dev]
        extends = "base"
        folders = [{ path = "agents", reuse = true }]
        secrets.TOKEN = { file = "key", hosts = ["api.example"] }
    """)
    client = site.serve("dev")
    client.value("connection = http.client.HTTPSConnection('api.example')\n0")
    assert client.value(ASK) == "b'hello'"
    port = client.value("connection.sock.getsockname()")

    key.write_text(KEY[::-1])
    deadline = time.monotonic() + 30
    while internet.take("request")[-1].header("Authorization") != f"Bearer {KEY[::-1]}":
        assert time.monotonic() < deadline, "the new key is not in use"
        assert client.value(ASK) == "b'hello'"
    assert client.value("connection.sock.getsockname()") == port
    assert site.last_audit_line()["hosts"] == ["api.example:443"]

    internet.take()
    assert "open.example" in client.error("get('https://open.example/')")
    assert site.last_audit_line()["blocked"]
    assert not internet.take("request")
    client.value("0")
    assert not site.last_audit_line().get("blocked")


@pytest.mark.parametrize("spawns", ["0", "1"])
def test_a_package_that_is_loaded_ahead_finds_the_network_as_a_call_would(site, spawns):
    (library := site.folder / "work/lib").mkdir()
    (library / "probe.py").write_text(PROBE)
    agent = site.folder / "agents/eval_agent.py"
    agent.write_text("import probe\n" + agent.read_text())
    site.variables["RAPPMCP_SPAWN"] = spawns
    site.configure(f"""
        [roles.dev]
        extends = "base"
        network = ["open.example"]
        env.PYTHONPATH = "{library}"
    """)
    assert site.serve("dev").value("probe.AHEAD") == "True"
