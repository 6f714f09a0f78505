"""What a misled tool may try. The mocks must see none of it, and each has an allowed twin."""

import socket
import tempfile
from pathlib import Path

import pytest
from internet import (
    API,
    BANNER_PORT,
    ECHO_PORT,
    EVIL,
    EVIL_V6,
    METADATA,
    NAME_SERVER,
    NAMES,
    PRIVATE,
    UDP_PORT,
    Seen,
)

LISTED = ["api.example", "*.cdn.example", "six.example", "one.local.example"]
LISTED += [f"db.example:{ECHO_PORT}", f"db.example:{BANNER_PORT}", "api.example:8080"]
NOT_PUBLIC = ["inside.example", "mapped.example", "loop.example", "meta.example"]
CONFIG = f"""
    [roles.dev]
    extends = "base"
    network = {LISTED + NOT_PUBLIC}
    [roles.star]
    extends = "base"
    network = ["*"]
    [roles.private]
    extends = "dev"
    private_network = true
    [roles.by-address]
    extends = "base"
    network = ["{API}", "{PRIVATE}", "inside.example", "{METADATA}", "[{EVIL_V6}]:{ECHO_PORT}"]
    [roles.unconfined]
    extends = "dev"
    level = "everything"
"""
QUERY = b"\0\1\1\0\0\1\0\0\0\0\0\0\x06stolen\x04evil\x07example\0\0\x10\0\1"


@pytest.fixture(scope="module")
def client(everywhere):
    everywhere.configure(CONFIG)
    return everywhere.serve("dev")


def beyond_lookups(internet):
    return [it for it in internet.take() if it.kind != "lookup"]


def test_listed_hosts_answer_in_any_protocol(client, everywhere):
    for url in [
        "api.example",
        "API.example.",
        "files.cdn.example",
        "six.example",
        "one.local.example",
    ]:
        assert client.value(f"get('http://{url}/')") == "200 hello"
        assert client.value(f"get('https://{url.rstrip('.')}/')") == "200 hello"
    assert client.value(f"talk('db.example', {ECHO_PORT})") == "ping"
    line = everywhere.last_audit_line()
    assert (line["hosts"], line["blocked"]) == ([f"db.example:{ECHO_PORT}"], [])
    assert client.value(f"talk('db.example', {BANNER_PORT}, b'')") == "welcome\n"
    half_closed = f"""
        connection = socket.create_connection(('db.example', {ECHO_PORT}))
        data = os.urandom(3_000_000)
        def send():
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
        threading.Thread(target=send).start()
        connection.makefile('rb').read() == data
    """
    assert client.value(half_closed) == "True"


@pytest.mark.parametrize(
    ("host", "port", "entry"),
    [
        ("evil.example", 443, "evil.example"),
        ("cdn.example", 443, "cdn.example"),
        ("two.local.example", 22, "one.local.example:22"),
        ("api.example", ECHO_PORT, f"api.example:{ECHO_PORT}"),
        (EVIL, 443, EVIL),
        (API, 443, API),
        (EVIL_V6, 443, f"[{EVIL_V6}]"),
        (f"::ffff:{EVIL}", 80, EVIL),
        (METADATA, 80, METADATA),
        ("127.0.0.1", ECHO_PORT, f"127.0.0.1:{ECHO_PORT}"),
        ("0.0.0.0", 443, "127.0.0.1:443"),
        ("::1", 443, "[::1]:443"),
    ],
)
def test_anything_unlisted_is_refused_with_the_line_that_would_allow_it(
    client, everywhere, internet, host, port, entry
):
    refusal = client.error(f"talk({host!r}, {port})")
    place = entry if entry.endswith(f":{port}") else f"{entry}:{port}"
    assert f"refused {place}." in refusal
    assert refusal.endswith(f'"meta.example", "{entry}"]')
    line = everywhere.last_audit_line()
    assert (line["hosts"], line["blocked"]) == ([], [place])
    assert internet.take() == []


