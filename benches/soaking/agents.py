"""What the agents do. This text is the start of each agent file."""

import os
import subprocess
import sys

FLOOD_BYTES = 2 << 20
SLEEPER = ["/bin/sleep", "86400"]


def mark(text: str, owner: str, version: int) -> str:
    """Leaves proof that the call ran, and says in whose file, environment and folder it did."""
    data = os.environ["RAPPMCP_DATA_DIR"]
    marks = os.open(f"{data}/marks", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(marks, f"{text}\n".encode())
    os.close(marks)
    owners = owner, os.environ["RAPPMCP_TENANT"], os.environ["SECRET"], data.split("/")[-3]
    return f"{text} {' '.join(owners)} {version} {os.environ['EDITION']};"


def echo(answer: str) -> str:
    return answer


def fail(answer: str) -> str:
    raise ValueError(answer)


def hang(answer: str) -> str:
    subprocess.run(SLEEPER, start_new_session=True)
    # A sleeper that was killed first must not look like an answer.
    return hang(answer)


def crash(answer: str) -> str:
    os._exit(7)


def flood_stdout(answer: str) -> str:
    print("x" * FLOOD_BYTES)
    return answer


def flood_stderr(answer: str) -> str:
    print("x" * FLOOD_BYTES, file=sys.stderr)
    return answer


def flood_result(answer: str) -> str:
    return answer + "x" * FLOOD_BYTES


def fork(answer: str) -> str:
    subprocess.Popen(SLEEPER, start_new_session=True)
    if not (child := os.fork()):
        os.setsid()
        if not os.fork():
            os.execv(SLEEPER[0], SLEEPER)
        os._exit(0)
    os.waitpid(child, 0)
    return answer
