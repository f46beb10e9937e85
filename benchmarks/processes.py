"""Starts processes, measures them with all their descendants, and ends them."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
# Below the ports that the kernel hands out, one of which a connection could take before its server has started.
UNUSED_PORTS = iter(range(20_000, 32_768))


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def free_ports(count: int) -> list[int]:
    return list(itertools.islice(filter(is_free, UNUSED_PORTS), count))


def proc_text(pid: int, name: str) -> str:
    """Empty if the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def stat_of(pid: int) -> list[str]:
    """The fields after the command's name."""
    return proc_text(pid, "stat").rpartition(")")[2].split()


def family_of(pids: Sequence[int]) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        if stat := stat_of(pid):
            children.setdefault(int(stat[1]), []).append(pid)
    family = list(pids)
    for pid in family:
        family += children.get(pid, [])
    return family


def cpu_seconds(pids: Sequence[int]) -> float:
    """With that of children that have ended."""
    return sum(int(ticks) for pid in family_of(pids) for ticks in stat_of(pid)[11:15]) / TICKS_A_SECOND


def mib_in(text: str, field: str) -> float:
    return int(text.partition(f"\n{field}:")[2].split()[0]) / 1024 if f"\n{field}:" in text else 0


def machine_cpu_seconds() -> float:
    """All that was not idle, with what the hypervisor took."""
    ticks = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
    return (sum(ticks) - ticks[3] - ticks[4]) / TICKS_A_SECOND


class Processes:
    """Each gets a bare environment, and writes to NAME.log in the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.started: dict[str, subprocess.Popen[bytes]] = {}

    def start(
        self,
        name: str,
        command: Sequence[str | Path],
        environment: Mapping[str, str] | None = None,
        **how: Any,
    ) -> subprocess.Popen[bytes]:
        bare = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "DO_NOT_TRACK": "1"}
        with self.log_of(name).open("wb") as log:
            self.started[name] = subprocess.Popen(
                command,
                cwd=self.folder,
                env={**bare, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **how,
            )
        return self.started[name]

    def run(
        self,
        name: str,
        command: Sequence[str | Path],
        environment: Mapping[str, str] | None = None,
        **how: Any,
    ) -> str:
        """Returns what it printed."""
        if self.start(name, command, environment, **how).wait() != 0:
            self.check()
        del self.started[name]
        return self.log_of(name).read_text()

    def log_of(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def check(self) -> None:
        for name, process in self.started.items():
            if process.poll() is not None:
                raise SystemExit(
                    f"{name} exited with {process.returncode}:\n{self.log_of(name).read_text()[-2000:]}"
                )

    def until(self, attempt: Callable[[], T], every: float = 0.002) -> T:
        """Tries until there is no OSError, for as long as all the processes live, and five minutes at most."""
        deadline = time.monotonic() + 300
        while True:
            try:
                return attempt()
            except OSError:
                self.check()
                if time.monotonic() > deadline:
                    raise
                time.sleep(every)

    @property
    def pids(self) -> list[int]:
        return [process.pid for process in self.started.values()]

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pids)

    def pss_mib(self) -> float:
        """A page that several processes share counts once."""
        return sum(mib_in(proc_text(pid, "smaps_rollup"), "Pss") for pid in family_of(self.pids))

    def stop(self, patience: float = 2) -> None:
        """The newest first: asks it, and then kills what is left of its family."""
        while self.started:
            _, process = self.started.popitem()
            family = family_of([process.pid]) if process.poll() is None else []
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(patience)
            for pid in family:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.wait()
