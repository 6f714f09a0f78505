"""A tool uses its key, and never holds it."""

import base64
import json
import re
import textwrap
import time
from pathlib import Path

import pytest
from cryptography import x509

from gateway import KEY

CONFIG = """
    [roles.dev]
    extends = "base"
    network = ["open.example"]
    pass_env = ["*", "TOKEN"]
    env.COPY = { from = "TOKEN", prefix = "copy of " }
    secrets.TOKEN.hosts = ["api.example", "*.cdn.example", "forged.example", "localhost:8443"]
    [roles.reader]
    extends = "dev"
    secrets.TOKEN.allow = ["GET /repos/acme/**", "POST /search"]
"""
STARS = "*" * len(KEY)


@pytest.fixture(scope="module")
def client(everywhere):
    everywhere.configure(CONFIG)
    return everywhere.serve("dev")


def backwards(client, code):
    """What the tool saw, which masking its result would hide."""
    *steps, last = textwrap.dedent(code).strip().splitlines()
    return client.value("\n".join([*steps, f"str({last})[::-1]"]))[::-1]


def test_the_key_goes_in_headers_to_its_hosts_alone(client, internet):
    for host in ("api.example", "files.cdn.example", "localhost:8443", "127.0.0.1:8443"):
        code = (
            f"get('https://{host}/?' + os.environ['TOKEN'], 'POST', bearer(), X=os.environ['COPY'])"
        )
        assert client.value(code) == "200 hello"
        [request] = internet.take("request")
        assert request.header("X") == f"copy of {KEY}"
        assert request.request.startswith("POST /?rappmcp_standin_")
    echo = backwards(client, "get('https://api.example/echo', 'POST', bearer())")
    assert json.loads(echo[4:])["body"].startswith("Bearer rappmcp_standin_")

    internet.take()
    client.value("""
        request = urllib.request.Request('https://api.example/redirect?https://open.example/')
        request.add_header('Authorization', bearer())
        urllib.request.urlopen(request).read()
    """)
    first, second = (it.header("Authorization") for it in internet.take("request"))
    assert first == f"Bearer {KEY}"
    assert second.startswith("Bearer rappmcp_standin_")


def test_no_key_goes_unencrypted_or_to_a_false_certificate(client, internet):
    assert "use https://" in client.value("get('http://api.example/', Authorization=bearer())")
    assert internet.take() == []
    answer = client.value("get('https://forged.example/', Authorization=bearer())")
    assert answer.startswith("403 ") and "invalid peer certificate" in answer
    assert internet.take("request") == []
    assert client.value("get('http://api.example/')") == "200 hello"


def test_a_false_host_gets_no_key(client, internet):
    for host in ("evil.example", "open.example", "files.cdn.example"):
        code = f"get('https://api.example/', Host={host!r}, Authorization=bearer())"
        assert client.value(code).startswith("403 ")
    assert internet.take("request") == []


def test_a_response_that_echoes_the_key_has_it_masked(client, internet):
    whole = """
        import requests
        response = requests.get('https://api.example/echo', %s)
        (response.reason, response.headers, response.text)
    """
    seen = backwards(client, whole % "headers={'Authorization': bearer()}")
    assert seen.count(f"Bearer {STARS}") == 2 and KEY.lower() not in seen.lower()
    seen = backwards(client, whole % "auth=('me', os.environ['TOKEN'])")
    encoded = base64.b64encode(f"me:{KEY}".encode()).decode()
    assert "Basic ****" in seen and encoded[4:-4].lower() not in seen.lower()
    assert internet.take("request")[-1].header("Authorization") == f"Basic {encoded}"
    for path in ("gzip", "bytewise"):
        code = f"get('https://api.example/echo/{path}', Authorization=bearer())"
        assert backwards(client, code) == f"200 Bearer {STARS}"
    code = "get('https://api.example/echo/unknown', Authorization=bearer())"
    assert client.value(code).startswith("502 ")


def test_streams_kept_connections_and_websockets_work(client, internet):
    kept = """
        connection, lines = http.client.HTTPSConnection('api.example', timeout=20), []
        connection.request('GET', '/events', headers={'Authorization': bearer()})
        response = connection.getresponse()
        lines += [response.readline(), get('https://open.example/go-on'), response.read()]
        connection.request('PUT', '/', b'x' * 3_000_000, {'Authorization': bearer()})
        [*lines, connection.getresponse().read()]
    """
    assert client.value(kept) == str([b"first\n", "200 ok", b"second\n", b"hello"])
    assert len(internet.take("connection")) == 2
    websocket = """
        import aiohttp
        async def main(url):
            async with aiohttp.ClientSession(headers={'Authorization': bearer()}) as session:
                async with session.ws_connect(url, compress=15) as connection:
                    await connection.send_str('hi ')
                    return await connection.receive_str()
        asyncio.run(main(%r))
    """
    assert backwards(client, websocket % "wss://api.example/socket") == f"hi Bearer {STARS}"
    assert internet.take("request")[0].header("Authorization") == f"Bearer {KEY}"
    assert client.value(websocket % "ws://open.example/socket").startswith("hi Bearer rappmcp_")


