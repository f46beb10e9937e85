"""Drives the binary as a user does, in a folder of its own."""

import contextlib
import json
import os
import signal
from pathlib import Path
from typing import Any, Self

from daemon import Daemon
from processes import Process, Result
from waiting import eventually

Dag = dict[str, Any]

# Nothing else is passed on, so no test can find a proxy or a real API key.
PASSED_ON = ("ASAN_OPTIONS", "ASAN_SYMBOLIZER_PATH", "LSAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")


class Status(dict[str, Any]):
    """What `status --json` prints."""

    def task(self, name: str) -> dict[str, Any]:
        return next(task for task in self["tasks"] if task["id"] == name)

    def error(self, name: str) -> dict[str, Any]:
        assert self.task(name)["error"], self.task(name)
        return self.task(name)["error"]

    @property
    def states(self) -> dict[str, str]:
        return {task["id"]: task["state"] for task in self["tasks"]}

    @property
    def interrupt(self) -> dict[str, Any]:
        assert len(self["interrupts"]) == 1
        return self["interrupts"][0]


class Perdure:
    """Each method checks the exit code, 0 unless `code` says otherwise. The default run is `r1`."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self.folder = folder
        self.data = folder / ".perdure"
        self.env = {"PATH": f"{binary.parent}:/usr/bin:/bin", "HOME": str(folder), "TERM": "xterm"}
        self.env |= {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        self.launcher: list[str] = []  # A command, such as prlimit, that the binary is started through.
        self._started: list[Process] = []
        self._children: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._started:
            process.signal(signal.SIGKILL)
        for pid in self._children:
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/cwd").samefile(self.folder):  # Or else the pid is no longer ours.
                    os.kill(pid, signal.SIGKILL)
        for process in self._started:
            process.finish(None)

    def start(self, *args: str, env: dict[str, str] | None = None, terminal: bool = False) -> Process:
        process = Process(
            [*self.launcher, str(self.binary), *args], self.folder, self.env | (env or {}), terminal
        )
        self._started.append(process)
        return process

    def __call__(self, *args: str, code: int | None = 0, **how: Any) -> Result:
        return self.start(*args, **how).finish(code)

    def json(self, *args: str, **how: Any) -> Any:
        value = self(*args, "--json", **how).json
        return (
            Status(value) if isinstance(value, dict) and "interrupts" in value and "tasks" in value else value
        )

    def refusal(self, *args: str, code: int = 1, **how: Any) -> dict[str, str]:
        """The `error` of a command that must be refused."""
        value = self.json(*args, code=code, **how)
        assert set(value) == {"error"} and set(value["error"]) == {"type", "message"}
        return value["error"]

    def write(self, content: Dag | str | bytes, name: str = "dag.json") -> str:
        if isinstance(content, dict):
            content = json.dumps(content, indent=1)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def lines(self, name: str) -> list[str]:
        """The lines that tasks have written to a file."""
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def children(self, name: str, count: int) -> list[int]:
        """Waits for tasks to write that many pids to a file. Any that survive the test are killed."""
        eventually(lambda: len(self.lines(name)) >= count, f"{count} pids in {name}")
        pids = [int(line) for line in self.lines(name)]
        self._children += pids
        return pids

    def run(self, dag: Dag, *args: str, run: str = "r1", **how: Any) -> Status:
        return self.json("run", self.write(dag), "--run-id", run, *args, **how)

    def start_run(self, dag: Dag, *args: str, run: str = "r1", **how: Any) -> Process:
        return self.start("run", self.write(dag), "--run-id", run, "--json", *args, **how)

    def clear(self, dag: Dag, *args: str, run: str = "r1", **how: Any) -> Status:
        """Saves the edited DAG, then clears."""
        self.write(dag)
        return self.json("clear", run, *args, **how)

    def status(self, run: str = "r1") -> Status:
        return self.json("status", run)

    def serve(self, dags: dict[str, Dag], *flags: str, env: dict[str, str] | None = None) -> Daemon:
        """Adds the files dags/NAME.json, starts a daemon on that folder, and waits until it is ready."""
        (self.folder / "dags").mkdir(exist_ok=True)
        for name, dag in dags.items():
            self.write(dag, f"dags/{name}.json")
        daemon = Daemon(self.start("serve", "--dags", "dags", "--log-format", "json", *flags, env=env))
        daemon.wait_for("ready")
        return daemon

    def trigger(self, dag: str, *args: str, run: str = "r1", **how: Any) -> Status:
        return self.json("trigger", dag, "--run-id", run, *args, **how)

    def runs(self, *filters: str) -> dict[str, str]:
        """The state of each run, newest first."""
        return {run["run_id"]: run["state"] for run in self.json("runs", "--limit", "1000", *filters)}

    def ended(self, run: str = "r1") -> Status:
        """Waits for the run's end."""

        def look() -> Status | None:
            status = self.json("status", run, code=None)
            return status if status.get("ended_at") else None

        return eventually(look, f"run {run} to end")

    def wait_until(self, task: str, state: str, run: str = "r1") -> None:
        def reached() -> bool:
            status = self.json("status", run, code=None)
            return "tasks" in status and status.states.get(task) == state

        eventually(reached, f"task {task} to be {state}")

    def journal(self, task: str, run: str = "r1") -> dict[str, Any]:
        return self.json("journal", run, task)

    def steps(self, task: str, run: str = "r1") -> list[tuple[str, str]]:
        """Each step's name and status, in order."""
        return [(step["name"], step["status"]) for step in self.journal(task, run)["steps"]]
