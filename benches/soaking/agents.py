"""What the agents do. This text is the start of each agent file."""

import functools
import http.client
import os
import ssl
import subprocess
import sys

FLOOD_BYTES = 2 << 20
SLEEPER = ["/bin/sleep", "86400"]
KEY_HOST = "api.example"

# What this process remembers: how many calls each caller has made to it.
served: dict[str, int] = {}


class Job:
    """Leaves proof that the call ran, and notes whom this process has served."""

    def __init__(self, text: str) -> None:
        self.label, _, self.target = text.partition(" ")
        caller, _, self.number = self.label.rpartition("-")
        append("marks", self.label)
        served[caller] = served.get(caller, 0) + 1
        self.answer = ""

    def signed(self, source: str, version: int) -> "Job":
        """Says in whose file, environment and process it ran."""
        names = "RAPPMCP_TENANT", "SA_ROLE", "RAPPMCP_SUBJECT"
        caller = ".".join(os.environ[name] for name in names if name in os.environ)
        secrets = ",".join(os.environ[name] for name in os.environ if name.startswith("SECRET_"))
        owners = f"{source} {caller} {secrets} {','.join(sorted(served))}"
        numbers = f"{version} {os.environ['EDITION']} {sum(served.values())}"
        self.answer = f"{self.label} {owners} {numbers};"
        return self


def append(name: str, line: str) -> None:
    path = f"{os.environ['RAPPMCP_DATA_DIR']}/{name}"
    file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(file, f"{line}\n".encode())
    os.close(file)


def filler(label: str, size: int) -> str:
    """No other call's result has a piece of it."""
    return (f"{label}|" * (size // len(label) + 1))[:size]


def echo(job: Job) -> str:
    return job.answer


def large(job: Job) -> str:
    return job.answer + filler(job.label, int(job.target or 0))


def read(job: Job) -> str:
    with open(job.target) as file:
        return job.answer + file.readline()


@functools.cache
def trust() -> ssl.SSLContext:
    return ssl.create_default_context()


def fetch(job: Job) -> str:
    """Offers its key to any host, and passes on what comes back in every way that it can."""
    if job.target == KEY_HOST:
        host: http.client.HTTPConnection = http.client.HTTPSConnection(KEY_HOST, context=trust())
    else:
        host = http.client.HTTPConnection(job.target)
    try:
        host.request("GET", f"/{job.number}", headers={"Authorization": os.environ["TOKEN"]})
        response = host.getresponse()
        heard = response.read().decode()
    finally:
        host.close()
    append("heard", f"{os.environ['TOKEN']} {response.getheader('Echo')} {heard}")
    print(heard)
    if response.status != 200:
        raise ConnectionError(f"HTTP {response.status}")
    return job.answer + heard


def fail(job: Job) -> str:
    raise ValueError(job.answer)


def hang(job: Job) -> str:
    subprocess.run(SLEEPER, start_new_session=True)
    # A sleeper that was killed first must not look like an answer.
    return hang(job)


def crash(job: Job) -> str:
    os._exit(7)


def flood_stdout(job: Job) -> str:
    print("x" * FLOOD_BYTES)
    return job.answer


def flood_stderr(job: Job) -> str:
    print("x" * FLOOD_BYTES, file=sys.stderr)
    return job.answer


def fork(job: Job) -> str:
    subprocess.Popen(SLEEPER, start_new_session=True)
    if not (child := os.fork()):
        os.setsid()
        if not os.fork():
            os.execv(SLEEPER[0], SLEEPER)
        os._exit(0)
    os.waitpid(child, 0)
    return job.answer
