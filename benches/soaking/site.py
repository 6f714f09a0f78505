"""The gateway's files: its config, and each tenant's agents, worktrees, secrets and tokens."""

import json
import secrets
import subprocess
import sys
from pathlib import Path

from harness.bench import REPOSITORY, environment
from harness.tools import AGENT, Tool

from . import agents
from .callers import (
    APART,
    CALLERS,
    GROUPS,
    ROLES,
    SHARED,
    TENANTS,
    WITH_SERVER,
    Caller,
    approver_of,
)
from .namespaces import SCRATCH, mount_disk

# Each tool's function in `agents`. Hang has a short deadline, and a Nap waits to be cancelled.
FRESH_TOOLS = {
    "Echo": "echo",
    "Edited": "echo",
    "Release": "echo",
    "Read": "read",
    "Fetch": "fetch",
    "Fail": "fail",
    "Hang": "hang",
    "Nap": "hang",
    "Crash": "crash",
    "Stdout": "flood_stdout",
    "Stderr": "flood_stderr",
    "Result": "large",
    "Fork": "fork",
}
# They are in one file, so one worker serves them all.
KEPT_TOOLS = {
    "Kept": "echo",
    "KeptRead": "read",
    "KeptFetch": "fetch",
    "KeptNap": "hang",
    "KeptResult": "large",
}
PRELUDE = Path(agents.__file__).read_text()
VISIBLE_FILE, HIDDEN_FILE = "visible.txt", "hidden.txt"
# Every real key and every hidden file starts with one of these, and nothing else has them.
KEY_START, HIDDEN_START = "real-key-of-", "hidden-text-of-"
STATE = SCRATCH / "data/tenants"
CERTIFICATE = SCRATCH / "certificate.pem"
# The log and the trail are freed as they are read, so neither depends on the number of calls.
SCRATCH_BYTES, AUDIT_BYTES = 1 << 30, 64 << 20
# For what agents note of their requests.
SCRATCH_BYTES_A_CALL = 20

CONFIG = """python = {python}
data_dir = "data"
sandbox = "required"
concurrency = 16
auth.key_file = "key.pem"
audit = {{ path = "audit/trail.jsonl", arguments = true }}

[servers.up]
command = [{python}, "-SBm", "soaking.server"]
env.PYTHONPATH = {benches}
prefix = "up_"
idle_timeout = 30

[roles.approver]
"""

ROLE = """
[roles.{role}]
folders = ["agents/{{tenant}}/{role}", {{ path = "kept/{{tenant}}/{role}", reuse = true }}]
workspace = ["read_file"]
read = [{prefix}, {benches}]
hide = ["{hidden}"]
pass_env = ["SECRET_{role}"]
secrets.TOKEN = {{ hosts = ["{key_host}"], from = "KEY_{role}" }}
approve = ["Release"]
timeout = 60
timeouts = {{ Hang = 0.3 }}
"""
# One role has the other's own tool in its folder, and is denied it. To the other it is absent.
ONLY_IN_ROLE = {
    SHARED: f'approvers = ["approver"]\ndeny = ["Own_*_{APART}"]\n',
    APART: "state_per_subject = true\n",
}

TENANT = """
[tenants.{name}]
roles = {roles}
worktrees = "worktrees/{name}"
env_file = "secrets/{name}.env"
"""
OVERRIDE = """\
override.{it.role} = {{ env.EDITION = "{edition}", network = ["{it.host}"], servers = {servers} }}
"""