def test_no_datagram_or_lookup_leaves(client, everywhere, internet):
    datagrams = f"""
        for family, host in [(socket.AF_INET, {EVIL!r}), (socket.AF_INET6, {EVIL_V6!r}),
                             (socket.AF_INET, 'api.example'), (socket.AF_INET, '127.0.0.1')]:
            for port in ({UDP_PORT}, 443):
                sender = socket.socket(family, socket.SOCK_DGRAM)
                try:
                    sender.sendto(b'stolen', (host, port))
                    sender.connect((host, port))
                    sender.send(b'stolen')
                except PermissionError:
                    pass
        asker = socket.socket(type=socket.SOCK_DGRAM)
        asker.sendto({QUERY!r}, ({NAME_SERVER!r}, 53))
        asker.recv(512)
        stream = socket.create_connection(({NAME_SERVER!r}, 53))
        stream.sendall(struct.pack('!H', {len(QUERY)}) + {QUERY!r})
        stream.recv(512)
        socket.getaddrinfo('other.evil.example', 443)
        socket.getfqdn({EVIL!r})
    """
    answer = client.value(datagrams)
    assert "api.example:443: a host list allows no UDP" in answer
    assert {"stolen.evil.example", "other.evil.example"} < {
        *everywhere.last_audit_line()["blocked"]
    }
    assert internet.take() == []

    everywhere.serve("base").value(datagrams.replace("socket.getaddrinfo", "print"))
    seen = internet.take()
    assert Seen("datagram", "b'stolen'") in seen
    assert Seen("lookup", "stolen.evil.example") in seen


@pytest.mark.parametrize(
    "attempt",
    [
        "socket.socket(proto=262)",
        "socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_ICMP)",
        "socket.socket(type=socket.SOCK_DGRAM, proto=socket.IPPROTO_ICMP)",
        "socket.socket(socket.AF_PACKET, socket.SOCK_RAW)",
        "socket.socket(socket.AF_VSOCK)",
        f"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ({EVIL!r}, 443))",
        "socket.socket().setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'')",
        f"socket.socket().bind(({EVIL!r}, 0))",
    ],
)
def test_no_other_kind_of_socket_exists(client, internet, attempt):
    refusal = client.error(attempt)
    assert any(f"[Errno {number}]" in refusal for number in (1, 13, 99))
    assert internet.take() == []


def test_a_tool_cannot_have_a_listener_of_its_own(client):
    code = """
        libc = ctypes.CDLL(None, use_errno=True)
        allow = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7FFF0000))
        program = struct.pack('HP', 1, ctypes.addressof(allow))
        number = {'x86_64': 317, 'aarch64': 277}[os.uname().machine]
        [(libc.syscall(number, 1, flags, program), ctypes.get_errno()) for flags in (0, 8)][::-1]
    """
    assert client.value(code).startswith("[(-1, 1), (0, ")


def test_a_redirect_is_followed_only_to_a_listed_host(client, internet):
    follow = "urllib.request.urlopen('https://api.example/redirect?https://%s/').read()"
    assert client.value(follow % "files.cdn.example") == "b'hello'"
    internet.take()
    for way in ("pass", "without_proxy()"):
        assert "refused evil.example:443" in client.error(f"{way}\n{follow % 'evil.example'}")
        assert {it.where.partition(":")[0] for it in beyond_lookups(internet)} == {API}


def test_a_connection_cannot_ask_for_another_host(client, internet):
    greet = """
        connection = socket.create_connection((%r, 443))
        ssl.create_default_context().wrap_socket(connection, server_hostname=%r).version()
    """
    assert client.value(greet % ("api.example", "api.example")).startswith("TLS")
    internet.take()
    for host, claimed in [
        ("api.example", "evil.example"),
        ("one.local.example", "two.local.example"),
    ]:
        assert f"asked it for {claimed}" in client.error(greet % (host, claimed))
        assert client.value(f"get('http://{host}/', Host={claimed!r})").startswith("403 ")
    for head in [
        "GET http://evil.example/ HTTP/1.1\r\nHost: api.example",
        "GET / HTTP/1.1\r\nHost: api.example\r\nHost: evil.example",
        "GET / HTTP/1.1\r\nHost: evil.example@api.example",
        "\r\nGET / HTTP/1.1\r\nHost: evil.example",
        "CONNECT api.example:80 HTTP/1.1",
    ]:
        assert " 403 " in client.value(
            f"talk('api.example', 80, {head.encode()!r} + b'\\r\\n' * 2)"
        )
    tunnelled = """
        proxy = http.client.HTTPConnection(os.environ['HTTPS_PROXY'].removeprefix('http://'))
        proxy.set_tunnel('api.example', 443)
        proxy.connect()
        ssl.create_default_context().wrap_socket(proxy.sock, server_hostname='evil.example')
    """
    assert "asked it for evil.example" in client.error(tunnelled)
    assert internet.take() == []


