"""What a folder, a hop between tasks and a long list cost under `perdure serve`."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from harness import Json, Row, Workspace, workspace
from stub import serving

from engine import chain_dag


@dataclass
class Daemon:
    log: Path
    process: subprocess.Popen[bytes]

    def wait_for(self, **fields: str) -> Json:
        """The first line of the log that has these fields."""
        with self.log.open() as log:
            line = ""
            while self.process.poll() is None:
                line += log.readline()
                if not line.endswith("\n"):
                    time.sleep(0.002)
                    continue
                event: Json = json.loads(line)
                if event["level"] == "error":
                    break
                if fields.items() <= event.items():
                    return event
                line = ""
        raise SystemExit(f"perdure serve did not log {fields}:\n{self.log.read_text()[-2000:]}")

    def cpu_seconds(self) -> float:
        """Of all its threads, without its children."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def mib(self, measure: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{measure}:")[2].split()[0]) / 1024


@contextmanager
def daemon_in(space: Workspace) -> Iterator[Daemon]:
    """Yields it once it is ready."""
    words = ["serve", "--dags", str(space.folder / "dags"), "--log-format", "json"]
    with space.start(*words, output="log") as process:
        try:
            daemon = Daemon(space.folder / "log", process)
            daemon.wait_for(event="ready")
            yield daemon
        finally:
            process.terminate()


def seconds_to_run(space: Workspace, daemon: Daemon, dag: str) -> float:
    began = time.perf_counter()
    space.run("trigger", dag)
    daemon.wait_for(event="run", dag=dag, state="success")
    return time.perf_counter() - began


def nightly_dag(number: int) -> Json:
    """Its tick is about half a day away, so none falls into the measurement."""
    return {
        "schedule": f"{number % 60} {(time.gmtime().tm_hour + 12) % 24} * * *",
        "params": {"queue": f"queue{number}"},
        "models": {"main": {"api": "openai-chat", "name": "stub", "base_url": "http://127.0.0.1:9/v1"}},
        "tools": {"refund": {"description": "Refund an order.", "command": ["./refund.sh"]}},
        "agents": {"support": {"model": "main", "instructions": "Settle the ticket.", "tools": ["refund"]}},
        "tasks": {
            "tickets": {"command": ["./tickets.sh", "{{ params.queue }}"], "output": "json"},
            "settle": {
                "depends_on": "tickets",
                "for_each": "{{ tasks.tickets.output }}",
                "agent": "support",
                "prompt": "{{ item.text }}",
            },
            "report": {"depends_on": "settle", "shell": "cat", "stdin": "{{ tasks.settle.instances }}"},
        },
    }


def folder(scale: float) -> Iterator[Row]:
    """Scheduled DAGs of three tasks and an agent, in the page cache. Idle is the 10 s that follow `ready`."""
    files = round(5000 * scale)
    with workspace() as space:
        for number in range(files):
            space.write(f"dags/dag{number}.json", nightly_dag(number))
        for start in ("first", "restart"):
            began = time.perf_counter()
            with daemon_in(space) as daemon:
                ready, cpu = time.perf_counter(), daemon.cpu_seconds()
                if (loaded := daemon.wait_for(event="ready")["dags"]) != files:
                    raise SystemExit(f"the daemon loaded {loaded} of {files} DAGs")
                time.sleep(10 * scale)
                yield {
                    "Start": start,
                    "DAG files": files,
                    "Seconds to ready": ready - began,
                    "Idle CPU, % of a core": 100
                    * (daemon.cpu_seconds() - cpu)
                    / (time.perf_counter() - ready),
                    "Resident MiB": daemon.mib("VmRSS"),
                }


def hop(scale: float) -> Iterator[Row]:
    """From one `date` reading its clock to the next in a chain: its exit, the sync, and the next one's start.
    The second row is the same chain run by a shell, which is what the processes alone cost."""
    hops = round(2000 * scale)
    with workspace() as space:
        space.write("dags/chain.json", chain_dag(hops + 1, {"command": ["date", "+%s%N"]}))
        with daemon_in(space) as daemon:
            seconds_to_run(space, daemon, "chain")
            space.run("status", daemon.wait_for(event="run")["run_id"], "--json")
            clocks = [task["output"] for task in json.loads(space.output())["tasks"]]
    shell = subprocess.check_output(
        ["sh", "-c", f"for _ in $(seq {hops + 1}); do date +%s%N; done"], text=True
    )
    for runner, readings in (("perdure serve", clocks), ("sh", shell.split())):
        gaps = [(later - earlier) / 1e6 for earlier, later in pairwise(sorted(map(int, readings)))]
        percentiles = statistics.quantiles(gaps, n=100, method="inclusive")
        yield {"Run by": runner, "Hops": len(gaps), "p50 ms": percentiles[49], "p99 ms": percentiles[98]}


def for_each(scale: float) -> Iterator[Row]:
    """From `trigger` to the run's end, in a new daemon each time. The HTTP stub shares the machine."""
    with serving() as url:
        kinds: dict[str, Json] = {
            "value": {"value": "{{ item }}"},
            "http": {"http": {"url": f"{url}/bytes/16", "method": "POST", "body": {"item": "{{ item }}"}}},
        }
        for kind, work in kinds.items():
            costs: list[float] = []
            for items in (round(10_000 * scale), round(100_000 * scale)):
                tasks = {
                    "list": {"shell": f"echo [$(seq -s, {items})]", "output": "json"},
                    "work": work | {"depends_on": "list", "for_each": "{{ tasks.list.output }}"},
                }
                with workspace() as space:
                    space.write("dags/list.json", {"tasks": tasks})
                    with daemon_in(space) as daemon:
                        seconds = seconds_to_run(space, daemon, "list")
                        costs.append(seconds * 1000 / items)
                        yield {
                            "Kind": kind,
                            "Items": items,
                            "Seconds": seconds,
                            "ms an item": costs[-1],
                            "Ratio to the shorter list": costs[-1] / costs[0],
                            "Daemon CPU ms an item": daemon.cpu_seconds() * 1000 / items,
                            "Peak MiB": daemon.mib("VmHWM"),
                        }