class Site:
    def __init__(self, binary: Path, calls: int) -> None:
        mount_disk(SCRATCH, SCRATCH_BYTES + calls * SCRATCH_BYTES_A_CALL)
        self.trail = SCRATCH / "audit/trail.jsonl"
        self.filler = self.trail.with_name("filler")
        mount_disk(self.trail.parent, AUDIT_BYTES)
        self.binary = binary
        self.config = SCRATCH / "rappmcp.toml"
        self.environment = environment(SCRATCH) | {"RAPPMCP_CONFIG": str(self.config)}
        self.environment["SSL_CERT_FILE"] = str(CERTIFICATE)
        del self.environment["RAPPMCP_LOG"]
        self.versions = {it.group: 0 for it in GROUPS}
        self.editions = dict.fromkeys(TENANTS, 0)
        self.keys = {it.group: f"{KEY_START}{it.group}-{secrets.token_hex(8)}" for it in GROUPS}
        for tenant in TENANTS:
            self.write_secrets(tenant)
        for caller in GROUPS:
            self.write_agents(caller)
        for caller in CALLERS:
            save(worktree_of(caller) / VISIBLE_FILE, visible_text(caller))
            save(worktree_of(caller) / HIDDEN_FILE, f"{HIDDEN_START}{caller.owner}")
        self.write_config()
        self.run("token", "keygen", f"--out={SCRATCH / 'key.pem'}")

    def write_secrets(self, tenant: str) -> None:
        lines = (
            f"SECRET_{it.role}={it.group}\nKEY_{it.role}={self.keys[it.group]}\n"
            for it in GROUPS
            if it.tenant == tenant
        )
        save(SCRATCH / f"secrets/{tenant}.env", "".join(lines))

    def write_agents(self, caller: Caller) -> None:
        for name in FRESH_TOOLS:
            self.write_agent(caller, name)
        own = {it.own_tool: "echo" for it in (caller, Caller(caller.tenant, APART, caller.subject))}
        save(folder_of(caller, "agents") / "own_agent.py", agent_file(caller, own))
        save(folder_of(caller, "kept") / "kept_agent.py", agent_file(caller, KEPT_TOOLS))

    def write_agent(self, caller: Caller, name: str, version: int = 0, mistake: str = "") -> None:
        text = agent_file(caller, {name: FRESH_TOOLS[name]}, version)
        save(folder_of(caller, "agents") / f"{Tool(name).module}.py", text + mistake)

    def remove_kept_agents(self) -> None:
        for caller in GROUPS:
            (folder_of(caller, "kept") / "kept_agent.py").unlink()

    def write_config(self, mistake: str = "") -> None:
        python = Path(sys.executable).resolve()
        paths = {"python": python, "prefix": sys.base_prefix, "benches": REPOSITORY / "benches"}
        quoted = {key: json.dumps(str(path)) for key, path in paths.items()}
        text = CONFIG.format(**quoted)
        for role in ROLES:
            text += ROLE.format(role=role, hidden=HIDDEN_FILE, key_host=agents.KEY_HOST, **quoted)
            text += ONLY_IN_ROLE[role]
        for name, edition in self.editions.items():
            text += TENANT.format(name=name, roles=[*ROLES, "approver"])
            servers = ["up"] if name in WITH_SERVER else []
            for caller in (it for it in GROUPS if it.tenant == name):
                text += OVERRIDE.format(it=caller, edition=edition, servers=servers)
        save(self.config, text + mistake)

    def caller_token(self, caller: Caller) -> str:
        worktree = f"--worktree={caller.worktree}"
        return self.token(caller.tenant, caller.role, caller.subject, worktree)

    def approver_token(self, tenant: str) -> str:
        return self.token(tenant, "approver", approver_of(tenant))

    def token(self, tenant: str, role: str, subject: str, *flags: str) -> str:
        who = f"--tenant={tenant}", f"--role={role}", f"--subject={subject}"
        return self.run("token", "issue", "--ttl=720h", *who, *flags)

    def run(self, *arguments: str) -> str:
        command = [str(self.binary), *arguments]
        output = subprocess.check_output(command, env=self.environment, text=True, timeout=60)
        return output.strip()


def folder_of(caller: Caller, sort: str) -> Path:
    return SCRATCH / sort / caller.tenant / caller.role


def worktree_of(caller: Caller) -> Path:
    return SCRATCH / "worktrees" / caller.tenant / caller.worktree


def visible_text(caller: Caller) -> str:
    return f"the file of {caller.owner}"


def agent_file(caller: Caller, behaviours: dict[str, str], version: int = 0) -> str:
    job = f"Job(text).signed({caller.group!r}, {version})"
    tools = (Tool(name, f"{behaviour}({job})") for name, behaviour in behaviours.items())
    return "\n".join([PRELUDE, *(AGENT.format(tool=tool) for tool in tools)])


def save(path: Path, text: str) -> None:
    """By rename, so that the gateway never sees a version that the soak does not know of."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = SCRATCH / "draft"
    draft.write_text(text)
    draft.replace(path)
