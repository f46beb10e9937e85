"""What heavy work costs the requests and runs that have nothing to do with it."""

import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote, urlsplit

from client import Call, Endpoint, Json
from postgres import Postgres
from processes import free_ports
from sharing import new_server
from stub import serving
from tables import Row
from workspace import Workspace, chain_dag, workspace

BRIEF = "instances,outputs,interrupts"
LATENCY = 0.005
STREAMS = 100


def slowest_reply_during(api: Endpoint, work: Callable[[], object]) -> float:
    """Of /healthz and the status of the run `small`, asked for by turns until the work is done."""
    done = threading.Event()

    def probe() -> float:
        slowest = 0.0
        while not (slowest and done.wait(0.002)):
            for path in ("/healthz", "/api/v1/runs/small"):
                began = time.perf_counter()
                api.fetch("GET", path)
                slowest = max(slowest, time.perf_counter() - began)
        return slowest

    with ThreadPoolExecutor(1) as thread:
        probing = thread.submit(probe)
        try:
            work()
        finally:
            done.set()
        return probing.result()


def run_to_success(api: Endpoint, dag: str, run_id: str) -> float:
    body = {"dag": dag, "run_id": run_id, "wait": "10m", "omit": BRIEF}
    return api.call(Call("/api/v1/runs", body, b'"state":"success","active":false'))


def heavy_work(space: Workspace, scale: float) -> dict[str, Callable[[], object]]:
    """In order: the first makes the run that the next ones ask about."""
    api, items, printed = space.api, round(100_000 * scale), round((30 << 20) * scale)
    listed = {"shell": f"echo [$(seq -s, {items})]", "output": "json"}
    work = {"depends_on": "list", "for_each": "{{ tasks.list.output }}", "for_each_key": "{{ item }}"}
    space.write("dags/large.json", {"tasks": {"list": listed, "work": work | {"value": "x" * 200}}})
    space.write(
        "dags/loud.json", {"tasks": {"print": {"shell": f"yes | head -c {printed}", "output": "none"}}}
    )

    def read_logs() -> None:
        paths = [f"/api/v1/runs/large/tasks/{quote(f'work[{item}]')}/logs" for item in range(1, 6)]
        with ThreadPoolExecutor(len(paths)) as threads:
            list(threads.map(lambda path: api.fetch("GET", path), paths))

    def run_beside_unread_streams() -> None:
        with ExitStack() as streams:
            for _ in range(STREAMS):
                stream = streams.enter_context(api.connect())
                stream.sendall(b"GET /api/v1/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
                stream.recv(1)
            run_to_success(api, "large", "watched")

    return {
        f"A run of {items:,} items": lambda: run_to_success(api, "large", "large"),
        "Five of its instances' logs": read_logs,
        "Five logs again": read_logs,
        "Its whole status": lambda: api.fetch("GET", "/api/v1/runs/large"),
        "Its `clear --dry-run`": lambda: api.fetch("POST", "/api/v1/runs/large/clear", {"dry_run": True}),
        f"A command that prints {printed / (1 << 20):.3g} MiB": lambda: run_to_success(api, "loud", "loud"),
        f"Another such run, with {STREAMS} unread event streams": run_beside_unread_streams,
    }


def on_one_machine(scale: float) -> Iterator[Row]:
    with workspace() as space:
        space.write("dags/small.json", chain_dag(1, {"value": 1}))
        works = heavy_work(space, scale)
        space.serve()
        run_to_success(space.api, "small", "small")
        alone = slowest_reply_during(space.api, lambda: time.sleep(scale))
        for name, work in works.items():
            began = time.perf_counter()
            slowest = slowest_reply_during(space.api, work)
            yield {
                "Beside": name,
                "Its seconds": time.perf_counter() - began,
                "Neighbour": "slowest request",
                "ms alone": 1000 * alone,
                "ms beside it": 1000 * slowest,
            }


def url_with_latency(server: Postgres) -> str:
    [port], target = free_ports(1), urlsplit(server.url).port
    script = Path(__file__).with_name("slow_link.py")
    server.processes.start("link", [sys.executable, script, str(port), str(target), str(LATENCY)])
    server.processes.until(lambda: Endpoint(port).connect().close())
    return server.url.replace(f":{target}/", f":{port}/")


def keyed_dag(folder: Path) -> Json:
    """Its one call makes the file `begun`, and lasts until there is a file `end`."""
    script = f"cd '{folder}' && touch begun && until [ -e end ]; do sleep 0.05; done"
    answers = [{"calls": [{"tool": "pay", "arguments": {"order": 1}}]}, "Paid."]
    return {
        "models": {"main": {"api": "scripted", "answers": answers}},
        "tools": {
            "pay": {
                "description": "Pay.",
                "parameters": {"type": "object", "properties": {"order": {}}},
                "shell": script,
                "key": "{{ args.order }}",
                "timeout": "10m",
            }
        },
        "agents": {"clerk": {"model": "main", "tools": ["pay"]}},
        "tasks": {"pay": {"agent": "clerk", "prompt": "Pay."}},
    }


def beside_key_waiters(scale: float) -> Row:
    waiters, rounds = max(2, round(20 * scale)), max(1, round(9 * scale))
    with serving() as stub, new_server() as server, workspace() as first, workspace() as second:
        url = url_with_latency(server)
        for space in (first, second):
            space.write("dags/keyed.json", keyed_dag(first.folder))
            space.write(
                "dags/other.json", chain_dag(5, {"http": {"url": f"{stub.url}/tool/16", "method": "POST"}})
            )
            space.serve("--store", url)

        def time_other_run(name: str) -> float:
            return statistics.median(run_to_success(second.api, "other", f"{name}{i}") for i in range(rounds))

        alone = time_other_run("alone")
        began = time.perf_counter()
        try:
            first.api.post("/api/v1/runs", {"dag": "keyed"})
            first.processes.until((first.folder / "begun").stat)
            for number in range(waiters):
                second.api.post("/api/v1/runs", {"dag": "keyed", "run_id": f"waiter{number}"})
            while b"the same key" not in second.api.fetch("GET", f"/api/v1/runs/waiter{waiters - 1}"):
                if time.perf_counter() > began + 300:
                    raise SystemExit("the runs did not come to wait for their key")
                time.sleep(0.01)
            beside = time_other_run("beside")
        finally:
            (first.folder / "end").touch()
        if (counts := second.wait_until_idle()).keys() != {"success"}:
            raise SystemExit(f"not every run succeeded: {counts}")
        return {
            "Beside": f"{waiters} runs that wait for a key, on PostgreSQL",
            "Its seconds": time.perf_counter() - began,
            "Neighbour": "a run of five requests",
            "ms alone": 1000 * alone,
            "ms beside it": 1000 * beside,
        }


def neighbours(scale: float) -> Iterator[Row]:
    """How long unrelated work takes, alone and while the daemon does something heavy."""
    yield from on_one_machine(scale)
    yield beside_key_waiters(scale)
