"""The nginx config of docs/reference/deploy.md: restarts under load, and older clients."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

from deployment import Deployment, Replica, documented, is_listening
from wire import CLIENT, LEGACY, Endpoint, eventually, legacy, modern

HELLO = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": CLIENT}


def restart(replica: Replica) -> None:
    replica.process.terminate()
    assert replica.process.wait(60) == 0
    replica.start()
    eventually(lambda: replica.http.get("/readyz") == (200, "ready"))


def test_a_rolling_restart_under_load_fails_no_call_and_repeats_none(site: Deployment) -> None:
    site.start()
    token, numbers, done = site.a.issue(), itertools.count(), Event()

    def keep_calling() -> list[str]:
        sent = []
        while not done.is_set():
            sent.append(f"call-{next(numbers)}")
            assert site.front.call(token, "note", sent[-1]).text == sent[-1]
        return sent

    def await_calls_on(replica: Replica) -> None:
        enough = len(replica.runs()) + 20
        eventually(lambda: len(replica.runs()) > enough or any(it.done() for it in callers))

    with ThreadPoolExecutor(8) as pool:
        callers = [pool.submit(keep_calling) for _ in range(8)]
        try:
            for replica in [site.a, site.b] * 2:
                await_calls_on(replica)
                restart(replica)
            await_calls_on(site.b)
        finally:
            done.set()
    assert site.runs() == sorted(text for caller in callers for text in caller.result())


def test_a_draining_replica_answers_every_connection_that_it_let_in(site: Deployment) -> None:
    site.a.configure({"drain = 0.5": "drain = 2"})
    site.start()
    a, token = site.a, site.a.issue()

    def knock_until_refused() -> None:
        while True:
            try:
                assert a.http.get("/healthz") == (200, "ok")
            except ConnectionRefusedError:
                return

    with ThreadPoolExecutor(9) as pool, closing(a.http.connect()) as idle:
        running = pool.submit(a.http.call, token, "hold", "long")
        try:
            eventually(lambda: "long" in a.runs())
            idle.request("GET", "/readyz")
            assert idle.getresponse().read() == b"ready\n"
            a.process.terminate()
            eventually(lambda: a.http.get("/readyz") == (503, "draining"))
            for knocker in [pool.submit(knock_until_refused) for _ in range(8)]:
                knocker.result()
            assert not is_listening(a.port)

            idle.request("POST", *modern(token, "tools/list", {}))
            last = idle.getresponse()
            assert (last.status, last.getheader("Connection")) == (200, "close")
        finally:
            (a.data("dev") / "long").touch()
        assert running.result().text == "long"
    assert a.process.wait(60) == 0


def call_as_older_client(way: Endpoint, token: str, session: str | None) -> int:
    call = {"name": "note", "arguments": {"text": "older"}}
    answer = way.send(*legacy(token, "tools/call", call, session))
    assert answer.status != 200 or answer.text == "older"
    return answer.status


def test_without_sessions_any_replica_serves_an_older_client(site: Deployment) -> None:
    site.start()
    token = site.a.issue()
    greeting = site.front.send(*legacy(token, "initialize", HELLO))
    assert greeting.result["protocolVersion"] == LEGACY
    assert "Mcp-Session-Id" not in greeting.headers
    assert [call_as_older_client(site.front, token, None) for _ in range(6)] == [200] * 6
    assert site.a.runs() and site.b.runs()
    # Past nginx's default limit, and within the gateway's.
    assert site.front.call(token, "variables", "x" * 3_000_000).status == 200


def test_with_affinity_an_older_client_keeps_its_session(site: Deployment) -> None:
    for replica in (site.a, site.b):
        replica.configure({"sessions = false": ""})
    site.start({"least_conn;": documented("nginx")[1]})
    for client in range(40):
        token = site.a.issue(subject=f"client-{client}")
        session = site.front.send(*legacy(token, "initialize", HELLO)).headers["Mcp-Session-Id"]
        assert (
            site.front.send(*legacy(token, "notifications/initialized", {}, session)).status == 202
        )
        assert [call_as_older_client(site.front, token, session) for _ in range(4)] == [200] * 4
        if site.a.runs() and site.b.runs():
            break
    assert site.a.runs() and site.b.runs()
    statuses = [call_as_older_client(it.http, token, session) for it in (site.a, site.b)]
    assert sorted(statuses) == [200, 404]
