"""OAuth to a real FastMCP server: for one person, for a tenant, and for each subject."""

import json
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from official_client import connect_http
from servers import REPOSITORY, http_gateway
from tracker import browse, code_on, link_in, tracker_in

pytestmark = pytest.mark.anyio

CONFIG = """
version = 2
sandbox = "required"
auth.key_file = "../key.pem"
audit.path = "../audit.jsonl"

[servers.tracker]
url = "{url}"
oauth = {oauth}

[roles.user]
servers = ["tracker"]
folders = ["agents"]
"""
PEEK = '''
import pathlib

def peek(path: str) -> str:
    """Reads a file."""
    return pathlib.Path(path).read_text()

TOOLS = {"peek": peek}
'''
PER_SUBJECT = '{ per = "subject" }'


class Desk:
    def __init__(self, folder, tracker):
        self.folder, self.tracker, self.config = folder, tracker, folder / "own/rappmcp.toml"
        (folder / "own/agents").mkdir(parents=True)
        (folder / "own/agents/peek_tools.py").write_text(PEEK)
        self.run("token", "keygen", "--out", folder / "key.pem")
        self.configure("true")

    def configure(self, oauth, more=""):
        self.config.write_text(CONFIG.format(url=self.tracker.url, oauth=oauth) + more)

    def start(self, *words):
        env = {"HOME": self.folder / "home", "RAPPMCP_OFFLINE": "1", "RAPPMCP_CONFIG": self.config}
        return subprocess.Popen(
            [REPOSITORY / "target/debug/rappmcp", *words],
            cwd=self.folder / "worktree",
            env=env | {"RAPPMCP_PYTHON": sys.executable},
            text=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        )

    def run(self, *words):
        """Gives its output if it succeeds, and else all that it printed."""
        with self.start(*words) as process:
            output, errors = process.communicate(timeout=60)
        return output.strip() if process.returncode == 0 else f"failed: {output}{errors}"

    def log_in(self, person, *words, port=0):
        with self.start("login", "tracker", f"--port={port}", *words) as login:
            browse(login.stdout.readline(), person)
            assert "Signed in" in login.communicate(timeout=60)[0]

    def call(self, tool, *words):
        return self.run("call", tool, *words, "--role=user")

    def gateway(self):
        return http_gateway(self.folder, "--config", self.config)

    def token(self, subject):
        return self.run("token", "issue", "--role=user", f"--subject={subject}")

    def stored(self):
        return [it for it in self.folder.glob("home/**/sign-ins/*.json") if "link" not in it.name]


@pytest.fixture(scope="module")
def tracker(tmp_path_factory):
    with tracker_in(tmp_path_factory.mktemp("tracker") / "own") as tracker:
        yield tracker


@pytest.fixture
def desk(tmp_path, worktree, tracker):
    return Desk(tmp_path, tracker)


async def said(connection, tool, **arguments):
    return (await connection.call(tool, **arguments))["content"][0]["text"]


async def sign_in(connection, person):
    code = code_on(browse(link_in(await said(connection, "tracker_sign_in")), person))
    assert "Signed in" in await said(connection, "tracker_sign_in", confirmation=code)


def test_one_person_logs_in_stays_so_and_logs_out(desk):
    assert "rappmcp login tracker" in desk.call("whoami")
    desk.log_in("owner")
    assert desk.call("whoami") == "owner"
    assert desk.call("own_token") == "[secret]"

    [stored] = desk.stored()
    assert (json.loads(stored.read_text())["version"], stat.S_IMODE(stored.stat().st_mode)) == (
        1,
        0o600,
    )
    assert "Permission denied" in desk.call("peek", json.dumps({"path": str(stored)}))
    assert "TOOLS" in desk.call(
        "peek", json.dumps({"path": str(desk.folder / "own/agents/peek_tools.py")})
    )

    desk.tracker.forget("access_tokens")
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(desk.call, ["whoami"] * 4)) == ["owner"] * 4
    assert desk.tracker.forget().count("owner") == 1

    assert "are revoked" in desk.run("logout", "tracker")
    assert desk.stored() == []
    assert "rappmcp login tracker" in desk.call("whoami")
    assert "test_access_token" not in (desk.folder / "audit.jsonl").read_text()


