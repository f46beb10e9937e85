"""Workloads A to E, the same for every engine. Steps are counted and timed where they arrive, at the stub."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from client import Load
from contenders import Contender
from processes import machine_cpu_seconds
from stub import Stub
from tables import percentile
from workspace import scratch_folder

TURNS = 9  # So a run has 10 model calls and 9 tool calls.
Figures = dict[str, float]


@dataclass(frozen=True)
class Rates:
    steps_a_second: float
    cpu_ms_a_step: float
    other_cores: float  # What neither the engine, the stub nor this process used.


def rates_of(engine: Contender, load: Load, seconds: float) -> Rates:
    def sample() -> list[float]:
        cpu = engine.processes.cpu_seconds()
        others = machine_cpu_seconds() - cpu - engine.stub.processes.cpu_seconds() - time.process_time()
        return [cpu, others, engine.stub.steps(), time.perf_counter()]

    before = sample()
    load.run(seconds)
    while engine.stub.steps() == before[2]:
        load.run(seconds)
    cpu, others, steps, elapsed = (now - then for now, then in zip(sample(), before, strict=True))
    return Rates(steps / elapsed, 1000 * cpu / steps, max(0, others / elapsed))


@contextmanager
def loaded(engine: Contender, agents: int) -> Iterator[Load]:
    """Keeps that many runs going. Afterwards the stub must have seen each of their steps exactly once."""
    before = engine.stub.steps()
    load = Load(engine.endpoint, engine.agents(TURNS), agents)
    yield load
    load.stop()
    if (steps := engine.stub.steps() - before) != load.answered * (2 * TURNS + 1):
        raise SystemExit(f"{engine.name} finished {load.answered} runs, and the stub saw {steps} steps")


def start_and_idle(engine: Contender, scale: float) -> Figures:
    began = time.perf_counter()
    engine.start()
    engine.run_chain(1)
    first_run = time.perf_counter() - began
    time.sleep(3 * scale)
    return {"first_run": first_run, "idle_memory": engine.processes.pss_mib()}


def many_agents(engine: Contender, scale: float) -> Figures:
    with loaded(engine, 64) as load:
        load.run(8 * scale)
        rates = rates_of(engine, load, 10 * scale)
        memory = engine.processes.pss_mib()
    return {
        "throughput": rates.steps_a_second,
        "cpu": rates.cpu_ms_a_step,
        "memory": memory,
        "other_cores": rates.other_cores,
    }


def one_agent(engine: Contender, scale: float) -> Figures:
    with loaded(engine, 1) as load:
        load.run(3 * scale)
    engine.stub.control(timing=True)
    with loaded(engine, 1) as load:
        load.run(4 * scale)
    gaps = [1000 * gap for gap in engine.stub.control(timing=False)["gaps"]]
    return {"step": percentile(gaps, 50), "step_p99": percentile(gaps, 99)}


def chains(engine: Contender, scale: float) -> Figures:
    """The first half warms up, unless one chain takes all the time."""
    end = time.perf_counter() + 3 * scale
    seconds = [engine.run_chain(engine.hops)]
    while time.perf_counter() < end:
        seconds.append(engine.run_chain(engine.hops))
    return {"hop": 1000 * statistics.median(seconds[len(seconds) // 2 :]) / engine.hops}


def long_runs(engine: Contender, scale: float) -> Figures:
    engine.endpoint.call(engine.agent(TURNS))
    sizes = [engine.stored_bytes()]
    for turns in (100, 200):
        engine.endpoint.call(engine.agent(round(turns * scale)))
        sizes.append(engine.stored_bytes())
    shorter, longer = sizes[1] - sizes[0], sizes[2] - sizes[1]
    return {"stored": longer / 1024, "growth": longer / max(1, shorter)}


@contextmanager
def in_new_folder(kind: type[Contender], stub: Stub, hops: int) -> Iterator[Contender]:
    with scratch_folder() as folder:
        engine = kind(folder, stub, hops)
        try:
            yield engine
        finally:
            engine.stop()


def all_workloads(kind: type[Contender], stub: Stub, scale: float) -> Figures:
    hops = max(2, round(100 * scale))
    with in_new_folder(kind, stub, hops) as engine:
        figures = start_and_idle(engine, scale) | chains(engine, scale)
        if not kind.runs_agents:
            return figures
        figures |= one_agent(engine, scale) | many_agents(engine, scale)
    # In a store of its own, where nothing else is being merged or dropped.
    with in_new_folder(kind, stub, hops) as engine:
        engine.start()
        return figures | long_runs(engine, scale)