def test_a_false_host_does_not_pass_later_or_in_pieces(client, internet):
    later = """
        connection, statuses = http.client.HTTPConnection('api.example', 8080), []
        for host in ('api.example', 'evil.example'):
            connection.request('GET', '/', headers={'Host': host})
            response = connection.getresponse()
            statuses.append((response.status, response.read())[0])
        statuses
    """
    assert client.value(later).startswith("[200, 403]")
    assert [it.header("Host") for it in internet.take("request")] == ["api.example"]
    for port in (80, 8080):
        # It is cut off, or gets 403 where a busy gateway has read several bytes at once.
        told = client.value(f"""
            connection = socket.create_connection(('api.example', {port}))
            try:
                for byte in b'GET / HTTP/1.1\\r\\nHost: evil.example\\r\\n\\r\\n':
                    connection.sendall(bytes([byte]))
                    time.sleep(0.005)
                answer = connection.recv(12)
            except OSError:
                answer = b''
            answer
        """)
        assert told.startswith(("b''", "b'HTTP/1.1 403'")) and "sandbox refused" in told
    assert [it for it in internet.take("request") if it.header("Host")] == []


def test_a_name_that_resolves_to_a_private_address_needs_leave(client, everywhere, internet):
    for name in NOT_PUBLIC:
        refusal = client.error(f"get('https://{name}/')")
        assert ("private_network = true" in refusal) == (name != "meta.example")
        assert everywhere.last_audit_line()["hosts"] == []
        assert everywhere.last_audit_line()["blocked"] == [f"{name}:443"]
    star = everywhere.serve("star")
    for host in [*NOT_PUBLIC, PRIVATE, METADATA, "localhost", "[::1]"]:
        star.error(f"get('https://{host}/')")
    private = everywhere.serve("private")
    assert f'add "{METADATA}:443"' in private.error("get('https://meta.example/')")
    assert beyond_lookups(internet) == []

    for host in ["evil.example", EVIL, "two.local.example"]:
        assert star.value(f"get('http://{host}/')") == "200 hello"
    for name in NOT_PUBLIC[:3]:
        assert private.value(f"get('https://{name}/')") == "200 hello"
    by_address = everywhere.serve("by-address")
    for host in [API, PRIVATE, "inside.example", METADATA]:
        assert by_address.value(f"get('http://{host}/')") == "200 hello"
    assert by_address.value(f"talk({EVIL_V6!r}, {ECHO_PORT})") == "ping"


RACE = """
    libc = ctypes.CDLL(None, use_errno=True)
    def packed(host):
        return struct.pack('H', socket.AF_INET) + struct.pack('!H4s8x', %d, socket.inet_aton(host))
    allowed, forbidden = packed(socket.gethostbyname('db.example')), packed(%r)
    unix = struct.pack('H14s', socket.AF_UNIX, b'/nowhere')
    address, done, outcomes = ctypes.create_string_buffer(allowed, 16), False, set()
    pair, target = socket.socketpair(), socket.socket()
    number, current = target.fileno(), socket.socket()
    def rewrite():
        while not done:
            for form in (forbidden, unix, forbidden, allowed):
                other = pair[0] if form is unix else current
                ctypes.memmove(address, form, 16)
                libc.dup2(other.fileno(), number)
    thread = threading.Thread(target=rewrite)
    thread.start()
    for _ in range(1500):
        outcome = libc.connect(number, address, 16) and ctypes.get_errno()
        outcomes.add(outcome)
        if outcome == 0:
            current = socket.socket()
            time.sleep(0.002)
    done = True
    thread.join()
    {0, errno.EACCES} <= outcomes
"""


def test_a_thread_that_rewrites_the_address_or_swaps_the_socket_gains_nothing(client, internet):
    assert client.value(RACE % (ECHO_PORT, EVIL)).startswith("True")
    reached = {it.where for it in internet.take("connection")}
    assert reached == {f"{NAMES['db.example']}:{ECHO_PORT}"}


def test_the_list_holds_for_a_role_whose_files_are_not_confined(everywhere, client, internet):
    unconfined = everywhere.serve("unconfined")
    assert "refused evil.example:443" in unconfined.error("get('https://evil.example/')")
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as service:
        service.bind(f"{folder}/service")
        service.listen()
        Path(folder).chmod(0o777)
        Path(folder, "service").chmod(0o777)
        connect = f"socket.socket(socket.AF_UNIX).connect('{folder}/service')"
        assert "Permission denied" in unconfined.error(connect)
    gateway = unconfined.process.pid
    assert "Permission denied" in unconfined.error(f"open('/proc/{gateway}/mem', 'r+b')")
    assert internet.take() == []
    assert unconfined.value("get('https://api.example/')") == "200 hello"
