"""Plays the kubelet: runs the image with runc, as the Deployment in the manifests says."""

import json
import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any

import yaml
from filters import like_dockers
from wire import PATIENCE_SECONDS, Endpoint, eventually, modern

MANIFESTS = Path(__file__).parents[2] / "config/kubernetes"


def output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@cache
def manifest(kind: str, name: str = "rappmcp") -> Any:
    objects = yaml.safe_load_all(output("kubectl", "kustomize", MANIFESTS))
    return next(it for it in objects if (it["kind"], it["metadata"]["name"]) == (kind, name))


@dataclass
class Image:
    root: Path
    config: dict[str, Any]


class Projection:
    """A ConfigMap or Secret on disk: each file is a link through `..data`, which is swapped."""

    def __init__(self, folder: Path, mode: int, group: int) -> None:
        self.folder, self.mode, self.group = folder, mode, group
        self.files: dict[str, str] = {}

    def update(self, changed: dict[str, str]) -> None:
        self.files |= changed
        data, staged = self.folder / "..data", self.folder / "..data_tmp"
        old = data.resolve() if data.exists() else None
        new = Path(mkdtemp(prefix="..", dir=self.folder))
        new.chmod(0o755)
        for name, text in self.files.items():
            (new / name).write_text(text)
            (new / name).chmod(self.mode)
            os.chown(new / name, 0, self.group)
        staged.symlink_to(new.name)
        staged.replace(data)
        for name in self.files:
            with suppress(FileExistsError):
                (self.folder / name).symlink_to(f"..data/{name}")
        if old:
            rmtree(old)


