"""Abuses one HTTP gateway with calls from many tenants, roles and subjects, and checks what it
answered, recorded and left behind. Prints a Markdown table, and exits 1 if a check fails.
Linux only.

benches/soaking/README.md has the method.
"""

import argparse
import asyncio
import subprocess
import sys
from pathlib import Path

from harness.bench import build_release
from harness.cli import executable
from harness.messages import Failure
from soaking import figures, namespaces
from soaking.run import soak


def main() -> int:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--calls", type=int, default=100_000, help="at least so many (100,000)")
    flags.add_argument("--seed", type=int, default=1, help="picks calls and disturbances (1)")
    flags.add_argument(
        "--binary", type=executable, metavar="PATH", help="soak this instead of building one"
    )
    flags.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = flags.parse_args()
    if options.calls < 1:
        flags.error("--calls must be 1 or more")
    binary: Path = options.binary or build_release()
    if not options.inside:
        return namespaces.enter([*sys.argv, f"--binary={binary}", "--inside"])

    evidence = asyncio.run(soak(binary, options.calls, options.seed))
    figures.show(evidence)
    return int(bool(evidence.findings))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("error: interrupted")
