"""The command line that the benchmarks share."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from .bench import Bench, build_release, install_fastmcp
from .messages import Failure
from .report import machine


def parser(description: str | None, cases: Collection[str]) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    flags.add_argument(
        "--binary", type=executable, metavar="PATH", help="measure this instead of building one"
    )
    flags.add_argument(
        "--only",
        nargs="+",
        choices=cases,
        default=list(cases),
        metavar="NAME",
        help=f"run only these cases: {', '.join(cases)}",
    )
    flags.add_argument("--quick", action="store_true", help="fewer samples and smaller sizes")
    return flags


def executable(text: str) -> Path:
    path = Path(text).resolve()
    if not path.is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file; leave the flag out to build one")
    return path


@contextmanager
def prepared(options: argparse.Namespace) -> Iterator[Bench]:
    """Builds, installs and describes the machine. A failure within exits with its message."""
    try:
        binary = options.binary or build_release()
        with tempfile.TemporaryDirectory(prefix="rappmcp-bench-") as scratch:
            bench = Bench(binary, install_fastmcp(), Path(scratch), options.quick)
            print(machine(bench))
            if bench.quick:
                print("A quick run: too few samples to publish.")
            yield bench
    except (Failure, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"error: {error}")
