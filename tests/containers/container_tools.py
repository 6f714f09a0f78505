"""The tools that the pod serves. Each says what happened, so that a refusal is an answer."""

import errno
import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path


def attempt(action):
    try:
        return str(action() or "done")
    except OSError as error:
        cause = getattr(error, "reason", error)
        return errno.errorcode.get(getattr(cause, "errno", None), repr(error))


def read(path: str):
    return attempt(Path(path).read_text)


def write(path: str):
    return attempt(Path(path).touch)


def chmod(path: str):
    return attempt(lambda: os.chmod(path, 0o700))


def connect(host: str, port: int):
    return attempt(lambda: socket.create_connection((host, port), timeout=10).close())


def fetch(url: str):
    key = {"Authorization": os.environ.get("API_KEY", "none")}
    request = urllib.request.Request(url, headers=key)
    return attempt(lambda: urllib.request.urlopen(request, timeout=10).read().decode())


def python(code: str):
    done = subprocess.run(["python3", "-c", code], capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()


def linger(seconds: float):
    """Leaves an orphan in a session of its own, and waits."""
    subprocess.run("setsid sleep 987 >/dev/null 2>&1 &", shell=True, check=True)
    time.sleep(seconds)
    return "finished"


TOOLS = {tool.__name__: tool for tool in (read, write, chmod, connect, fetch, python, linger)}
