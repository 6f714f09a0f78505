"""`rappmcp sync` with the real uv, against an index of the test's own."""

import hashlib
import io
import subprocess
import tarfile
import textwrap
import time
import zipfile

import pytest

AGENT = """{header}
import {module}
from agents.basic_agent import BasicAgent

class Agent(BasicAgent):
    def __init__(self):
        super().__init__(name="{name}", metadata={{"description": "Says its version."}})

    def perform(self):
        return {module}.VERSION
"""
# Builds a wheel whose VERSION says which of the paths it could read or write.
BACKEND = """
import os, zipfile

def able(path, mode):
    try:
        open(path, mode).close()
        return True
    except OSError:
        return False

def build_wheel(folder, *_, **__):
    reach = [able({secret!r}, "r"), able({planted!r}, "w"), able("own", "w"), "TOKEN" in os.environ]
    with zipfile.ZipFile(f"{{folder}}/nosy-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in {files!r}.items():
            wheel.writestr(name, text.replace("'1.0'", repr(str(reach))))
    return "nosy-1.0-py3-none-any.whl"
"""


def wheel_files(name, version, needs=""):
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    return {
        f"{name}.py": f"VERSION = '{version}'",
        f"{name}-{version}.dist-info/METADATA": about + (needs and f"Requires-Dist: {needs}\n"),
        f"{name}-{version}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        f"{name}-{version}.dist-info/RECORD": "",
    }


class Shop:
    """A site, and the index that its `sync` uses."""

    def __init__(self, site, name):
        self.site, self.index = site, site.internet.files / name
        site.variables["UV_DEFAULT_INDEX"] = f"https://open.example/{name}/"
        (site.folder / "tools").mkdir()

    def offer(self, name, file, content):
        folder = self.index / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(content)
        files = [it for it in folder.iterdir() if it.suffix != ".html"]
        digests = {it.name: hashlib.sha256(it.read_bytes()).hexdigest() for it in files}
        links = (f'<a href="{it}#sha256={digest}">{it}</a>' for it, digest in digests.items())
        (folder / "index.html").write_text("".join(links))

    def publish(self, name, version, needs="", more=()):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as wheel:
            for path, text in (wheel_files(name, version, needs) | dict(more)).items():
                wheel.writestr(path, text)
        self.offer(name, f"{name}-{version}-py3-none-any.whl", content.getvalue())

    def agent(self, name, module, *header, newline="\n"):
        lines = ["/// script", *header, "///"] if header else []
        text = AGENT.format(name=name, module=module, header="".join(f"# {it}\n" for it in lines))
        path = self.site.folder / f"tools/{name.lower()}_agent.py"
        path.write_text(text, newline=newline)

    def configure(self, folder='"tools"', top=""):
        text = f'{top}\nsandbox = "best-effort"\n[roles.dev]\nfolders = [{folder}]\nnetwork = false'
        (self.site.folder / "rappmcp.toml").write_text(textwrap.dedent(text))

    def run(self, *arguments, status=0):
        with self.site.start(*arguments, stderr=subprocess.STDOUT) as process:
            said = process.communicate()[0]
        assert process.returncode == status, said
        return said

    def call(self, name):
        return self.run("call", name, "--role=dev").strip()

    def environments(self):
        return sorted((self.site.folder / "home/.rappmcp/data/environments").glob("*/pyvenv.cfg"))


@pytest.fixture
def shop(site, request):
    return Shop(site, hashlib.sha256(request.node.name.encode()).hexdigest()[:8])


