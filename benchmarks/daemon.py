"""What a folder and a long list cost under `perdure serve`."""

import time
from collections.abc import Iterator

from client import Json
from stub import serving
from tables import Row
from workspace import workspace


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
            daemon = space.serve()
            if (loaded := space.api.fetch("GET", "/metrics")).find(b"\nperdure_dags %d\n" % files) < 0:
                raise SystemExit(f"the daemon did not load {files} DAGs:\n{loaded.decode()}")
            cpu = space.processes.cpu_seconds()
            time.sleep(10 * scale)
            yield {
                "Start": start,
                "DAG files": files,
                "Seconds to ready": daemon.seconds_to_start,
                "Idle CPU, % of a core": 100 * (space.processes.cpu_seconds() - cpu) / (10 * scale),
                "Resident MiB": daemon.mib("VmRSS"),
            }
            space.stop()


def for_each(scale: float) -> Iterator[Row]:
    """From the trigger to the run's end, in a new daemon each time."""
    with serving() as stub:
        request = {"url": f"{stub.url}/tool/16", "method": "POST", "body": {"item": "{{ item }}"}}
        kinds: dict[str, Json] = {"value": {"value": "{{ item }}"}, "http": {"http": request}}
        for kind, work in kinds.items():
            for items in (round(10_000 * scale), round(100_000 * scale)):
                tasks = {
                    "list": {"shell": f"echo [$(seq -s, {items})]", "output": "json"},
                    "work": work | {"depends_on": "list", "for_each": "{{ tasks.list.output }}"},
                }
                with workspace() as space:
                    space.write("dags/list.json", {"tasks": tasks})
                    daemon = space.serve()
                    began = time.perf_counter()
                    space.api.post("/api/v1/runs", {"dag": "list"})
                    if (counts := space.wait_until_idle()) != {"success": 1}:
                        raise SystemExit(f"the run did not succeed: {counts}")
                    seconds = time.perf_counter() - began
                    yield {
                        "Kind": kind,
                        "Items": items,
                        "Seconds": seconds,
                        "ms an item": seconds * 1000 / items,
                        "Peak MiB": daemon.mib("VmHWM"),
                    }
