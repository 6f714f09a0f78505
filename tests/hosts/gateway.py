"""Starts the debug binary as some user at some Landlock version, and runs snippets in its roles."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("RAPPMCP_TEST_BINARY", str(REPOSITORY / "target/debug/rappmcp"))
# Stretches the deadlines that a test needs its tool to meet, on an emulated machine.
SLOWNESS = int(os.environ.get("RAPPMCP_TEST_SLOWNESS", "1"))
NOBODY = 65534
# Written backwards in the snippets that look for it.
KEY = "sk-live-7Qm2xVb9TzK4wLp8"

AGENT = """
import asyncio, ctypes, errno, http.client, json, os, socket, ssl, struct, subprocess, sys
import threading, time, urllib.error, urllib.request
from agents.basic_agent import BasicAgent

def run(*words, **variables):
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout

def without_proxy():
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]

def get(url, method="GET", body=None, **headers):
    '''The status and the body. It goes by no proxy variable.'''
    scheme, _, host, path = url.split("/", 3)
    kind = http.client.HTTPSConnection if scheme == "https:" else http.client.HTTPConnection
    connection = kind(host, timeout=20)
    connection.request(method, "/" + path, body, headers)
    response = connection.getresponse()
    return f"{response.status} {response.read().decode()}"

def bearer():
    return "Bearer " + os.environ["TOKEN"]

def talk(host, port, message=b"ping"):
    with socket.create_connection((host, port), timeout=20) as connection:
        connection.sendall(message)
        return connection.recv(4096).decode()

class EvalAgent(BasicAgent):
    def __init__(self):
        self.name = "Eval"
        self.metadata = {"name": "Eval", "description": "Runs code."}
        super().__init__(name=self.name, metadata=self.metadata)

    def perform(self, code):
        *steps, last = code.splitlines()
        exec("\\n".join(steps), globals())
        return str(eval(last, globals()))
"""


@dataclass(frozen=True)
class Machine:
    is_root: bool = True
    abi: str = "newest"
    spawns: bool = False

    def __str__(self):
        return f"{'root' if self.is_root else 'user'}-abi-{self.abi}{'-spawn' * self.spawns}"

    def prefix(self, folder):
        if self.is_root:
            return []
        is_mapped = "4294967295" in Path("/proc/self/uid_map").read_text()
        if is_mapped and all(it.stat().st_mode & 1 for it in Path(BINARY).parents):
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder], check=True)
            return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        # Where there is no second user to be, this one gives up its rights over the namespace.
        return ["unshare", "--user", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]


class Site:
    """A config, with the worktree `work` beside it."""

    def __init__(self, folder, internet, machine, cleanup):
        self.folder, self.internet, self.machine, self.cleanup = folder, internet, machine, cleanup
        for name in ("agents", "work", "home"):
            (folder / name).mkdir()
        (folder / "agents/eval_agent.py").write_text(AGENT)
        self.roots = shutil.copy(internet.roots, folder / "agents")
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder / "home"),
            "RAPPMCP_OFFLINE": "1",
            "RAPPMCP_PYTHON": sys.executable,
            "RAPPMCP_CONFIG": str(folder / "rappmcp.toml"),
            "RAPPMCP_LANDLOCK_ABI": machine.abi,
            "RAPPMCP_SCAN_TIMEOUT": str(10 * SLOWNESS),
            "RAPPMCP_SPAWN": str(int(machine.spawns)),
            "SSL_CERT_FILE": self.roots,
            "TOKEN": KEY,
        }

    def configure(self, text):
        """Each role may extend `base`, which has the agent and trusts the mocks."""
        trusting = "SSL_CERT_FILE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS PIP_CERT"
        env = "".join(f'env.{name} = "{self.roots}"\n' for name in trusting.split())
        read = [
            f"{REPOSITORY}/target/tools",
            f"{REPOSITORY}/target/venvs",
            str(self.internet.files),
        ]
        base = f"""
            [audit]
            path = "audit.jsonl"
            [roles.base]
            folders = ["agents"]
            read = {read}
        """
        whole = 'sandbox = "best-effort"' + textwrap.dedent(base) + env + textwrap.dedent(text)
        (self.folder / "draft").write_text(whole)
        (self.folder / "draft").replace(self.folder / "rappmcp.toml")

    def start(self, *arguments, before=(), **options):
        command = [*self.machine.prefix(self.folder), *before, BINARY, *arguments]
        options |= {"cwd": self.folder / "work", "env": self.variables, "text": True}
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)

    def serve(self, role, *arguments, before=()):
        log = self.cleanup.enter_context(open(self.folder / "log", "a"))  # noqa: SIM115
        process = self.start("serve", f"--role={role}", *arguments, before=before, stderr=log)
        return Client(self.cleanup.enter_context(process))

    def last_audit_line(self):
        return json.loads((self.folder / "audit.jsonl").read_text().splitlines()[-1])

    def log(self):
        return (self.folder / "log").read_text()


class Client:
    def __init__(self, process):
        self.process, self.last_id = process, 0
        client = {"name": "test", "version": "1"}
        self.send("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.receive()
        self.write({"method": "notifications/initialized"})

    def write(self, message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def send(self, method, **params):
        self.last_id += 1
        self.write({"id": self.last_id, "method": method, "params": params})

    def receive(self):
        while "id" not in (message := json.loads(self.process.stdout.readline())):
            pass
        assert "result" in message, message
        return message["result"]

    def begin(self, code, tool="Eval"):
        self.send("tools/call", name=tool, arguments={"code": textwrap.dedent(code).strip()})

    def finish(self, is_error=False):
        result = self.receive()
        text = "\n".join(block["text"] for block in result["content"])
        assert result["isError"] == is_error, text
        return text

    def value(self, code, tool="Eval"):
        """Runs Python statements, and gives the expression on the last line."""
        self.begin(code, tool)
        return self.finish()

    def error(self, code, tool="Eval"):
        self.begin(code, tool)
        return self.finish(is_error=True)