def test_allow_holds_whatever_dots_or_encoding_a_path_uses(everywhere, client, internet):
    reader = everywhere.serve("reader")

    def ask(request, headers=""):
        method, path = request.split()
        code = (
            f"get({'https://api.example' + path!r}, {method!r}, Authorization=bearer(), {headers})"
        )
        return reader.value(code)

    refusal = ask("DELETE /repos/acme/app")
    assert refusal.startswith("403 ") and 'add "DELETE /repos/acme/app" to its `allow`' in refusal
    assert everywhere.last_audit_line()["blocked"] == ["api.example:443"]
    ways = (
        "../other/x %2e%2e/other ..%2fother %252e%252e/other ..;/other ..\\other x?_method=DELETE"
    )
    paths = [f"/repos/acme/{way}" for way in ways.split()] + ["/repos/acmex", "//repos/acme/x"]
    for request in [*(f"GET {path}" for path in paths), "POST /repos/acme/app", "POST /search/x"]:
        assert ask(request).startswith("403 "), request
    assert ask("POST /search", "**{'X-HTTP-Method-Override': 'DELETE'}").startswith("403 ")
    assert reader.value("get('https://api.example/other')").startswith("403 ")
    assert internet.take("request") == []

    for request in ("GET /repos/acme/app/issues?q=../x", "GET /repos/acme/a%20b", "POST /search"):
        assert ask(request) == "200 hello"
        [seen] = internet.take("request")
        assert (seen.request, seen.header("Authorization")) == (request, f"Bearer {KEY}")


def memory_of(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(
            r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.M
        ):
            memory.seek(int(start, 16))
            yield memory.read(int(end, 16) - int(start, 16))


def descendants(pid):
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in listing.read_text().split():
            yield child
            yield from descendants(child)


def test_the_key_is_in_no_tools_environment_memory_or_files(everywhere, client, internet):
    work, gateway = everywhere.folder / "work", client.process.pid
    client.begin("""
        seen = get('https://api.example/echo', Authorization=bearer())
        open(os.environ['HOME'] + '/kept', 'w').write(seen + str(os.environ))
        while not os.path.exists('looked'):
            time.sleep(0.01)
        seen
    """)
    while not list(everywhere.folder.glob("home/**/kept")):
        time.sleep(0.01)

    def holds(pid, text):
        return any(text.encode() in part for part in memory_of(pid))

    processes = list(descendants(gateway))
    assert holds(gateway, KEY) and any(holds(pid, f"Bearer {STARS}") for pid in processes)
    assert not any(holds(pid, KEY) for pid in processes)
    (work / "looked").touch()
    client.finish()
    files = [it.read_bytes() for it in everywhere.folder.rglob("*") if it.is_file()]
    assert not any(KEY.encode() in it or b"PRIVATE KEY" in it for it in files)
    for place in ("environ", "mem"):
        assert "Permission denied" in client.error(f"open('/proc/{gateway}/{place}').read()")


def test_advice_on_tls_goes_to_a_tool_that_gave_up_and_not_to_one_that_was_killed(client):
    def break_off_and(end):
        return client.error(f"""
            plain = socket.create_connection(('api.example', 443))
            spare, trusting_nobody = plain.dup(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            try:
                trusting_nobody.wrap_socket(plain, server_hostname='api.example')
            except ssl.SSLError:
                try:
                    while spare.recv(4096):
                        pass
                finally:
                    {end}
            None
        """)

    for end in ("1 / 0", "os._exit(1)", "os.abort()"):
        assert "trust the certificates in SSL_CERT_FILE" in break_off_and(end)
    killed = break_off_and("os.kill(os.getpid(), 9)")
    assert "SIGKILL" in killed and "TLS" not in killed


def test_the_gateways_authority_is_good_for_the_secrets_hosts_alone(client):
    first = client.value("open(os.environ['SSL_CERT_FILE']).read()")
    authority = x509.load_pem_x509_certificates(first.encode())[0]
    constraints = authority.extensions.get_extension_for_class(x509.NameConstraints)
    names = {
        it.value for it in constraints.value.permitted_subtrees if isinstance(it, x509.DNSName)
    }
    assert constraints.critical
    assert names == {"api.example", "cdn.example", "forged.example", "localhost", "invalid"}
    assert "Permission denied" in client.error("open(os.environ['SSL_CERT_FILE'], 'a')")