def test_a_role_that_could_read_the_sign_ins_is_not_served(desk):
    desk.log_in("owner")
    desk.configure("true", f'read = ["{desk.stored()[0].parent}"]')
    assert "can read the servers' OAuth tokens" in desk.call("whoami")


def test_a_missing_or_wrong_client_secret_does_not_end_the_sign_in(desk):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    client = desk.tracker.register(f"http://127.0.0.1:{port}/callback")
    oauth = f'{{ client_id = "{client["client_id"]}", client_secret = SECRET }}'
    desk.configure(oauth.replace("SECRET", json.dumps(client["client_secret"])))
    desk.log_in("given", port=port)
    desk.tracker.forget("access_tokens")
    for secret, said in [
        ('{ from = "UNSET" }', "lacks a value"),
        ('"wrong"', "check its `oauth`"),
        (json.dumps(client["client_secret"]), "given"),
    ]:
        desk.configure(oauth.replace("SECRET", secret))
        assert said in desk.call("whoami")


def test_each_tenant_has_its_own_sign_in(desk):
    desk.configure("true", '[tenants.acme]\nroles = ["user"]\n[tenants.globex]\nroles = ["user"]')
    assert "--tenant" in desk.run("login", "tracker")
    desk.log_in("of-acme", "--tenant=acme")
    assert desk.call("whoami", "--tenant=acme") == "of-acme"
    assert "rappmcp login tracker --tenant globex" in desk.call("whoami", "--tenant=globex")


async def test_a_lapsed_sign_in_says_how_to_renew_it_and_costs_only_its_server(desk):
    desk.log_in("lapsing")
    with desk.gateway() as gateway:
        async with connect_http(gateway.url(), desk.token("anyone")) as client:
            assert await said(client, "whoami") == "lapsing"
            desk.tracker.forget("access_tokens")
            desk.tracker.forget("refresh_tokens")
            refusal = await said(client, "whoami")
            assert "lapsed" in refusal and "rappmcp login tracker" in refusal
            own = str(desk.folder / "own/agents/peek_tools.py")
            assert "TOOLS" in await said(client, "peek", path=own)
            desk.log_in("renewed")
            with anyio.fail_after(30):
                while await said(client, "whoami") != "renewed":
                    await anyio.sleep(0.1)


async def test_two_subjects_each_see_their_own_identity_even_after_a_restart(desk):
    desk.configure(PER_SUBJECT)
    assert "0 errors, 0 warnings" in desk.run("check")
    tokens = [desk.token(subject) for subject in ("one", "two")]
    with desk.gateway() as gateway:
        url = gateway.url()
        async with connect_http(url, tokens[0]) as one, connect_http(url, tokens[1]) as two:
            await sign_in(one, "first")
            assert set(await one.tools()) == {"peek", "tracker_sign_in", "whoami", "own_token"}
            assert set(await two.tools()) == {"peek", "tracker_sign_in"}
            await sign_in(two, "second")
            assert [await said(it, "whoami") for it in (one, two)] == ["first", "second"]
        assert "test_access_token" not in gateway.log.read_text()

    desk.tracker.forget("access_tokens")
    seen = []

    async def look(url, token):
        async with connect_http(url, token) as client:
            seen.append((tokens.index(token), await said(client, "whoami")))

    with desk.gateway() as gateway:
        async with anyio.create_task_group() as calls:
            for token in tokens * 4:
                calls.start_soon(look, gateway.url(), token)
    assert sorted(seen) == [(0, "first")] * 4 + [(1, "second")] * 4
    assert [desk.tracker.forget().count(person) for person in ("first", "second")] == [1, 1]


async def test_a_link_that_reaches_someone_else_signs_nobody_in(desk):
    desk.configure(PER_SUBJECT)
    with desk.gateway() as gateway:
        url, tokens = gateway.url(), [desk.token(subject) for subject in ("one", "two")]
        async with connect_http(url, tokens[0]) as one, connect_http(url, tokens[1]) as two:
            link = link_in(await said(one, "tracker_sign_in"))
            page = browse(link, "second")
            assert '"one"' in page
            assert "has been used" in browse(link, "second")
            for client, code in [(two, code_on(page)), (one, "00000-00000")]:
                assert (await client.call("tracker_sign_in", confirmation=code))["isError"]
                assert "whoami" not in await client.tools()
            assert desk.stored() == []
            await sign_in(one, "first")
            assert await said(one, "whoami") == "first"
