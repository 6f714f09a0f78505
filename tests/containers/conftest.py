"""Run these with `.ci/containers`, which builds the image and makes their namespaces."""

import json
import os
import ssl
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from pod import Image, Pod, output

LISTED, UNLISTED = "203.0.113.10", "203.0.113.66"
CHECKOUT = """
    git init --quiet --initial-branch main app && cd app && echo hello >notes.txt && git add . &&
    git -c user.name=test -c user.email=test@example.com commit --quiet --message 'First words' &&
    echo private >hidden.txt
"""


@pytest.fixture(scope="session", autouse=True)
def network() -> None:
    is_apart = os.getpid() == 1 and not output("ip", "-brief", "address", "show", "up")
    assert is_apart, "run these with `.ci/containers`, in namespaces of their own"
    output("ip", "link", "set", "lo", "up")
    for address in (LISTED, UNLISTED):
        output("ip", "address", "add", address, "dev", "lo")


@pytest.fixture(scope="session")
def image(network: None) -> Image:
    config = json.loads(output("buildah", "inspect", "--type=image", "rappmcp"))["Docker"]["config"]
    container = output("buildah", "from", "--pull=never", "rappmcp")
    return Image(Path(output("buildah", "mount", container)), config)


@pytest.fixture
def pod(tmp_path: Path, image: Image) -> Iterator[Pod]:
    """Not yet started. It has a signing key and a checkout."""
    pod = Pod(tmp_path, image)
    try:
        pod.secrets.update({"key.pem": pod.new_key()})
        cloned = pod.once("sh", "-c", CHECKOUT)
        assert cloned.returncode == 0, cloned.stderr
        yield pod
    finally:
        pod.remove()


@pytest.fixture
def tooled(pod: Pod) -> Pod:
    """A second ConfigMap holds the tools, at /opt/tools."""
    pod.volume("tools", "/opt/tools", read_only=True)
    source = Path(__file__).with_name("container_tools.py")
    pod.tools = pod.projection("tools", {})
    pod.tools.update({source.name: source.read_text()})
    return pod


@dataclass
class Hosts:
    # The host and the key of each request that arrived.
    seen: list[tuple[str, str]] = field(default_factory=list)


@pytest.fixture
def hosts(tooled: Pod, tmp_path: Path) -> Iterator[Hosts]:
    """Two mock hosts with TLS, whose names and authority the pod knows."""
    hosts = Hosts()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            hosts.seen.append((self.headers["Host"], self.headers["Authorization"]))
            self.send_response(200)
            self.send_header("Content-Length", "7")
            self.end_headers()
            self.wfile.write(b"welcome")

    def certify(name: str, *options: str | Path) -> tuple[Path, Path]:
        certificate, key = tmp_path / f"{name}.pem", tmp_path / f"{name}.key"
        request = f"req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name}".split()
        output("openssl", *request, "-out", certificate, "-keyout", key, *options)
        return certificate, key

    root, root_key = certify("root")
    names = "subjectAltName=DNS:api.example,DNS:other.example"
    leaf = ["-addext", names, "-addext", "basicConstraints=CA:FALSE"]
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*certify("host", "-CA", root, "-CAkey", root_key, *leaf))
    table = tmp_path / "hosts"
    table.write_text(f"127.0.0.1 localhost\n{LISTED} api.example\n{UNLISTED} other.example\n")
    tooled.mounts["/etc/hosts"] = table, True
    tooled.mounts["/etc/ssl/certs/ca-certificates.crt"] = root, True

    with ThreadingHTTPServer(("0.0.0.0", 443), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield hosts
        server.shutdown()
