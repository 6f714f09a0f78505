#!/usr/bin/env python3
"""Cargo in the stand-in for the Rust image. It compiles nothing, but wants what a build reads."""

import re
import shutil
import sys
from pathlib import Path

if sys.argv[1:] != ["build", "--release", "--locked"]:
    sys.exit(f"the stand-in for cargo does not know {sys.argv[1:]}")

needed = [Path("Cargo.toml"), Path("Cargo.lock"), Path("src/main.rs")]
for source in Path("src").rglob("*.rs"):
    embedded = re.findall(r'include_(?:str|bytes)!\(\s*"([^"]+)"', source.read_text())
    needed += [source.parent / name for name in embedded]
if missing := [str(path) for path in needed if not path.is_file()]:
    sys.exit(f"the build needs {missing}; let them through in .dockerignore")
if unwanted := [name for name in (".git", "target", "tests") if Path(name).exists()]:
    sys.exit(f"the build was sent {unwanted}; leave them out in .dockerignore")

Path("target/release").mkdir(parents=True)
shutil.copy("/prebuilt/rappmcp", "target/release/rappmcp")
