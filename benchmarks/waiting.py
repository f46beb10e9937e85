"""What runs cost while they wait for a person."""

import socket
import statistics
from collections.abc import Iterator

from client import Call, Json, Load
from tables import Row
from workspace import Workspace, workspace


def approval_dag() -> Json:
    call = {"tool": "refund", "arguments": {"order": "{{ run.id }}", "amount": 850}}
    return {
        "models": {"main": {"api": "scripted", "answers": [{"calls": [call]}, "Refunded."]}},
        "tools": {"refund": {"description": "Refund an order.", "command": ["true"], "approval": "always"}},
        "agents": {"support": {"model": "main", "instructions": "Settle the ticket.", "tools": ["refund"]}},
        "tasks": {"settle": {"agent": "support", "prompt": "Refund {{ run.id }}.", "on_interrupt": "wait"}},
    }


def run_id(number: int) -> str:
    """In no order, as when callers choose them, which is the worst case for the store."""
    return f"refunds-{number * 0x9E3779B97F4A7C15 % 2**64:020}"


def fill(space: Workspace, numbers: range, waiting: int) -> None:
    """Starts these runs, and returns once that many in all are waiting."""
    calls = (Call("/api/v1/runs", {"dag": "refunds", "run_id": run_id(number)}) for number in numbers)
    Load(space.api, calls, 32).finish()
    if (counts := space.wait_until_idle()).get("waiting") != waiting:
        raise SystemExit(f"{waiting} runs should be waiting, and the counts are {counts}")


def inbox_ms(space: Workspace, tries: int) -> float:
    seconds = [space.run("inbox", "--json") for _ in range(tries)]
    if (listed := space.output().count('"kind"')) != 100:
        raise SystemExit(f"perdure inbox listed {listed} questions, not 100")
    return 1000 * statistics.median(seconds)


def approve_ms(space: Workspace, numbers: range) -> float:
    return 1000 * statistics.median(space.run("approve", f"{run_id(each)}-i1") for each in numbers)


def costs_of(dag: Json, runs: int, tries: int) -> Row:
    with workspace() as space:
        space.write("dags/refunds.json", dag)
        spread = range(0, runs, runs // (2 * tries))[: 2 * tries]
        row: Row = {}
        daemon = space.serve()
        fill(space, range(runs), runs)
        row["inbox ms"] = inbox_ms(space, tries)
        row["approve ms"] = approve_ms(space, spread[::2])
        fill(space, range(runs, runs + tries), runs)
        row["Peak MiB"] = daemon.mib("VmHWM")
        daemon.process.kill()
        for stop in ("after a kill", "after a stop"):
            space.stop()
            daemon = space.serve()
            row[f"Restart s, {stop}"] = daemon.seconds_to_start
            row["MiB, after a stop"] = daemon.mib("VmRSS")
        space.stop()
        row["inbox ms, no daemon"] = inbox_ms(space, tries)
        row["approve ms, no daemon"] = approve_ms(space, spread[1::2])
        return row


def waiting(scale: float) -> Iterator[Row]:
    """Runs that one daemon started, each waiting for an approval. `loaded` ones also have an `interrupt_timeout`,
    and a notification whose receiver is down. Commands are timed from start to exit; the median of 21."""
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        loaded = approval_dag()
        loaded["tasks"]["settle"]["interrupt_timeout"] = "7d"
        loaded["notify"] = [{"on": "interrupt", "http": f"http://127.0.0.1:{refusing.getsockname()[1]}/hook"}]
        for kind, dag in (("plain", approval_dag()), ("loaded", loaded)):
            for runs in (100, max(200, round(100_000 * scale))):
                yield {"Kind": kind, "Runs": runs, **costs_of(dag, runs, max(3, round(21 * scale)))}
