"""The gateway's files: its config, and each tenant's agents, secret and token."""

import json
import subprocess
import sys
from pathlib import Path

from harness import upstream
from harness.bench import environment
from harness.tools import AGENT, Tool

from . import agents
from .namespaces import SCRATCH, mount_disk

TENANTS = [f"tenant{number:02}" for number in range(20)]
WITH_SERVER = TENANTS[:4]
SERVER_TOOL = "up_Echo"
# Each tool's function in `agents`. Hang has a short deadline, and Nap waits to be cancelled.
BEHAVIOURS = {
    "Echo": "echo",
    "Edited": "echo",
    "Fail": "fail",
    "Hang": "hang",
    "Nap": "hang",
    "Crash": "crash",
    "Stdout": "flood_stdout",
    "Stderr": "flood_stderr",
    "Result": "flood_result",
    "Fork": "fork",
}
PRELUDE = Path(agents.__file__).read_text()
AUDIT_BYTES_A_CALL = 2000
SPARE_BYTES = 64 << 20

CONFIG = """python = {python}
data_dir = "data"
sandbox = "required"
concurrency = 16
auth.key_file = "key.pem"
audit = {{ path = "audit/trail.jsonl", arguments = true }}

[servers.up]
command = [{python}, "-S", {server}]
prefix = "up_"
idle_timeout = 30

[roles.soak]
folders = ["agents/{{tenant}}"]
read = [{prefix}, {server}]
pass_env = ["SECRET"]
timeout = 60
timeouts = {{ Hang = 0.3 }}
"""

TENANT = """
[tenants.{name}]
roles = ["soak"]
env_file = "secrets/{name}.env"
override.soak = {{ env.EDITION = "{edition}", servers = {servers} }}
"""


class Site:
    def __init__(self, binary: Path, calls: int) -> None:
        audit_bytes = SPARE_BYTES + calls * AUDIT_BYTES_A_CALL
        mount_disk(SCRATCH, 2 * audit_bytes)
        self.trail = SCRATCH / "audit/trail.jsonl"
        mount_disk(self.trail.parent, audit_bytes)
        self.binary = binary
        self.config = SCRATCH / "rappmcp.toml"
        self.environment = environment(SCRATCH) | {"RAPPMCP_CONFIG": str(self.config)}
        del self.environment["RAPPMCP_LOG"]
        self.versions = dict.fromkeys(TENANTS, 0)
        self.editions = dict.fromkeys(TENANTS, 0)
        for tenant in TENANTS:
            save(SCRATCH / f"secrets/{tenant}.env", f"SECRET={tenant}\n")
            for name in BEHAVIOURS:
                self.write_agent(tenant, name)
        self.write_config()
        self.run("token", "keygen", f"--out={SCRATCH / 'key.pem'}")
        issue = ("token", "issue", "--role=soak", "--ttl=24h")
        self.tokens = {tenant: self.run(*issue, f"--tenant={tenant}") for tenant in TENANTS}

    def write_agent(self, tenant: str, name: str, version: int = 0, mistake: str = "") -> None:
        answer = f"{BEHAVIOURS[name]}(mark(text, {tenant!r}, {version}))"
        tool = Tool(name, answer, prelude=PRELUDE)
        save(SCRATCH / f"agents/{tenant}/{tool.module}.py", AGENT.format(tool=tool) + mistake)

    def write_config(self, mistake: str = "") -> None:
        python = Path(sys.executable).resolve()
        paths = {"python": python, "prefix": sys.base_prefix, "server": upstream.__file__}
        text = CONFIG.format(**{key: json.dumps(str(path)) for key, path in paths.items()})
        for name, edition in self.editions.items():
            servers = ["up"] if name in WITH_SERVER else []
            text += TENANT.format(name=name, edition=edition, servers=servers)
        save(self.config, text + mistake)

    def marks(self) -> list[tuple[str, str]]:
        """Each text that an agent ran with, and the tenant in whose folder it said so."""
        files = SCRATCH.glob("data/tenants/*/soak/data/marks")
        return [(text, path.parts[-4]) for path in files for text in path.read_text().split()]

    def run(self, *arguments: str) -> str:
        command = [str(self.binary), *arguments]
        output = subprocess.check_output(command, env=self.environment, text=True, timeout=60)
        return output.strip()


def save(path: Path, text: str) -> None:
    """By rename, so that the gateway never sees a version that the soak does not know of."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = SCRATCH / "draft"
    draft.write_text(text)
    draft.replace(path)
