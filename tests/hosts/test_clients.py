"""Unchanged programs reach a listed host, and those that send a key deliver the real one."""

import base64
import io
import json
import os
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from gateway import KEY

CONFIG = """
    [roles.dev]
    extends = "base"
    network = ["open.example"]
    secrets.TOKEN.hosts = ["api.example"]
"""
AIOHTTP = """
import aiohttp
async def main():
    connector = aiohttp.TCPConnector(resolver=aiohttp.ThreadedResolver())
    async with aiohttp.ClientSession(connector=connector, trust_env=True) as session:
        return await (await session.get(url, headers={"Authorization": bearer()})).text()
asyncio.run(main())
"""
FETCH = """
const headers = {Authorization: `Bearer ${process.env.TOKEN}`};
fetch(process.argv[1], {headers}).then(it => it.text()).then(it => process.stdout.write(it))
"""
JAVA = """
class Get {
    public static void main(String[] none) throws Exception {
        var connection = new java.net.URL("https://api.example/").openConnection();
        connection.setRequestProperty("Authorization", "Bearer " + System.getenv("TOKEN"));
        connection.getInputStream().transferTo(System.out);
    }
}
"""
GETTERS = {
    "urllib": "request = urllib.request.Request(url, headers={'Authorization': bearer()})\n"
    "urllib.request.urlopen(request).read().decode()",
    "requests": "import requests\nrequests.get(url, headers={'Authorization': bearer()}).text",
    "httpx": "import httpx\nhttpx.get(url, headers={'Authorization': bearer()}).text",
    "aiohttp": AIOHTTP,
    "aiodns": AIOHTTP.replace("ThreadedResolver", "AsyncResolver"),
    "curl": "run('curl', '-sS', '-H', 'Authorization: ' + bearer(), url)",
    "node": f"run('node', '-e', {FETCH!r}, url)",
    "go": "run(files + '/go-client', url)",
}
# Each prints "hello" from what it fetched.
INSTALLERS = {
    "git": "run('git', 'clone', '-q', f'https://me:{token}@{host}/git/demo', place)\n"
    "open(place + '/README').read()",
    "pip": "run(sys.executable, '-m', 'pip', 'install', '--no-cache-dir', '--target', place,"
    " 'demo', '--disable-pip-version-check', '-i', f'https://me:{token}@{host}/simple/')\n"
    "open(place + '/demo.py').read()",
    "uv": "run('uv', 'pip', 'install', '--no-cache', '--python', sys.executable, '--target', place,"
    " 'demo', '--index-url', f'https://me:{token}@{host}/simple/')\n"
    "open(place + '/demo.py').read()",
    "npm": "run('npm', 'install', '--prefix', place, '--cache', place + '-cache', '--no-audit',"
    " '--no-update-notifier', f'--registry=https://{host}/npm/{host}/',"
    " f'--//{host}/:_authToken={token}', 'demo')\n"
    "open(place + '/node_modules/demo/index.js').read()",
}
HOSTS = ["open.example", "api.example"]
ways = pytest.mark.parametrize("way", ["pass", "without_proxy()"], ids=["variables", "plain"])


@pytest.fixture(scope="session")
def files(internet):
    folder = internet.files
    build = ["go", "build", "-o", folder / "go-client", Path(__file__).with_name("client.go")]
    subprocess.run(build, check=True, env=os.environ | {"CGO_ENABLED": "0"})

    source = internet.folder / "demo"
    source.mkdir()
    (source / "README").write_text("hello")
    for words in ("init -q", "add .", "commit -qm First", f"clone -q --bare . {folder}/git/demo"):
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run([*git, *words.split()], cwd=source, check=True)
    subprocess.run(["git", "update-server-info"], cwd=folder / "git/demo", check=True)

    (folder / "simple/demo").mkdir(parents=True)
    name = "demo-1.0-py3-none-any.whl"
    (folder / "simple/demo/index.html").write_text(f'<a href="{name}">{name}</a>')
    with zipfile.ZipFile(folder / "simple/demo" / name, "w") as wheel:
        wheel.writestr("demo.py", "hello")
        about = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"
        wheel.writestr("demo-1.0.dist-info/METADATA", about)
        wheel.writestr("demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("demo-1.0.dist-info/RECORD", "")

    package = {"name": "demo", "version": "1.0.0"}
    for host in HOSTS:
        (folder / "npm" / host).mkdir(parents=True)
        with tarfile.open(folder / "npm" / host / "demo.tgz", "w:gz") as archive:
            for name, text in (("package.json", json.dumps(package)), ("index.js", "hello")):
                entry = tarfile.TarInfo(f"package/{name}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        version = package | {"dist": {"tarball": f"https://{host}/npm/{host}/demo.tgz"}}
        listing = {"name": "demo", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        (folder / "npm" / host / "demo").write_text(json.dumps(listing))
    return folder


@pytest.fixture(scope="module")
def client(everywhere, files):
    everywhere.configure(CONFIG)
    return everywhere.serve("dev")


def keys_sent(internet):
    keys = set()
    for request in internet.take("request"):
        scheme, _, key = (request.header("Authorization") or "").partition(" ")
        keys.add(base64.b64decode(key).decode().removeprefix("me:") if scheme == "Basic" else key)
    return keys - {""}


@ways
@pytest.mark.parametrize("name", GETTERS)
def test_a_client_reaches_listed_hosts_alone(client, internet, files, name, way):
    def code(url):
        return f"{way}\nurl, files = {url!r}, {str(files)!r}\n{GETTERS[name]}"

    assert client.value(code("https://api.example/")) == "hello"
    assert keys_sent(internet) == {KEY}
    for scheme in ("https", "http"):
        assert client.value(code(f"{scheme}://open.example/")) == "hello"
        [key] = keys_sent(internet)
        assert key.startswith("rappmcp_standin_")
    refusal = client.error(code("https://evil.example/"))
    assert 'network = ["open.example", "evil.example' in refusal
    assert internet.take() == []


@ways
@pytest.mark.parametrize("name", INSTALLERS)
def test_an_installer_uses_a_listed_index(client, internet, name, way):
    for host in HOSTS:
        code = f"""{way}
import tempfile
host, token, place = {host!r}, os.environ["TOKEN"], tempfile.mkdtemp() + "/demo"
{INSTALLERS[name]}"""
        assert client.value(code) == "hello"
        [key] = keys_sent(internet)
        assert (key == KEY) == (host == "api.example")


def test_wget_and_java_trust_the_gateway_for_a_secrets_host(site, internet):
    site.configure(CONFIG)
    (site.folder / "work/Get.java").write_text(JAVA)
    client = site.serve("dev")
    wget = "run('wget', '-qO-', '--header', 'Authorization: ' + bearer(), 'https://api.example/')"
    for code in (wget, "run('java', 'Get.java')"):
        assert client.value(code) == "hello"
        assert keys_sent(internet) == {KEY}
