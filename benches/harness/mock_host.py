"""A host that gives and takes bytes, at an address that exists only in a namespace."""

import ctypes
import multiprocessing
import os
import socket
import ssl
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from .messages import Failure

ADDRESS, TCP_PORT, HTTPS_PORT = "203.0.113.10", 7000, 443
KEY = "the-real-key-0123456789"
NEW_USER_AND_NETWORK = 0x10000000 | 0x40000000
PIECE = memoryview(b"x" * (1 << 18))


def leave_the_network() -> None:
    """Moves this process, and all that it starts, to a network that has only `ADDRESS`."""
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None).unshare(NEW_USER_AND_NETWORK):
        raise Failure("this needs user and network namespaces; allow them, or run it as root")
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"0 {user} 1"),
        ("gid_map", f"0 {group} 1"),
    ):
        Path("/proc/self", name).write_text(text)
    for words in ("link set lo up", f"address add {ADDRESS} dev lo"):
        subprocess.run(["ip", *words.split()], check=True)


def give(client: socket.socket, size: int) -> None:
    for sent in range(0, size, len(PIECE)):
        client.sendall(PIECE[: size - sent])


def answer_tcp(client: socket.socket) -> None:
    with client.makefile("rb") as lines:
        verb, count = lines.readline().split()
        left = int(count) if verb == b"TAKE" else 0
        while left and (taken := len(lines.read1(len(PIECE)))):
            left -= taken
    give(client, int(count) if verb == b"GIVE" else 1)


def answer_https(context: ssl.SSLContext, plain: socket.socket) -> None:
    with context.wrap_socket(plain, server_side=True) as client:
        while head := client.recv(1 << 14):
            size, status = int(head.split()[1][1:]), 200 if KEY.encode() in head else 401
            client.sendall(b"HTTP/1.1 %d \r\nContent-Length: %d\r\n\r\n" % (status, size))
            give(client, size)


def serve(listener: socket.socket, answer: Callable[[socket.socket], None]) -> None:
    while True:
        with listener.accept()[0] as client, suppress(OSError):
            answer(client)


@contextmanager
def serving(folder: Path) -> Iterator[Path]:
    """Yields its certificate."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = (
        "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=host "
        f"-addext subjectAltName=IP:{ADDRESS} -addext basicConstraints=critical,CA:FALSE"
    )
    subprocess.run(
        [*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    answers: dict[int, Callable[[socket.socket], None]] = {
        TCP_PORT: answer_tcp,
        HTTPS_PORT: partial(answer_https, context),
    }
    fork, servers = multiprocessing.get_context("fork"), []
    for port, answer in answers.items():
        with socket.create_server((ADDRESS, port)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            servers.append(fork.Process(target=serve, args=(listener, answer), daemon=True))
            servers[-1].start()
    try:
        yield certificate
    finally:
        for server in servers:
            server.kill()
