"""What one replica counts, revokes or asks, the other knows."""

from concurrent.futures import ThreadPoolExecutor

from deployment import PASSWORD, Deployment
from wire import eventually, modern

OVER_RATE = "`rate` limit of 4 calls in 1h is used up"
NOT_VALID = "has been used, has expired, or is for another"


def test_one_rate_holds_across_both_replicas(shared: Deployment) -> None:
    token = shared.a.issue("limited", "burst")
    ways = [shared.a.http, shared.b.http]
    assert [way.call(token, "note", "burst").text for way in ways] == ["burst"] * 2
    with ThreadPoolExecutor(12) as pool:
        texts = list(pool.map(lambda _: shared.front.call(token, "note", "burst").text, range(12)))
    assert (texts.count("burst"), sum(OVER_RATE in text for text in texts)) == (2, 10)
    assert all(OVER_RATE in way.call(token, "note", "burst").text for way in ways)
    assert shared.runs("limited").count("burst") == 4
    assert shared.front.call(shared.a.issue("limited", "other"), "note", "own").text == "own"


def test_a_call_cancelled_in_the_queue_spends_nothing(shared: Deployment) -> None:
    a, token = shared.a, shared.a.issue("limited", "impatient")

    def buckets() -> set[str]:
        return set(shared.redis.ask("KEYS", "*:rate:*").split())

    with ThreadPoolExecutor() as pool:
        holder = pool.submit(a.http.call, a.issue("limited", "holder"), "hold", "slot")
        eventually(lambda: "slot" in a.runs("limited"))
        before = buckets()
        call = {"name": "note", "arguments": {"text": "never"}, "_meta": {"progressToken": 1}}
        with a.http.open(*modern(token, "tools/call", call)) as waiting:
            assert any(b"waiting for a free slot" in line for line in waiting)
            (own,) = buckets() - before
        eventually(lambda: own not in buckets())
        (a.data("limited") / "slot").touch()
        assert holder.result().text == "slot"
    texts = [shared.b.http.call(token, "note", "later").text for _ in range(5)]
    assert texts[:4] == ["later"] * 4 and OVER_RATE in texts[4]
    assert "never" not in shared.runs("limited")


def test_a_tenants_rate_is_shared_and_a_refused_call_spends_none_of_it(site: Deployment) -> None:
    tenant = '[tenants.acme]\nroles = ["dev", "limited"]\nrate = "6/h"\n[auth]'
    for replica in (site.a, site.b):
        replica.configure({"[auth]": tenant})
    site.start()
    greedy, other = site.a.issue("limited"), site.a.issue()
    texts = [site.a.http.call(greedy, "note", "ran").text for _ in range(7)]
    assert texts[:4] == ["ran"] * 4 and all(f"role's {OVER_RATE}" in text for text in texts[4:])
    texts = [site.b.http.call(other, "note", "ran").text for _ in range(3)]
    assert texts[:2] == ["ran"] * 2 and "tenant's `rate` limit of 6 calls" in texts[2]


def test_a_token_revoked_on_one_machine_is_refused_on_all(shared: Deployment) -> None:
    a, b, idle = shared.a, shared.b, shared.c
    token, kept = a.issue(), a.issue()
    child = a.http.delegate(token).json["access_token"]

    def verdicts(token: str) -> list[int]:
        # No gateway runs on `idle`, so it has no copy and can only have asked Redis.
        return [
            b.http.status(token),
            shared.front.status(token),
            b.http.delegate(token).status,
            idle.run("token", "inspect", stdin=token).returncode,
            idle.run("call", "note", '{"text": "x"}', RAPPMCP_TOKEN=token).returncode,
        ]

    accepted = [200, 200, 200, 0, 0]
    assert verdicts(token) == verdicts(child) == accepted
    listen = modern(child, "subscriptions/listen", {"notifications": {"toolsListChanged": True}})
    with shared.front.open(*listen) as stream:
        assert any(b"list_changed" in line for line in stream)
        a.revoke(token)
        assert verdicts(token) == verdicts(child) == [401, 401, 401, 1, 2]
        stream.read()
    assert "revoked" in idle.run("token", "inspect", stdin=child).stdout
    assert verdicts(kept) == accepted


