"""Runs the binary in a scratch folder and measures it from outside."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Row = dict[str, str | float]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.environment = {"PATH": os.environ["PATH"], "PERDURE_DATA": str(self.data)}

    def write(self, name: str, dag: Json) -> str:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(dag))
        return str(path)

    def start(
        self, *words: str, under: Sequence[str] = (), output: str = "output"
    ) -> subprocess.Popen[bytes]:
        with (self.folder / output).open("wb") as file:
            command = [*under, os.environ["PERDURE_BIN"], *words]
            return subprocess.Popen(command, env=self.environment, stdout=file, stderr=file)

    def run(self, *words: str, code: int = 0, under: Sequence[str] = ()) -> Cost:
        """Runs one command to its end, which must be this exit code."""
        began = time.perf_counter()
        process = self.start(*words, under=under)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != code:
            raise SystemExit(f"perdure {words[0]} exited with {process.returncode}:\n{self.output()[-2000:]}")
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)

    def output(self) -> str:
        return (self.folder / "output").read_text()

    def stored_bytes(self) -> int:
        """The size of the write-ahead log and the tables, without RocksDB's own settings and notes."""
        return sum(file.stat().st_size for file in self.data.rglob("*") if file.suffix in {".log", ".sst"})


@contextmanager
def workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="perdure-bench-") as folder:
        yield Workspace(Path(folder))


def print_table(rows: list[Row]) -> None:
    def cell(value: str | float) -> str:
        if isinstance(value, str):
            return value
        return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.3g}"

    print("| " + " | ".join(rows[0]) + " |")
    print("|" + "---|" * len(rows[0]))
    for row in rows:
        print("| " + " | ".join(map(cell, row.values())) + " |", flush=True)
