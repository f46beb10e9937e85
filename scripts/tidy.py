"""Runs clang-tidy on every unity batch of a build, but for those unchanged since they were found clean.

Usage, from the project's root: tidy.py CLANG_TIDY BUILD_FOLDER
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CONFIG = Path(".clang-tidy").resolve()


@dataclass(frozen=True)
class Batch:
    file: str
    directory: str
    command: tuple[str, ...]


def read_batches(build: Path) -> list[Batch]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return [Batch(e["file"], e["directory"], tuple(shlex.split(e["command"]))) for e in entries]


@functools.cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def fingerprint(batch: Batch, tool_version: bytes) -> str | None:
    """Covers all that a result depends on. None if the batch's includes cannot be found."""
    output = batch.command.index("-o")
    command = [*batch.command[:output], *batch.command[output + 2 :], "-M", "-w"]
    rule = subprocess.run(command, cwd=batch.directory, capture_output=True, text=True, check=False)
    if rule.returncode != 0:
        return None
    digest = hashlib.sha256(tool_version + digest_of(CONFIG) + repr(batch).encode())
    for name in re.findall(r"(?:\\ |[^\s\\])+", rule.stdout)[1:]:
        digest.update(digest_of(Path(batch.directory, name.replace("\\ ", " "))))
    return digest.hexdigest()


def check(batch: Batch, build: Path, tool: str, tool_version: bytes) -> bool:
    key = fingerprint(batch, tool_version)
    record = build / "clean" / hashlib.sha256(batch.file.encode()).hexdigest()
    if key and record.exists() and record.read_text() == key:
        return True
    command = [tool, "--quiet", f"--config-file={CONFIG}", "-p", str(build), batch.file]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    if key:
        record.parent.mkdir(exist_ok=True)
        record.write_text(key)
    return True


def main(tool: str, build: Path) -> int:
    batches = read_batches(build)
    tool_version = subprocess.check_output([tool, "--version"])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(lambda batch: check(batch, build, tool, tool_version), batches))
    print(f"clang-tidy: {clean} of {len(batches)} batches are clean")
    return 0 if batches and clean == len(batches) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
