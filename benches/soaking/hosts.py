"""Mock hosts: a plain one for each role of each tenant, and one over TLS that all their keys open.

Each notes who came with what, and says it back.
"""

import asyncio
import re
import ssl
import subprocess
from contextlib import suppress
from functools import partial

from harness.mock_host import ADDRESS, HTTPS_PORT

from .agents import KEY_HOST
from .callers import GROUPS
from .evidence import Check, Evidence
from .namespaces import SCRATCH, make_network
from .site import CERTIFICATE

HTTP_PORT = 80
# From a range that is reserved for documentation.
ADDRESSES = {KEY_HOST: ADDRESS} | {
    caller.host: f"203.0.113.{number}" for number, caller in enumerate(GROUPS, 100)
}
REQUEST = re.compile(r"GET /(\d+) .*\r\nAuthorization: ([^\r]*)", re.DOTALL | re.IGNORECASE)


def port_of(host: str) -> int:
    return HTTPS_PORT if host == KEY_HOST else HTTP_PORT


async def serve(evidence: Evidence) -> list[asyncio.Server]:
    make_network(ADDRESSES)
    tls = {KEY_HOST: certified()}
    return [
        await asyncio.start_server(
            partial(answer, evidence, host), address, port_of(host), ssl=tls.get(host)
        )
        for host, address in ADDRESSES.items()
    ]


def certified() -> ssl.SSLContext:
    key = SCRATCH / "certificate-key.pem"
    request = (
        "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=host "
        f"-addext subjectAltName=DNS:{KEY_HOST} -addext basicConstraints=critical,CA:FALSE"
    )
    files = "-out", str(CERTIFICATE), "-keyout", str(key)
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CERTIFICATE, key)
    return context


async def answer(
    evidence: Evidence, host: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    # A tool may be killed at any moment.
    with suppress(OSError, EOFError):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        if (request := REQUEST.match(head)) and (call := evidence.unjudged.get(int(request[1]))):
            key = request[2]
            call.visits.append((host, key))
            body = f"{host} heard {key}"
            headers = f"Echo: {key}\r\nContent-Length: {len(body)}\r\n"
            writer.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n{body}".encode())
            await reader.read()
        else:
            evidence.find(Check.CROSSING, f"{host} got a request of no call: {head!r}")
    writer.close()