def test_an_approval_asked_on_one_replica_is_used_once_on_any(shared: Deployment) -> None:
    a, b, token = shared.a.http, shared.b.http, shared.a.issue()
    asked = a.call(token, "deploy", "once")
    assert NOT_VALID in b.approve(shared.a.issue(subject="stranger"), "once", asked)
    assert b.approve(token, "once", asked) == "once"
    assert all(NOT_VALID in way.approve(token, "once", asked) for way in (a, b))

    asked = a.call(token, "deploy", "staging")
    assert NOT_VALID in b.approve(token, "production", asked)
    asked = a.call(token, "deploy", "staging")
    assert "did not approve" in b.approve(token, "staging", asked, "decline")
    assert NOT_VALID in a.approve(token, "staging", asked)

    asked = shared.front.call(token, "deploy", "raced")
    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda way: way.approve(token, "raced", asked), [a, b] * 4))
    assert (texts.count("raced"), sum(NOT_VALID in text for text in texts)) == (1, 7)
    assert shared.runs() == ["once", "raced"]


def test_open_approvals_are_bounded_and_expire(shared: Deployment) -> None:
    a, b, token = shared.a.http, shared.b.http, shared.a.issue(subject="asker")
    asked = [(a, b)[turn % 2].call(token, "deploy", "many") for turn in range(257)]
    assert NOT_VALID in b.approve(token, "many", asked[0])
    assert "did not approve" in a.approve(token, "many", asked[1], "decline")

    keys = shared.redis.ask("KEYS", "*:questions:*").split()
    (key,) = (key for key in keys if shared.redis.ask("LLEN", key) == "255")
    question, call, expiry = shared.redis.ask("LINDEX", key, "0").split()
    assert question == asked[2].result["requestState"]
    shared.redis.ask("LSET", key, "0", f"{question} {call} {int(expiry) - 600}")
    assert NOT_VALID in b.approve(token, "many", asked[2])


def test_keys_are_versioned_and_expire_and_tools_do_not_get_the_url(shared: Deployment) -> None:
    token = shared.a.issue("limited", "curious")
    variables = shared.front.call(token, "variables", "").text
    assert "passed-on" in variables and PASSWORD not in variables
    shared.front.call(token, "deploy", "left-open")
    assert shared.front.get("/readyz") == (200, "ready")
    keys = shared.redis.ask("KEYS", "*").split()
    assert {key.split(":")[3] for key in keys} == {"probe", "questions", "rate", "revoked"}
    assert all(key.startswith("rappmcp:v1:production:") for key in keys)
    assert all(shared.redis.ask("TTL", key) != "-1" for key in keys)


def test_a_reload_joins_a_cluster_and_brings_old_revocations(site: Deployment) -> None:
    a, b, neighbour = site.a, site.b, site.c
    cluster = '[cluster]\nredis_url_env = "REDIS_URL"'
    a.configure({cluster: "#", "namespace =": "#"})
    neighbour.configure({'"production"': '"staging"'})
    site.start()
    neighbour.start()
    old = a.issue()
    a.revoke(old)
    assert (a.http.status(old), b.http.status(old)) == (401, 200)

    a.configure()
    eventually(lambda: b.http.status(old) == 401)
    assert (a.http.status(old), neighbour.http.status(old)) == (401, 200)
    limited = a.issue("limited")
    assert [a.http.call(limited, "note", "x").text for _ in range(4)] == ["x"] * 4
    assert OVER_RATE in b.http.call(limited, "note", "x").text
    assert neighbour.http.call(limited, "note", "x").text == "x"
