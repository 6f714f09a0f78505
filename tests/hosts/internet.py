"""Mock hosts and a name server, on addresses that exist only in the tests' network namespace."""

import base64
import gzip
import hashlib
import json
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

import trustme

API, EVIL, NAME_SERVER = "203.0.113.10", "203.0.113.66", "203.0.113.53"
EVIL_V6, PRIVATE, METADATA = "2001:db8::66", "10.9.0.1", "169.254.169.254"
NAMES = {
    "api.example": API,
    "open.example": "203.0.113.11",
    "files.cdn.example": "203.0.113.12",
    "db.example": "203.0.113.13",
    "forged.example": "203.0.113.14",
    "proxy.example": "203.0.113.15",
    "six.example": "2001:db8::10",
    "evil.example": EVIL,
    "inside.example": PRIVATE,
    "mapped.example": f"::ffff:{PRIVATE}",
    "loop.example": "127.0.0.1",
    "meta.example": METADATA,
}
# These are in /etc/hosts alone.
LOCAL_NAMES = {"one.local.example": "203.0.113.20", "two.local.example": "203.0.113.20"}
ECHO_PORT, BANNER_PORT, SILENT_PORT, UDP_PORT, PROXY_PORT = 5432, 3306, 7000, 9999, 3128
WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


@dataclass(frozen=True)
class Seen:
    kind: str
    # The address that was reached, or the name that was looked up.
    where: str
    request: str = ""
    headers: tuple[tuple[str, str], ...] = ()

    def header(self, name):
        return next((value for key, value in self.headers if key.lower() == name.lower()), None)


class Internet:
    def __init__(self, folder: Path):
        if subprocess.check_output(["ip", "-brief", "address", "show", "up"]):
            raise RuntimeError("run these with `.ci/run hosts`, in namespaces of their own")
        self.folder, self.files, self.seen = folder, folder / "www", []
        self.files.mkdir()
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        addresses = {*NAMES.values(), *LOCAL_NAMES.values(), NAME_SERVER, EVIL_V6}
        for address in addresses - {"127.0.0.1", NAMES["mapped.example"]}:
            subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)
        hosts = {"localhost": "127.0.0.1", "localhost ip6-localhost": "::1", **LOCAL_NAMES}
        self.replace("hosts", "".join(f"{it} {name}\n" for name, it in hosts.items()))
        self.replace("resolv.conf", f"nameserver {NAME_SERVER}\nsearch a.test\noptions ndots:5\n")
        self.replace("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")

        authority = trustme.CA()
        self.roots = folder / "roots.pem"
        authority.cert_pem.write_to_path(self.roots)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        names = {*NAMES, *LOCAL_NAMES, "localhost", "127.0.0.1", API} - {"forged.example"}
        authority.issue_cert(*names).configure_cert(self.tls)

        tcp = {80: Web, 8080: Web, 443: SecureWeb, 8443: SecureWeb, 53: NamesOverTcp}
        tcp |= {ECHO_PORT: Echo, BANNER_PORT: Banner, SILENT_PORT: Silent, PROXY_PORT: Proxy}
        servers = [TcpServer(("::", port), handler) for port, handler in tcp.items()]
        servers += [UdpServer(("::", port), Datagrams) for port in (UDP_PORT, 443)]
        servers.append(socketserver.ThreadingUDPServer((NAME_SERVER, 53), NamesOverUdp))
        for server in servers:
            server.internet = self
            threading.Thread(target=server.serve_forever, daemon=True).start()

    def replace(self, name, text):
        (self.folder / name).write_text(text)
        subprocess.run(["mount", "--bind", self.folder / name, f"/etc/{name}"], check=True)

    def take(self, kind=None):
        """What has arrived since the last time."""
        # A mock notes a connection only after the other side has seen it succeed.
        with socket.create_connection((API, ECHO_PORT)) as marker:
            marker.sendall(b"marker")
            marker.recv(6)
        time.sleep(0.05)
        seen, self.seen = self.seen, []
        seen.remove(Seen("connection", f"{API}:{ECHO_PORT}"))
        return [it for it in seen if kind in (None, it.kind)]

    def resolve(self, query):
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode("latin-1"))
            at += 1 + query[at]
        name, (kind,) = ".".join(labels).lower(), struct.unpack_from("!H", query, at + 1)
        self.seen.append(Seen("lookup", name))
        addresses, records = self.addresses_of(name), []
        family = {1: socket.AF_INET, 28: socket.AF_INET6}.get(kind)
        for address in addresses:
            if family == (socket.AF_INET6 if ":" in address else socket.AF_INET):
                data = socket.inet_pton(family, address)
                records.append(struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(data)) + data)
        head = struct.pack("!5H", 0x8180 if addresses else 0x8183, 1, len(records), 0, 0)
        return query[:2] + head + query[12 : at + 5] + b"".join(records)

    def addresses_of(self, name):
        return [NAMES[name]] if name in NAMES else []


