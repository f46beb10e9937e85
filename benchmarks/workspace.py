"""A scratch folder in which the binary is run, as a command or as the daemon, and measured from outside."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from client import Endpoint, Json
from processes import Processes, mib_in, proc_text


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="perdure-bench-") as folder:
        yield Path(folder)


def chain_dag(tasks: int, work: Json) -> Json:
    return {"tasks": {f"t{i}": work | ({"depends_on": f"t{i - 1}"} if i else {}) for i in range(tasks)}}


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.api = Endpoint(self.data / "api.sock")
        self.processes = Processes(folder)

    def write(self, name: str, dag: Json) -> str:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(dag))
        return str(path)

    def command(self, *words: str) -> list[str]:
        return [os.environ["PERDURE_BIN"], "--data", str(self.data), *words]

    def run(self, *words: str, under: Sequence[str] = ()) -> float:
        """Runs one command, which must succeed. Returns the seconds from its start to its exit."""
        began = time.perf_counter()
        self.processes.run("command", [*under, *self.command(*words)])
        return time.perf_counter() - began

    def output(self) -> str:
        return self.processes.log_of("command").read_text()

    def serve(self, *flags: str, under: Sequence[str] = ()) -> "Daemon":
        """Returns once it answers."""
        began = time.perf_counter()
        process = self.processes.start("daemon", [*under, *self.command("serve", "--dags", "dags", *flags)])
        self.processes.until(lambda: self.api.get("/healthz"))
        return Daemon(process, time.perf_counter() - began)

    def stop(self) -> None:
        self.processes.stop(patience=60)

    def wait_until_idle(self) -> Json:
        """Returns how many runs are in each state, once none is queued or running."""
        while (counts := self.api.get("/api/v1/runs?limit=1")["counts"]).keys() & {"queued", "running"}:
            time.sleep(0.01)
        return dict(counts)

    def stored_bytes(self) -> int:
        """The size of the write-ahead log and the tables, without RocksDB's own settings."""
        return sum(file.stat().st_size for file in self.data.rglob("*") if file.suffix in {".log", ".sst"})


@dataclass
class Daemon:
    process: subprocess.Popen[bytes]
    seconds_to_start: float

    def mib(self, measure: str) -> float:
        return mib_in(proc_text(self.process.pid, "status"), measure)


@contextmanager
def workspace() -> Iterator[Workspace]:
    with scratch_folder() as folder:
        space = Workspace(folder)
        try:
            yield space
        finally:
            space.stop()
