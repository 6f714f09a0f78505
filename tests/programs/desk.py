"""A developer's home, with toolchains where their installers put them, and a project in it."""

import os
import shutil
import subprocess
import textwrap
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
TOOLS = REPOSITORY / "target/tools"
BINARY = os.environ.get("RAPPMCP_TEST_BINARY", str(REPOSITORY / "target/debug/rappmcp"))
NOBODY = 65534


def prefix_of(program):
    return Path(shutil.which(program)).parents[1]


def recipe(title, page="reference/run.md"):
    section = (REPOSITORY / "docs" / page).read_text().split(f"## {title}\n")[1]
    return section.split("```toml\n")[1].split("```")[0]


class Desk:
    def __init__(self, home, cleanup, is_root, abi):
        self.home, self.cleanup, self.is_root = home, cleanup, is_root
        self.project, self.config = home / "app", self.folder(".config/rappmcp") / "rappmcp.toml"
        self.project.mkdir()
        shutil.copy(BINARY, self.folder(".local/bin"))
        self.variables = {
            "HOME": str(home),
            "PATH": f"{home}/.local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "RAPPMCP_OFFLINE": "1",
            "RAPPMCP_LANDLOCK_ABI": abi,
        }

    def folder(self, name):
        (self.home / name).mkdir(parents=True, exist_ok=True)
        return self.home / name

    def install(self, source, name, on_path=False):
        """Shows the folder `source` at `name` in the home, unchangeably."""
        subprocess.run(["mount", "--bind", "-o", "ro", source, self.folder(name)], check=True)
        self.cleanup.callback(subprocess.run, ["umount", "--lazy", self.home / name], check=True)
        if on_path:
            self.add_to_path(f"{name}/bin")

    def install_node(self):
        # This build knows where it was installed.
        (self.folder(".nvm/versions/node") / "v22").symlink_to(prefix_of("node"))
        self.add_to_path(".nvm/versions/node/v22/bin")

    def add_to_path(self, name):
        self.variables["PATH"] = f"{self.home}/{name}:{self.variables['PATH']}"

    def write(self, name, text):
        (self.project / name).parent.mkdir(parents=True, exist_ok=True)
        (self.project / name).write_text(textwrap.dedent(text).lstrip())

    def configure(self, text):
        self.config.write_text(text.replace("/home/you", str(self.home)))

    def start(self, *words, **options):
        """As the machine's user, and unconfined."""
        switch = []
        if not self.is_root and "4294967295" in Path("/proc/self/uid_map").read_text():
            # What is installed cannot be changed, and need not be.
            subprocess.run(["chown", "-fhR", f"{NOBODY}:{NOBODY}", self.home], check=False)
            switch = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        elif not self.is_root:
            switch = ["unshare", "--user", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        return subprocess.Popen(
            [*switch, *words], cwd=self.project, env=self.variables, text=True, **options
        )

    def attempt(self, *words):
        """The exit status, and all that was printed."""
        with self.start(*words, stderr=subprocess.STDOUT) as process:
            try:
                printed, _ = process.communicate(timeout=180)
            finally:
                process.kill()
        print(f"$ {words}\n{printed}")
        return process.returncode, printed

    def do(self, *words):
        status, printed = self.attempt(*words)
        assert status == 0
        return printed

    def run(self, role, *words):
        return self.do("rappmcp", "run", "--role", role, "--", *words)

    def follow_advice(self, *words, start="", attempt=None):
        """Takes the lines of `--explain` until the command works. Gives them and its output."""
        lines = {}
        for _ in range(3):
            grants = "".join(f"{key} = {value}\n" for key, value in lines.items())
            closed = "" if "network" in lines else "network = false\n"
            self.configure(f"{start}\n[roles.new]\n{closed}{grants}")
            explain = ["rappmcp", "run", "--role=new", "--explain", *words]
            status, printed = (attempt or self.attempt)(*explain)
            if status == 0:
                return lines, printed
            advice = printed.partition("[roles.new]:\n")[2]
            lines |= dict(line.split(" = ", 1) for line in advice.splitlines())
        raise AssertionError("two rounds of advice were not enough")
