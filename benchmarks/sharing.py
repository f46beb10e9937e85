"""Daemons that share a PostgreSQL server."""

import signal
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from contenders import Contender, Perdure
from node_peers import Dbos
from postgres import Postgres
from processes import Processes
from stub import Stub, serving
from tables import Row
from workloads import in_new_folder, loaded, rates_of
from workspace import scratch_folder

ROUNDS = 3


@contextmanager
def new_server() -> Iterator[Postgres]:
    with scratch_folder() as folder:
        processes = Processes(folder)
        try:
            yield Postgres(processes)
        finally:
            processes.stop()


@contextmanager
def daemon_on(server: Postgres, stub: Stub, *flags: str) -> Iterator[Perdure]:
    with scratch_folder() as folder:
        engine = Perdure(folder, stub)
        engine.flags = ("--store", server.url, *flags)
        try:
            engine.start()
            yield engine
        finally:
            engine.stop()


@contextmanager
def dbos_on(server: Postgres, stub: Stub) -> Iterator[Contender]:
    with in_new_folder(Dbos, stub, 1) as engine:
        assert isinstance(engine, Dbos)
        engine.start_on(server)
        yield engine


def workload_a(engine: Contender, server: Postgres, scale: float) -> list[float]:
    with loaded(engine, 64) as load:
        load.run(8 * scale)
        cpu, steps = server.processes.cpu_seconds(), engine.stub.steps()
        rates = rates_of(engine, load, 10 * scale)
        server_cpu = 1000 * (server.processes.cpu_seconds() - cpu) / (engine.stub.steps() - steps)
    return [rates.steps_a_second, rates.cpu_ms_a_step, server_cpu]


def postgres(scale: float) -> Iterator[Row]:
    """Workload A on one PostgreSQL server, by turns."""
    rounds: list[list[float]] = []
    with serving() as stub, new_server() as server:
        for _ in range(ROUNDS if scale == 1 else 1):
            with daemon_on(server, stub) as engine:
                ours = workload_a(engine, server, scale)
            with dbos_on(server, stub) as peer:
                theirs = workload_a(peer, server, scale)
            rounds.append([ours[0], theirs[0], ours[0] / theirs[0], *ours[1:], *theirs[1:]])
    columns = ["Perdure, steps a second", "DBOS", "Ratio"]
    columns += ["Perdure's CPU ms a step", "The server's for it", "DBOS's", "The server's for DBOS"]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, figures in [*enumerate(rounds, 1), ("Median", medians)]:
        yield {"Round": str(name), **dict(zip(columns, figures, strict=True))}


def daemons(scale: float) -> Iterator[Row]:
    """Workload A's runs with a model that takes 0.2 s. 256 clients ask the first daemon, and each takes 64 runs."""
    capacity, alone = max(2, round(64 * scale)), 0.0
    for count in (1, 2, 3):
        with serving() as stub, new_server() as server, ExitStack() as stack:
            stub.control(model_seconds=0.2 * scale)
            flags = ("--capacity", str(capacity))
            engines = [stack.enter_context(daemon_on(server, stub, *flags)) for _ in range(count)]
            with loaded(engines[0], 4 * capacity) as load:
                load.run(5 * scale)
                answered, began = load.answered, time.perf_counter()
                rates = rates_of(engines[0], load, 30 * scale)
                runs = (load.answered - answered) / (time.perf_counter() - began)
            alone = alone or rates.steps_a_second
            yield {
                "Daemons": count,
                "Runs finished a second": runs,
                "Steps a second": rates.steps_a_second,
                "Most at the model at once": stub.control()["most_held"],
                "Steps, over one daemon's": rates.steps_a_second / alone,
            }


def seconds_to_take_over(server: Postgres, stub: Stub, stop: signal.Signals, flags: tuple[str, ...]) -> float:
    dag = stub.agent_dag()
    dag["tools"]["lookup"]["effect"] = "read"  # So that the run goes on wherever the signal strikes.
    with daemon_on(server, stub, *flags) as first, daemon_on(server, stub) as second:
        file = {"path": str(first.folder / "long.json"), "document": dag}
        run = first.space.api.post("/api/v1/runs", {"file": file, "params": {"turns": 10_000}})["run_id"]
        before = stub.steps()
        while stub.steps() < before + 10:
            time.sleep(0.001)
        began = time.perf_counter()
        first.daemon.process.send_signal(stop)
        first.daemon.process.wait()
        before = stub.steps()
        while stub.steps() == before:
            second.processes.check()
            time.sleep(0.001)
        seconds = time.perf_counter() - began
        second.space.api.post(f"/api/v1/runs/{run}/cancel", {})
        second.space.wait_until_idle()
    return seconds


def failover(scale: float) -> Iterator[Row]:
    """From a signal to a daemon to its run's next step after its exit, with default settings and a model of 50 ms."""
    flags = () if scale == 1 else ("--lease", "2s")
    with serving() as stub, new_server() as server:
        stub.control(model_seconds=0.05)
        for stop in (signal.SIGTERM, signal.SIGKILL):
            seconds = [
                seconds_to_take_over(server, stub, stop, flags) for _ in range(max(1, round(5 * scale)))
            ]
            yield {"Signal": stop.name, "Median seconds": statistics.median(seconds), "Longest": max(seconds)}