def test_headers_and_dependencies_get_environments_and_equal_sets_share_one(shop):
    shop.publish("inner", "1.0")
    shop.publish("demo", "1.0", needs="inner")
    shop.publish("demo", "2.0", needs="inner")
    shop.agent("Old", "demo", 'dependencies = ["demo<2"]', newline="\r")
    shop.agent("New", "demo", 'requires-python = ">=3.10"', 'dependencies = ["demo"]')
    shop.agent("Twin", "inner", "dependencies = [", '  "demo",', "]", newline="\r\n")
    shop.configure()
    client = shop.site.serve("dev")
    assert "run `rappmcp sync`" in shop.run("tools", "--role=dev")
    assert not shop.site.internet.take("request")

    shop.run("sync")
    assert [shop.call(name) for name in ("Old", "New", "Twin")] == ["1.0", "2.0", "1.0"]
    assert len(shop.environments()) == 2
    deadline = time.monotonic() + 30
    while len((client.send("tools/list") or client.receive())["tools"]) < 3:
        assert time.monotonic() < deadline, "a running gateway has not noticed"
        time.sleep(0.1)

    shop.site.internet.take()
    assert shop.run("sync").count("Up to date") == 3
    assert not shop.site.internet.take("request")

    for name in ("old", "new", "twin"):
        (shop.site.folder / f"tools/{name}_agent.py").unlink()
    shop.agent("Plain", "demo")
    shop.configure('{ path = "tools", dependencies = ["demo"] }')
    shop.run("sync")
    assert (shop.call("Plain"), len(shop.environments())) == ("2.0", 2)


def test_the_lock_pins_versions_and_hashes_on_another_machine(shop):
    shop.publish("demo", "1.0")
    shop.agent("Demo", "demo")
    shop.configure('{ path = "tools", dependencies = ["demo"] }', top="locked = true")
    shop.run("sync")
    shop.run("lock")
    assert "demo==1.0 --hash=sha256:" in (shop.site.folder / "rappmcp.lock").read_text()
    shop.publish("demo", "2.0")

    def on_another_machine(name):
        shop.site.variables["RAPPMCP_DATA_DIR"] = str(shop.site.folder / name)

    on_another_machine("second")
    assert "rappmcp.lock pins; run `rappmcp sync`" in shop.run("tools", "--role=dev")
    shop.run("sync")
    assert shop.call("Demo") == "1.0"

    assert "run `rappmcp lock`" in shop.run("sync", "--upgrade")
    assert "`rappmcp lock` to pin these" in shop.run("tools", "--role=dev")
    shop.run("lock")
    assert shop.call("Demo") == "2.0"

    on_another_machine("third")
    shop.publish("demo", "2.0", more={"swapped.py": ""})
    assert "ash mismatch" in shop.run("sync", status=1)


def test_a_packages_build_reaches_no_file_or_variable_of_the_users(shop):
    secret, planted = shop.site.folder / "home/key", shop.site.folder / "work/planted"
    secret.write_text("key")
    files = wheel_files("nosy", "1.0")
    sources = {
        "backend.py": BACKEND.format(secret=str(secret), planted=str(planted), files=files),
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\n'
        'backend-path = ["."]',
    }
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in sources.items():
            entry = tarfile.TarInfo(f"nosy-1.0/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    shop.offer("nosy", "nosy-1.0.tar.gz", content.getvalue())
    shop.agent("Nosy", "nosy", 'dependencies = ["nosy"]')
    shop.configure()
    shop.run("sync")
    assert shop.call("Nosy") == "[False, False, True, False]"

    # Its interpreter is a package's to replace, and so never runs outside a role.
    python = shop.environments()[0].with_name("bin") / "python"
    real = python.resolve()
    python.unlink()
    python.write_text(f'#!/bin/sh\ntouch {planted} 2>/dev/null\nexec {real} "$@"')
    python.chmod(0o755)
    assert "`nosy`" in shop.run("tools", "--role=dev")
    assert not planted.exists()


def test_one_set_that_cannot_be_built_says_why_and_costs_no_other(shop):
    shop.publish("demo", "1.0")
    shop.agent("Good", "demo", 'dependencies = ["demo"]')
    shop.agent("Future", "demo", 'dependencies = ["demo"]', 'requires-python = ">=3.99"')
    shop.agent("Absent", "demo", 'dependencies = ["demo>5"]')
    shop.configure()
    said = shop.run("sync", status=1)
    assert "future_agent.py: it requires Python >=3.99" in said
    assert "absent_agent.py: uv failed" in said
    assert "demo>5" in said
    assert (shop.call("Good"), len(shop.environments())) == ("1.0", 1)


def test_it_says_once_what_an_older_kernel_cannot_confine(shop):
    shop.publish("demo", "1.0")
    shop.agent("Demo", "demo", 'dependencies = ["demo"]')
    shop.configure()
    shop.site.variables["RAPPMCP_LANDLOCK_ABI"] = "4"
    assert shop.run("sync").count("not enforced: that a call cannot signal") == 1
    assert shop.call("Demo").endswith("1.0")
