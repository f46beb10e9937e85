"""What runs cost while they sleep or wait for a signal, and how soon a signal moves one."""

import time
from collections.abc import Iterator, Sequence

from client import Call, Json, Load
from contenders import Contender, Perdure
from node_peers import Dbos, Restate
from stub import Stub, serving
from tables import Row, percentile
from waiting import run_id
from workloads import in_new_folder
from workspace import Workspace, workspace

RUNS = "/api/v1/runs"
BATCH = 5_000  # Of runs that are started at once, which stays below `--queue-size`.
SIGNAL_PEERS: dict[str, type[Contender]] = {"restate": Restate, "dbos": Dbos}
WAITING_DAGS: dict[str, Json] = {
    "paid": {"tasks": {"wait": {"wait_for": {"signal": "payment", "key": "{{ run.id }}", "timeout": "30d"}}}},
    "asleep": {"tasks": {"wait": {"sleep": "30d"}}},
}


def check_counts(space: Workspace, expected: Json) -> None:
    if (counts := space.wait_until_idle()) != expected:
        raise SystemExit(f"the runs should be {expected}, and are {counts}")


def wake(space: Workspace, number: int) -> float:
    """Returns the milliseconds from a signal's request until its run has succeeded."""
    began = time.perf_counter()
    space.api.call(Call("/api/v1/signals", {"name": "payment", "key": run_id(number)}, b'"delivered"'))
    if (state := space.api.get(f"{RUNS}/{run_id(number)}?wait=1m")["state"]) != "success":
        raise SystemExit(f"a run that has had its signal is {state}")
    return 1000 * (time.perf_counter() - began)


def dormant(scale: float) -> Iterator[Row]:
    """Runs that one daemon started. Every second one waits for a signal with a timeout, and the rest sleep. A
    restart lasts until the daemon answers; its memory is read after a signal has ended a run, and 5 s more."""
    runs = max(200, round(1_000_000 * scale**2))
    with workspace() as space:
        for name, dag in WAITING_DAGS.items():
            space.write(f"dags/{name}.json", dag)
        daemon = space.serve()
        names, began = list(WAITING_DAGS), time.perf_counter()
        for first in range(0, runs, BATCH):
            numbers = range(first, min(first + BATCH, runs))
            Load(
                space.api,
                (Call(RUNS, {"dag": names[each % 2], "run_id": run_id(each)}) for each in numbers),
                32,
            ).finish()
            check_counts(space, {"waiting": numbers.stop})
        state, seconds = "Started them", time.perf_counter() - began
        for woken, stop in enumerate(("kill", "stop", None), 1):
            signal_ms = wake(space, 2 * woken)
            time.sleep(5 * scale)
            check_counts(space, {"waiting": runs - woken, "success": woken})
            yield {
                "The daemon has": state,
                "Runs": runs,
                "Seconds": seconds,
                "Resident MiB": daemon.mib("VmRSS"),
                "Peak MiB": daemon.mib("VmHWM"),
                "ms to end a run by a signal": signal_ms,
            }
            if stop == "kill":
                daemon.process.kill()
            if stop:
                space.stop()
                daemon = space.serve()
                state, seconds = f"Restarted after a {stop}", daemon.seconds_to_start


def signal_delays(engine: Contender, stub: Stub, runs: int, settling: float) -> list[float]:
    """In milliseconds. Both clocks are CLOCK_MONOTONIC."""
    before = stub.steps()
    keys = [engine.start_waiter() for _ in range(runs)]
    time.sleep(settling)
    if stub.steps() != before:
        raise SystemExit(f"a run of {engine.name} made its call before its signal")
    stub.control(keeps_arrivals=True)
    sent = []
    for key in keys:
        sent.append(time.perf_counter())
        engine.signal(key)
        engine.await_waiter(key)
    arrivals = stub.control(keeps_arrivals=False)["arrivals"]
    if len(arrivals) != runs:
        raise SystemExit(f"{engine.name} made {len(arrivals)} calls for {runs} signals")
    return [1000 * (arrived - asked) for asked, arrived in zip(sent, arrivals, strict=True)]


def signals(peers: Sequence[str], scale: float) -> Iterator[Row]:
    """From before a signal's request connects until the HTTP call that follows the wait reaches the stub. In each
    round 100 runs are started and given 2 s to reach their waits, and then signalled one at a time, each when the
    last has ended. The first two rounds of twelve warm up."""
    runs, warming, rounds = (100, 2, 10) if scale >= 1 else (5, 0, 1)
    kinds: list[type[Contender]] = [Perdure, *(SIGNAL_PEERS[name] for name in peers if name in SIGNAL_PEERS)]
    with serving() as stub:
        for kind in kinds:
            with in_new_folder(kind, stub, 1) as engine:
                engine.start()
                measured = [
                    signal_delays(engine, stub, runs, max(0.2, 2 * scale)) for _ in range(warming + rounds)
                ]
            delays = [delay for each in measured[warming:] for delay in each]
            yield {
                "Engine": kind.name,
                "Signals": len(delays),
                "p50 ms": percentile(delays, 50),
                "p99 ms": percentile(delays, 99),
            }