def reached(connection):
    return connection.getsockname()[0].removeprefix("::ffff:")


class TcpServer(socketserver.ThreadingTCPServer):
    address_family, daemon_threads, request_queue_size = socket.AF_INET6, True, 1024

    def verify_request(self, request, _):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.internet.seen.append(
            Seen("connection", f"{reached(request)}:{self.server_address[1]}")
        )
        return True

    def handle_error(self, *_):
        """Clients hang up on purpose."""


class UdpServer(socketserver.UDPServer):
    address_family = socket.AF_INET6


class Datagrams(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.internet.seen.append(Seen("datagram", repr(self.request[0])))


class NamesOverUdp(socketserver.BaseRequestHandler):
    def handle(self):
        query, connection = self.request
        connection.sendto(self.server.internet.resolve(query), self.client_address)


class NamesOverTcp(socketserver.StreamRequestHandler):
    def handle(self):
        while size := self.rfile.read(2):
            reply = self.server.internet.resolve(self.rfile.read(int.from_bytes(size, "big")))
            self.wfile.write(len(reply).to_bytes(2, "big") + reply)


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(1 << 16):
            self.request.sendall(data)


class Banner(Echo):
    def handle(self):
        self.request.sendall(b"welcome\n")
        super().handle()


class Silent(socketserver.BaseRequestHandler):
    def handle(self):
        time.sleep(120)


class Web(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        internet, (_, _, path, query, _) = self.server.internet, urlsplit(self.path)
        request = f"{self.command} {self.path}"
        internet.seen.append(
            Seen("request", reached(self.request), request, tuple(self.headers.items()))
        )
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        key = self.headers.get("Authorization", "")
        file = internet.files / (path.lstrip("/") + "index.html" * path.endswith("/"))
        if path.startswith("/git/") and not key:
            self.answer(b"", 401, **{"WWW-Authenticate": "Basic realm=git"})
        elif path == "/redirect":
            self.answer(b"", 302, Location=query)
        elif path == "/echo":
            echo = json.dumps({"key": key, "body": body.decode(), "query": query}).encode()
            self.answer(echo, message=key, **{"X-Key": key, f"X-{key[7:]}".rstrip("="): "1"})
        elif path == "/echo/gzip":
            self.answer(gzip.compress(key.encode()), **{"Content-Encoding": "gzip"})
        elif path == "/echo/unknown":
            self.answer(key.encode()[::-1], **{"Content-Encoding": "backwards"})
        elif path == "/echo/bytewise":
            self.stream(bytes([byte]) for byte in key.encode())
        elif path == "/events":
            # The second event is sent only once the client has acted on the first.
            self.stream(self.events(internet.files / "go-on"))
        elif path == "/go-on":
            (internet.files / "go-on").touch()
            self.answer(b"ok")
        elif path == "/socket":
            self.websocket(key)
        elif file.is_file():
            kind = "text/html" if file.suffix == ".html" else "application/octet-stream"
            self.answer(file.read_bytes(), **{"Content-Type": kind})
        else:
            self.answer(b"hello", 404 if path.startswith(("/git/", "/npm/", "/simple/")) else 200)

    do_POST = do_PUT = do_DELETE = do_HEAD = do_GET

    def answer(self, body, status=200, message=None, **headers):
        self.send_response(status, message)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def stream(self, pieces):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            time.sleep(0.002)
        self.wfile.write(b"0\r\n\r\n")

    def events(self, signal):
        signal.unlink(missing_ok=True)
        yield b"first\n"
        while not signal.exists():
            time.sleep(0.01)
        yield b"second\n"

    def websocket(self, key):
        """Answers one short message with it and the key, in two frames that split the key."""
        accept = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_SALT).encode())
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(accept.digest()).decode())
        self.end_headers()
        size, mask = self.rfile.read(2)[1] & 0x7F, self.rfile.read(4)
        text = bytes(byte ^ mask[at % 4] for at, byte in enumerate(self.rfile.read(size)))
        reply = text + key.encode()
        for first, part in ((0x01, reply[:-5]), (0x80, reply[-5:])):
            self.wfile.write(bytes([first, len(part)]) + part)
        self.rfile.read(2)
        self.close_connection = True


class SecureWeb(Web):
    def setup(self):
        self.request = self.server.internet.tls.wrap_socket(self.request, server_side=True)
        super().setup()


class Proxy(Web):
    """A company's proxy. It answers plain requests itself, and tunnels to one address."""

    def do_CONNECT(self):
        seen = Seen(
            "request", reached(self.request), f"CONNECT {self.path}", tuple(self.headers.items())
        )
        self.server.internet.seen.append(seen)
        host = socket.create_connection((API, int(self.path.rpartition(":")[2])))
        self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")

        def pour(source, sink):
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    sink.sendall(data)
                sink.shutdown(socket.SHUT_WR)

        threading.Thread(target=pour, args=(host, self.request), daemon=True).start()
        pour(self.request, host)
        self.close_connection = True