class Pod:
    # Set by the fixture `tooled`.
    tools: Projection

    def __init__(self, folder: Path, image: Image) -> None:
        self.folder, self.image, self.log = folder, image, folder / "log"
        self.spec = manifest("Deployment")["spec"]["template"]["spec"]
        (self.container,) = self.spec["containers"]
        self.user = self.spec["securityContext"]
        self.ports = {it["name"]: it["containerPort"] for it in self.container["ports"]}
        self.http = Endpoint(self.ports["http"])
        self.runc = ["runc", f"--root={folder / 'runc'}"]
        self.seccomp = like_dockers()
        self.variables = ["RAPPMCP_OFFLINE=1"]
        self.mounts: dict[str, tuple[Path, bool]] = {}
        self.process: subprocess.Popen[bytes] | None = None
        self.tokens: dict[str, str] = {}

        for mount in self.container["volumeMounts"]:
            assert "subPath" not in mount
            self.volume(mount["name"], mount["mountPath"], mount.get("readOnly", False))
        volumes = {it["name"]: it for it in self.spec["volumes"]}
        self.config = self.projection("config", volumes["config"]["configMap"])
        self.secrets = self.projection("secrets", volumes["secrets"]["secret"])
        self.config.update(manifest("ConfigMap")["data"])
        self.worktree = folder / "worktrees/app"

    def volume(self, name: str, path: str, read_only: bool) -> None:
        source = self.folder / name
        source.mkdir()
        os.chown(source, 0, self.user["fsGroup"])
        source.chmod(0o2775)
        self.mounts[path] = source, read_only

    def projection(self, name: str, source: dict[str, Any]) -> Projection:
        mode = source.get("defaultMode", 0o644)
        return Projection(self.folder / name, mode, self.user["fsGroup"])

    def configure(self, more: str) -> None:
        self.config.update({"rappmcp.toml": manifest("ConfigMap")["data"]["rappmcp.toml"] + more})

    def bundle(self, arguments: Iterable[str]) -> list[str]:
        """The command that starts a container whose first process has these arguments."""
        context, image = self.container["securityContext"], self.image.config
        assert context["capabilities"] == {"drop": ["ALL"]}
        assert self.user["seccompProfile"] == {"type": "RuntimeDefault"}
        system = [
            ("/proc", "proc", ["nosuid", "noexec", "nodev"]),
            ("/dev", "tmpfs", ["nosuid", "mode=755"]),
            ("/dev/pts", "devpts", ["newinstance", "ptmxmode=0666", "mode=0620"]),
            ("/dev/shm", "tmpfs", ["nosuid", "noexec", "mode=1777", "size=64m"]),
            ("/sys", "sysfs", ["ro"]),
        ]
        mounts = [
            {"destination": at, "type": kind, "source": kind, "options": options}
            for at, kind, options in system
        ] + [
            {"destination": at, "source": str(source), "options": ["bind", "ro" if fixed else "rw"]}
            for at, (source, fixed) in self.mounts.items()
        ]
        bundle = Path(mkdtemp(prefix="bundle", dir=self.folder))
        config = {
            "ociVersion": "1.0.2",
            "root": {"path": str(self.image.root), "readonly": context["readOnlyRootFilesystem"]},
            "mounts": mounts,
            "process": {
                "args": list(arguments),
                "cwd": image["WorkingDir"],
                "env": image["Env"] + self.variables,
                "user": {"uid": self.user["runAsUser"], "gid": self.user["runAsGroup"]},
                "capabilities": {"bounding": []},
                "noNewPrivileges": not context["allowPrivilegeEscalation"],
            },
            "linux": {
                # Relative, so it lies beneath the tests' own.
                "cgroupsPath": f"rappmcp-{bundle.name}",
                # The network is the tests' own, where the mock hosts are.
                "namespaces": [{"type": kind} for kind in ("pid", "mount", "ipc", "uts")],
                "maskedPaths": ["/proc/kcore", "/proc/keys", "/proc/timer_list", "/sys/firmware"],
                "readonlyPaths": ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys"],
                "seccomp": self.seccomp,
            },
        }
        (bundle / "config.json").write_text(json.dumps(config))
        return [*self.runc, "run", "--no-new-keyring", f"--bundle={bundle}"]

    def once(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs a command as the first process of a container of its own."""
        return self.finish([*self.bundle(arguments), "once"], stdin)

    def exec(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return self.finish([*self.runc, "exec", "gateway", *arguments], stdin)

    @staticmethod
    def finish(command: list[str], stdin: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )

    def new_key(self) -> str:
        made = self.once("sh", "-c", "rappmcp token keygen --out /dev/shm/k >&2 && cat /dev/shm/k")
        assert made.returncode == 0, made.stderr
        return made.stdout

    def start(self, arguments: list[str] | None = None) -> None:
        command = self.image.config["Entrypoint"] + (arguments or self.container["args"])
        with self.log.open("w") as log:
            self.process = process = subprocess.Popen(
                [*self.bundle(command), "gateway"], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

        def has_started() -> bool:
            assert process.poll() is None, self.log.read_text()
            return self.probe("startupProbe") == 200

        eventually(has_started)

    def probe(self, name: str) -> int | None:
        asked = self.container[name]["httpGet"]
        endpoint = Endpoint(self.ports[asked["port"]])
        # The kubelet names the pod by its address.
        endpoint.host = f"10.0.0.7:{endpoint.port}"
        with suppress(ConnectionError):
            return endpoint.get(asked["path"])[0]
        return None

    def issue(self, role: str = "reviewer") -> str:
        issued = self.exec("rappmcp", "token", "issue", "--role", role, "--worktree", "/srv/app")
        assert issued.returncode == 0, issued.stderr
        return issued.stdout.strip()

    def call(self, role: str, tool: str, **arguments: Any) -> str:
        if role not in self.tokens:
            self.tokens[role] = self.issue(role)
        request = modern(self.tokens[role], "tools/call", {"name": tool, "arguments": arguments})
        return self.http.send(*request).text

    def processes(self) -> list[str]:
        """The state and command line of each, as in `Z` or `S sleep 5`."""
        pid = json.loads(output(*self.runc, "state", "gateway"))["pid"]
        found = []
        for entry in Path(f"/proc/{pid}/root/proc").glob("[0-9]*"):
            with suppress(OSError):
                state = (entry / "stat").read_text().rpartition(") ")[2][0]
                words = (entry / "cmdline").read_text().replace("\0", " ")
                found.append(f"{state} {words}".strip())
        return found

    def terminate(self) -> None:
        output(*self.runc, "kill", "gateway", "TERM")

    def wait(self) -> int:
        assert self.process
        return self.process.wait(PATIENCE_SECONDS)

    def remove(self) -> None:
        for name in ("gateway", "once"):
            subprocess.run([*self.runc, "delete", "--force", name], capture_output=True)
        if self.process:
            self.wait()
