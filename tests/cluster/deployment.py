"""Replicas, a Redis and an nginx, on loopback and in a scratch folder."""

import grp
import os
import pwd
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from servers import REPOSITORY, running
from wire import Endpoint, eventually

BINARY = REPOSITORY / "target/debug/rappmcp"
PASSWORD = "redis-password-7f3a"
ROLES = """
[roles.dev]
folders = ["agents"]
approve = ["deploy"]
delegates = ["dev"]
pass_env = ["REDIS_*"]

[roles.limited]
extends = "dev"
rate = "4/h"
concurrency = 1

[auth]
key_file = "key.pem"
"""


def documented(language: str) -> list[str]:
    page = (REPOSITORY / "docs/reference/deploy.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def replaced(text: str, changes: dict[str, str]) -> str:
    for old, new in changes.items():
        assert old in text, f"docs/reference/deploy.md no longer has `{old}`"
        text = text.replace(old, new)
    return text


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Service:
    """A server that keeps its port and its folder across restarts."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        folder.mkdir()
        self.folder = folder
        # Bound but never listening, it keeps the port from others while the server is down.
        reservation = cleanup.enter_context(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        self.port: int = reservation.getsockname()[1]
        self._running = cleanup.enter_context(ExitStack())

    def launch(self, command: Sequence[str | Path], env: dict[str, str] | None = None) -> None:
        server = self._running.enter_context(running(command, self.folder, env))
        self.process, self.log = server.process, server.log
        self._running.callback(self.end)
        eventually(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None, self.log.read_text()

    def end(self) -> None:
        self.process.kill()

    def kill(self) -> None:
        self._running.close()


class Redis(Service):
    def start(self) -> None:
        """Starts empty. Set REDIS_SERVER to try another program, such as valkey-server."""
        self.launch(
            [
                os.environ.get("REDIS_SERVER", "redis-server"),
                *("--bind", "127.0.0.1", "--port", str(self.port)),
                *("--save", "", "--requirepass", PASSWORD),
            ],
            self._env(),
        )

    def ask(self, *words: str) -> str:
        command = ["redis-cli", "-h", "127.0.0.1", "-p", str(self.port), *words]
        env = self._env() | {"REDISCLI_AUTH": PASSWORD}
        return subprocess.check_output(command, env=env, text=True, timeout=30).strip()

    def _env(self) -> dict[str, str]:
        return {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": os.environ["REDIS_LIBRARIES"]}


class Replica(Service):
    """Stands for a machine: it has a config and a data folder of its own."""

    def install(self, key: Path, redis: Redis) -> None:
        shutil.copy(key, self.folder)
        (self.folder / "agents").mkdir()
        shutil.copy(Path(__file__).with_name("cluster_tools.py"), self.folder / "agents")
        self.http = Endpoint(self.port)
        self.env = {
            "HOME": str(self.folder / "home"),
            "RAPPMCP_CONFIG": str(self.folder / "rappmcp.toml"),
            "RAPPMCP_DATA_DIR": str(self.folder / "data"),
            "RAPPMCP_OFFLINE": "1",
            "RAPPMCP_PYTHON": sys.executable,
            "REDIS_URL": f"redis://:{PASSWORD}@127.0.0.1:{redis.port}",
            "REDIS_NEIGHBOUR": "passed-on",
        }
        self.configure()

    def configure(self, changes: dict[str, str] | None = None) -> None:
        draft = self.folder / "draft"
        text = f"{ROLES}\n{documented('toml')[0]}drain = 0.5\n"
        draft.write_text(replaced(text, changes or {}))
        draft.replace(self.folder / "rappmcp.toml")

    def start(self) -> None:
        self.launch([BINARY, "serve", "--http", f"127.0.0.1:{self.port}"], self.env)

    def run(self, *words: str, stdin: str = "", **env: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [BINARY, *words],
            input=stdin,
            env=self.env | env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert PASSWORD not in done.stdout + done.stderr
        return done

    def issue(self, role: str = "dev", subject: str = "someone") -> str:
        issued = self.run("token", "issue", "--role", role, "--subject", subject)
        assert issued.returncode == 0, issued.stderr
        return issued.stdout.strip()

    def revoke(self, token: str) -> None:
        revoked = self.run("token", "revoke", stdin=token)
        assert revoked.returncode == 0, revoked.stderr

    def data(self, role: str) -> Path:
        return self.folder / "data/tenants/default" / role / "data"

    def runs(self, role: str = "dev") -> list[str]:
        runs = self.data(role) / "runs"
        return runs.read_text().split() if runs.exists() else []


class Nginx(Service):
    def start(self, replicas: Sequence[Replica], changes: dict[str, str]) -> Endpoint:
        subprocess.run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
            " -subj /CN=mcp.example -addext subjectAltName=IP:127.0.0.1"
            " -keyout key.pem -out fullchain.pem".split(),
            cwd=self.folder,
            check=True,
            capture_output=True,
        )
        places = {
            "127.0.0.1:8081 ": f"127.0.0.1:{replicas[0].port} ",
            "127.0.0.1:8082 ": f"127.0.0.1:{replicas[1].port} ",
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "/etc/ssl/mcp.example": str(self.folder),
        }
        site = replaced(documented("nginx")[0], places | changes)
        kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        user = f"{pwd.getpwuid(os.getuid()).pw_name} {grp.getgrgid(os.getgid()).gr_name}"
        (self.folder / "nginx.conf").write_text(
            f"daemon off; user {user}; worker_processes 2; pid nginx.pid; error_log stderr;\n"
            f"events {{}} http {{ access_log off; {scratch}\n{site} }}"
        )
        self.launch(["nginx", "-e", "stderr", "-p", self.folder, "-c", "nginx.conf"])
        return Endpoint(self.port, self.folder / "fullchain.pem")

    def end(self) -> None:
        # Its workers would outlive a master that was killed.
        self.process.terminate()


class Deployment:
    """Only `a` and `b` are behind nginx. Nothing runs until it is started."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        key = folder / "key.pem"
        subprocess.run([BINARY, "token", "keygen", "--out", key], check=True, capture_output=True)
        self.redis = Redis(folder / "redis", cleanup)
        self.nginx = Nginx(folder / "nginx", cleanup)
        self.a, self.b, self.c = (Replica(folder / name, cleanup) for name in "abc")
        for replica in (self.a, self.b, self.c):
            replica.install(key, self.redis)

    def start(self, nginx_changes: dict[str, str] | None = None) -> None:
        for service in (self.redis, self.a, self.b):
            service.start()
        self.front = self.nginx.start([self.a, self.b], nginx_changes or {})

    def runs(self, role: str = "dev") -> list[str]:
        return sorted(self.a.runs(role) + self.b.runs(role))
