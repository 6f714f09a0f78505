"""What every case is given: the binary, the interpreter and a scratch folder."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

REPOSITORY = Path(__file__).resolve().parents[2]
VENV = REPOSITORY / "target/venvs/fastmcp"
PINS = REPOSITORY / "benches/requirements.txt"

T = TypeVar("T")


@dataclass(frozen=True)
class Bench:
    binary: Path
    python: Path
    scratch: Path
    quick: bool

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))


def environment(folder: Path) -> dict[str, str]:
    """The same for every server, with none of the user's settings."""
    (folder / "home").mkdir(exist_ok=True)
    return {
        "PATH": os.defpath,
        "LANG": "C.UTF-8",
        "HOME": str(folder / "home"),
        "RAPPMCP_OFFLINE": "1",
        "RAPPMCP_LOG": "warn",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "FASTMCP_LOG_LEVEL": "WARNING",
    }


def build_release() -> Path:
    target = REPOSITORY / "target"
    build = ["cargo", "build", "--release", "--locked", f"--target-dir={target}"]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    return target / "release/rappmcp"


def install_fastmcp() -> Path:
    """Returns the interpreter that has it."""
    python = VENV / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    install = ["install", "--quiet", "--disable-pip-version-check", f"--requirement={PINS}"]
    subprocess.run([python, "-m", "pip", *install], stdout=sys.stderr, check=True)
    return python
