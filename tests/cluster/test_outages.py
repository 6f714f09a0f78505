"""Without Redis the replicas refuse what depends on it, and they recover unaided."""

import hashlib
import json
import signal
import time
from contextlib import closing

from deployment import Deployment
from wire import eventually, modern

NOTE = ("call", "note", '{"text": "ran"}')


def assert_refusing(site: Deployment, token: str, why: str) -> None:
    refused = site.front.call(token, "note", "refused")
    assert refused.status == 503 and why in refused.body
    assert "WWW-Authenticate" not in refused.headers
    assert site.b.http.delegate(token).status == 503
    status, reason = site.a.http.get("/readyz")
    assert status == 503 and "Redis" in reason
    assert site.a.http.get("/healthz") == (200, "ok")
    limited = site.c.run(*NOTE, "--role", "limited")
    assert limited.returncode == 1
    assert "`rate` limit cannot be checked now" in limited.stdout + limited.stderr
    assert site.c.run(*NOTE, "--role", "dev").returncode == 0
    assert "refused" not in site.runs()


def assert_serving(site: Deployment, token: str) -> None:
    for replica in (site.a, site.b):
        eventually(lambda http=replica.http: http.get("/readyz") == (200, "ready"))
        assert replica.http.call(token, "note", "ran").text == "ran"
    assert site.c.run(*NOTE, "--role", "limited").returncode == 0


def test_redis_is_stopped_and_then_killed(site: Deployment) -> None:
    site.start()
    token, late = site.a.issue(), site.a.issue()
    assert_serving(site, token)
    site.redis.process.send_signal(signal.SIGSTOP)
    assert_refusing(site, token, "did not answer in 1 s")
    site.redis.process.send_signal(signal.SIGCONT)
    assert_serving(site, token)

    site.redis.kill()
    site.b.kill()
    site.b.start()
    assert_refusing(site, token, "Redis")
    revoked = site.a.run("token", "revoke", stdin=late)
    assert (revoked.returncode, revoked.stdout) == (2, "")
    assert "other replicas may not know of it" in revoked.stderr
    assert site.c.run("token", "inspect", stdin=token).returncode == 1
    site.redis.start()
    assert_serving(site, token)
    assert site.b.http.status(late) == 401


def test_a_redis_that_restarts_empty_forgets_no_revocation(site: Deployment) -> None:
    site.start()
    revoked, kept = site.a.issue(), site.a.issue()
    site.a.revoke(revoked)
    eventually(lambda: list(site.b.folder.glob("data/revoked/*.json")))
    asked = site.b.http.call(kept, "deploy", "lapsed")
    # Only `b` is left to remember it, and `c` is asked before `b` can put it back.
    site.a.kill()
    site.b.process.send_signal(signal.SIGSTOP)
    site.redis.kill()
    site.c.start()
    site.redis.start()
    with closing(site.c.http.connect()) as connection:
        connection.request("POST", *modern(revoked, "tools/list", {}))
        time.sleep(0.2)
        site.b.process.send_signal(signal.SIGCONT)
        assert connection.getresponse().status == 401
    assert site.c.http.status(kept) == 200
    assert "has expired" in site.c.http.approve(kept, "lapsed", asked)


def test_a_redis_that_takes_no_writes_or_another_password_is_reported(site: Deployment) -> None:
    site.start()
    http, token = site.a.http, site.a.issue()
    asked = http.call(token, "deploy", "before")
    site.redis.ask("CONFIG", "SET", "maxmemory", "1")
    assert http.get("/readyz") == (503, "the cluster's Redis answered with the error OOM")
    assert "approval, which cannot be handled now" in http.call(token, "deploy", "full").text
    assert site.c.run("token", "revoke", stdin=token).returncode == 2
    site.redis.ask("CONFIG", "SET", "maxmemory", "0")
    assert http.approve(token, "before", asked) == "before"

    wrong = f"redis://:not-the-password@127.0.0.1:{site.redis.port}"
    report = site.b.run("token", "inspect", stdin=token, REDIS_URL=wrong)
    assert "refused the user or password" in report.stdout
    assert "not-the-password" not in report.stdout + report.stderr
    assert site.b.run("token", "inspect", stdin=token).returncode == 0


def test_only_current_records_are_copied_from_redis(site: Deployment) -> None:
    site.redis.start()
    key = "rappmcp:v1:production:revoked"
    names = {exp: hashlib.sha256(bytes(exp % 7)).hexdigest() for exp in (1, 2**32)}
    for exp, name in [*names.items(), (2**32, "../stray")]:
        record = json.dumps({"version": 1, "issuer": "i", "jti": "j", "exp": exp})
        site.redis.ask("HSET", key, name, record)
    site.a.start()
    eventually(lambda: site.redis.ask("HEXISTS", key, names[1]) == "0")
    assert [path.stem for path in site.a.folder.glob("data/**/*.json")] == [names[2**32]]
