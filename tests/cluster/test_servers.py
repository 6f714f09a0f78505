"""A sign-in or a question that begins on one replica goes on at the other."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from deployment import Deployment
from tracker import browse, code_on, link_in, tracker_in
from wire import modern


def test_a_sign_in_is_shared_and_refreshed_once(site: Deployment, tmp_path: Path) -> None:
    with tracker_in(tmp_path / "tracker") as tracker:
        server = f'[servers.tracker]\nurl = "{tracker.url}"\noauth.per = "subject"\n'
        for replica in (site.a, site.b):
            # Browsers come back to `b`.
            own = {"https://mcp.example/mcp": f"http://127.0.0.1:{site.b.port}/mcp"}
            role = f'{server}[roles.dev]\nservers = ["tracker"]'
            replica.configure({"[roles.dev]": role, **own})
            replica.http.host = "127.0.0.1"
        site.start()
        token, ways = site.a.issue(), [site.a.http, site.b.http]

        def sign_in(**arguments: str) -> str:
            call = {"name": "tracker_sign_in", "arguments": arguments}
            return site.a.http.send(*modern(token, "tools/call", call)).text

        link = link_in(sign_in())
        assert urlsplit(link).port == site.b.port
        assert "Signed in" in sign_in(confirmation=code_on(browse(link, "person")))
        assert [way.call(token, "whoami", "").text for way in ways] == ["person"] * 2

        tracker.forget("access_tokens")
        with ThreadPoolExecutor(8) as pool:
            seen = pool.map(lambda way: way.call(token, "whoami", "").text, ways * 4)
            assert list(seen) == ["person"] * 8
        assert tracker.forget() == ["person"]
        assert "Unknown tool" in site.b.http.call(site.a.issue(subject="other"), "whoami", "").body
    assert list(tmp_path.glob("[ab]/**/sign-ins/*.json")) == []


def test_an_answer_reaches_the_call_that_waits_on_another_replica(shared: Deployment) -> None:
    token = shared.a.issue()
    asked = shared.a.http.call(token, "confirm", "Sure?").result
    answers = {key: {"action": "accept", "content": {}} for key in asked["inputRequests"]}
    again = {"requestState": asked["requestState"], "inputResponses": answers}
    assert (
        "another caller"
        in shared.b.http.call(shared.a.issue(subject="other"), "confirm", "Sure?", **again).body
    )
    assert shared.b.http.call(token, "confirm", "Sure?", **again).text == "accept"
    assert "has been used" in shared.b.http.call(token, "confirm", "Sure?", **again).body
