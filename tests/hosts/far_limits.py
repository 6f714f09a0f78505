"""The bounds on names, addresses and waits, under a memory cap. `.ci/run limits` tries them."""

import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

from internet import ECHO_PORT, NAMES, SILENT_PORT

CAPPED = ["prlimit", f"--data={192 << 20}:unlimited"]


def serve(site, settings):
    site.configure(f"[roles.dev]\nextends = 'base'\ntimeout = 120\n{settings}")
    return site.serve("dev", before=CAPPED)


@contextmanager
def echoing(address):
    """Echoes one connection, on port 1."""

    def echo():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(connection.recv(4))

    with socket.create_server((address, 1)) as listener:
        threading.Thread(target=echo, daemon=True).start()
        yield


def test_1024_names_of_a_call_are_remembered(site):
    client = serve(site, f"network = ['db.example:{ECHO_PORT}']")

    def after(others):
        return f"""
            address = socket.gethostbyname('db.example')
            for number in range({others}): socket.gethostbyname(f'{{number}}.other.example')
            talk(address, {ECHO_PORT})
        """

    assert client.value(after(1023)).startswith("ping")
    for others in (1024, 30_000):
        assert "refused" in client.error(after(others))


def test_a_call_makes_8_lookups_at_a_time(site, internet, monkeypatch):
    asked, go_on = set(), threading.Event()

    def stall(name):
        asked.add(name.split(".")[0])
        go_on.wait()
        return [NAMES["db.example"]]

    monkeypatch.setattr(internet, "addresses_of", stall)
    client = serve(site, f"network = ['*.slow.example:{ECHO_PORT}']")
    client.begin(f"""
        from concurrent.futures import ThreadPoolExecutor
        threading.stack_size(256 << 10)
        ask = lambda number: talk(f'n{{number}}.slow.example', {ECHO_PORT})
        list(ThreadPoolExecutor(100).map(ask, range(100))).count('ping')
    """)
    try:
        while len(asked) < 8 and client.process.poll() is None:
            time.sleep(0.05)
        time.sleep(1)
        assert len(asked) == 8
    finally:
        go_on.set()
    assert client.finish() == "100"


def test_the_first_8_addresses_of_a_host_are_tried(site, internet, monkeypatch):
    subprocess.run(["ip", "address", "replace", "198.51.100.1/24", "dev", "lo"], check=True)
    client = serve(site, "network = ['*.many.example:1']")
    addresses = [f"198.51.100.{number}" for number in range(129, 255)]
    monkeypatch.setattr(internet, "addresses_of", lambda _: addresses)
    with echoing(addresses[7]):
        assert client.value("talk('eighth.many.example', 1)") == "ping"
    with echoing(addresses[8]):
        assert "Connection refused" in client.error("talk('ninth.many.example', 1)[0]")


def test_connecting_and_the_handshake_have_30_seconds_each(site):
    hosts = f"network = ['db.example:1']\nsecrets.TOKEN.hosts = ['api.example:{SILENT_PORT}']"
    client = serve(site, hosts)
    # With its queue full, it answers no more.
    full = socket.create_server((NAMES["db.example"], 1), backlog=0)
    with full, socket.create_connection(full.getsockname()):
        client.begin("socket.create_connection(('db.example', 1)).recv(1)[0]")
        client.begin(f"urllib.request.urlopen('https://api.example:{SILENT_PORT}/')")
        for _ in range(2):
            assert "did not answer in 30 s" in client.finish(is_error=True)
    with echoing(NAMES["db.example"]):
        assert client.value("talk('db.example', 1)") == "ping"
