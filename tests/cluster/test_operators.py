"""What an operator does on one replica holds on the other."""

import json
from concurrent.futures import ThreadPoolExecutor

from deployment import Deployment
from wire import eventually

OPERATED = """approve = ["deploy"]
approvers = ["oncall"]"""
ONCALL = """[roles.oncall]
operate = "control"

[audit]
path = "audit.jsonl"

[auth]"""


def started(site: Deployment, nginx_changes=None) -> Deployment:
    for replica in (site.a, site.b, site.c):
        replica.configure({'approve = ["deploy"]': OPERATED, "[auth]": ONCALL})
    site.start(nginx_changes)
    return site


def api(way, token, path, body=None):
    text = None if body is None else json.dumps(body)
    return way.send(f"/admin/api/{path}", text, {"Authorization": f"Bearer {token}"})


def only(way, token, path):
    eventually(lambda: len(api(way, token, path).json) == 1)
    return api(way, token, path).json[0]["id"]


def test_a_call_that_waits_on_one_replica_is_decided_once_on_the_other(site: Deployment) -> None:
    started(site)
    bot, oncall = site.a.issue("dev", "bot"), site.a.issue("oncall", "pager")
    with ThreadPoolExecutor() as pool:
        call = pool.submit(site.a.http.call, bot, "deploy", "one")
        path = f"approvals/{only(site.b.http, oncall, 'approvals')}"
        own = site.a.issue("oncall", "bot")
        assert api(site.b.http, own, path, {"approve": True}).status == 403
        assert api(site.b.http, oncall, path, {"approve": True}).status == 200
        assert call.result().text == "one"

        call = pool.submit(site.front.call, bot, "deploy", "two")
        path = f"approvals/{only(site.front, oncall, 'approvals')}"
        ways = [site.a.http, site.b.http, site.front] * 2
        statuses = pool.map(lambda way: api(way, oncall, path, {"approve": True}).status, ways)
        assert sorted(statuses) == [200] + [404] * 5
        assert call.result().text == "two"
    assert site.runs() == ["one", "two"]

    site.b.http.call(bot, "note", "three")
    for way in (site.a.http, site.b.http):
        lines = api(way, oncall, "activity").json["entries"]
        assert [it["tool"] for it in lines if it["event"] == "end"] == ["note", "deploy", "deploy"]


def test_a_cancellation_and_a_shut_out_reach_every_replica(site: Deployment) -> None:
    started(site)
    leaver, oncall = site.a.issue("dev", "leaver"), site.a.issue("oncall", "pager")
    ways = [site.a.http, site.b.http, site.front]
    with ThreadPoolExecutor() as pool:
        call = pool.submit(site.a.http.call, leaver, "hold", "first")
        running = only(site.b.http, oncall, "calls")
        url = f"--url=http://127.0.0.1:{site.b.port}"
        assert site.c.run("cancel", running, url, RAPPMCP_TOKEN=oncall).returncode == 0
        assert "stopped by an operator" in call.result().text

        call = pool.submit(site.a.http.call, leaver, "hold", "second")
        eventually(lambda: "second" in site.runs())
        revoked = api(site.b.http, oncall, "revocations", {"subject": "leaver"})
        assert revoked.json["calls_ended"] == 1
        assert [way.status(site.a.issue("dev", "leaver")) for way in ways] == [401] * 3
        assert "stopped" in call.result().text

        # From a machine that runs no replica, and has none of their files.
        assert site.c.run("token", "restore", "--subject=leaver").returncode == 0
        assert [way.status(leaver) for way in ways] == [200] * 3
        call = pool.submit(site.b.http.call, leaver, "hold", "third")
        eventually(lambda: "third" in site.runs())
        assert site.c.run("token", "revoke", "--subject=leaver").returncode == 0
        assert "stopped" in call.result().text

    eventually(lambda: len(list((site.a.folder / "data/revoked").glob("*.json"))) == 4)
    site.redis.ask("FLUSHALL")
    assert [way.status(leaver) for way in ways] == [401] * 3
    assert site.front.status(site.a.issue("dev", "stayer")) == 200


def test_a_silent_call_outlasts_the_proxys_patience(site: Deployment) -> None:
    started(site, {"proxy_read_timeout 1h": "proxy_read_timeout 12s"})
    oncall = site.a.issue("oncall", "pager")
    with ThreadPoolExecutor() as pool:
        call = pool.submit(site.front.call, site.a.issue(), "deploy", "slow")
        eventually(lambda: any(it["seconds"] >= 14 for it in api(site.front, oncall, "calls").json))
        api(site.front, oncall, f"approvals/{only(site.front, oncall, 'calls')}", {"approve": True})
        assert call.result().text == "slow"
