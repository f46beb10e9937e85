"""Perdure alone, with many agents, a long history, a long load, long journals and a slow disk."""

import os
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from client import Call, Load
from contenders import Perdure
from stub import serving
from tables import Row, percentile
from waiting import run_id
from workloads import TURNS, loaded, rates_of
from workspace import scratch_folder

RUNS = "/api/v1/runs"


@contextmanager
def started(under: Sequence[str] = ()) -> Iterator[Perdure]:
    with serving() as stub, scratch_folder() as folder:
        engine = Perdure(folder, stub)
        engine.under = under
        try:
            engine.start()
            yield engine
        finally:
            engine.stop()


def trigger(engine: Perdure, numbers: range, turns: int, **more: str) -> None:
    bodies = ({"dag": "agent", "run_id": run_id(each), "params": {"turns": turns}} for each in numbers)
    Load(engine.space.api, (Call(RUNS, body | more) for body in bodies), 128).finish()


def check_all_succeeded(engine: Perdure, runs: int) -> None:
    if (counts := engine.space.wait_until_idle()) != {"success": runs}:
        raise SystemExit(f"{runs} runs should have succeeded, and the counts are {counts}")


def crowd_of(agents: int, turns: int, scale: float) -> Row:
    with started() as engine:
        api = engine.space.api
        engine.stub.control(model_seconds=max(scale, 0.05))
        began = time.perf_counter()
        trigger(engine, range(agents), turns)
        by_api, by_command = [], []
        while api.get(f"{RUNS}?limit=1")["counts"] == {"running": agents}:
            for _ in range(4):
                asked = time.perf_counter()
                api.get(f"{RUNS}/{run_id(random.randrange(agents))}")
                by_api.append(1000 * (time.perf_counter() - asked))
                time.sleep(0.01 * scale)
            by_command.append(1000 * engine.space.run("status", run_id(random.randrange(agents))))
        check_all_succeeded(engine, agents)
        seconds, counters = time.perf_counter() - began, engine.stub.control()
        if counters["steps"] != agents * (2 * turns + 1):
            raise SystemExit(f"the stub saw {counters['steps']} steps of {agents} agents")
        return {
            "Agents": agents,
            "Turns": turns,
            "Most at the model at once": counters["most_held"],
            "Steps a second": counters["steps"] / seconds,
            "Peak MiB": engine.daemon.mib("VmHWM"),
            "API samples": len(by_api),
            "API p50 ms": percentile(by_api, 50),
            "API p99 ms": percentile(by_api, 99),
            "Command p50 ms": percentile(by_command, 50),
            "Command p99 ms": percentile(by_command, 99),
        }


def crowd(scale: float) -> Iterator[Row]:
    """The agents of workload A, and then longer ones, against a model that takes 1 s. For as long as all are
    running, the status of one after another is asked for: four times through the API, once by the command."""
    for turns in (TURNS, 20):
        yield crowd_of(round(10_000 * scale), turns, scale)


def costs_with_history(runs: int, scale: float) -> dict[str, float]:
    tries = max(3, round(21 * scale))
    with started() as engine:
        trigger(engine, range(runs), 0, wait="1h")
        check_all_succeeded(engine, runs)
        starts = []
        for _ in range(tries):
            engine.stop()
            engine.start()
            starts.append(engine.daemon.seconds_to_start)
        run, picked = engine.space.run, random.choices(range(runs), k=tries)
        costs = {
            "Start-up ms": 1000 * statistics.median(starts),
            "`runs` ms": 1000 * statistics.median(run("runs") for _ in range(tries)),
            "`status` ms": 1000 * statistics.median(run("status", run_id(each)) for each in picked),
        }
        with loaded(engine, 64) as load:
            load.run(5 * scale)
            costs["ms for 1,000 steps of A"] = 1e6 / rates_of(engine, load, 20 * scale).steps_a_second
        return costs


def history(scale: float) -> Iterator[Row]:
    """A store of finished runs of one model call each, with ids in no order, beside one with just enough to list.
    Start-up and commands are medians of 21; commands are timed from start to exit."""
    few, many = 100, max(200, round(1_000_000 * scale**2))
    bare, full = costs_with_history(few, scale), costs_with_history(many, scale)
    for name in bare:
        yield {
            "Measure": name,
            f"{few:,} runs": bare[name],
            f"{many:,} runs": full[name],
            "Ratio": full[name] / bare[name],
        }


def endurance(scale: float) -> Iterator[Row]:
    """Workload A for ten minutes. Memory is sampled every second."""
    with started() as engine, loaded(engine, 64) as load:
        for minute in range(1, 11):
            rates, memory = [], []
            for _ in range(max(1, round(60 * scale))):
                rates.append(rates_of(engine, load, scale).steps_a_second)
                memory.append(engine.processes.pss_mib())
            yield {
                "Minute": minute,
                "Steps a second": statistics.mean(rates),
                "Slowest second": min(rates),
                "Median MiB": statistics.median(memory),
                "Most MiB": max(memory),
                "Stored MiB": engine.space.stored_bytes() / 2**20,
            }


def replay(scale: float) -> Iterator[Row]:
    """An agent whose last request was refused is retried in a restarted daemon: from the retry to the run's end,
    with reading the journal, replaying it, and sending that one request again. The median of five."""
    with started() as engine:
        api = engine.space.api
        for steps in (round(1_000 * scale), round(10_000 * scale)):
            name, seconds = f"long{steps}", []
            body = {"dag": "agent", "run_id": name, "params": {"turns": steps // 2}, "wait": "1h"}
            engine.stub.control(refuses_last=True)
            api.call(Call(RUNS, body, b'"state":"failed"'))
            for is_last in (False, False, False, False, True):
                engine.stop()
                engine.start()
                before = engine.stub.control(refuses_last=not is_last)["steps"]
                began = time.perf_counter()
                api.post(f"{RUNS}/{name}/retry", {})
                state = api.get(f"{RUNS}/{name}?wait=1h")["state"]
                seconds.append(time.perf_counter() - began)
                if (state, engine.stub.steps() - before) != ("success" if is_last else "failed", 1):
                    raise SystemExit(f"the retry should have sent one request, and ended as {state}")
            median = 1000 * statistics.median(seconds)
            yield {"Steps replayed": steps, "ms": median, "ms for 1,000 steps": 1000 * median / steps}


def slow_disk(scale: float) -> Iterator[Row]:
    """Workload A with 512 agents, first as it is and then with a preloaded library holding up every sync."""
    first = 0.0
    library = Path(os.environ["PERDURE_BIN"]).with_name("libslow_syncs.so")
    for added_ms in (0, 5):
        with started(["env", f"LD_PRELOAD={library}", f"PERDURE_BENCH_SYNC_MS={added_ms}"]) as engine:
            alone = engine.endpoint.call(engine.agent(50)) * 1000 / 101
            if alone < added_ms:
                raise SystemExit(f"a step took {alone:.2f} ms, so {library} is not slowing the syncs")
            with loaded(engine, 512) as load:
                load.run(5 * scale)
                rate = rates_of(engine, load, 15 * scale).steps_a_second
            first = first or rate
            yield {
                "ms added to a sync": added_ms,
                "ms a step, one agent": alone,
                "Steps a second, 512 agents": rate,
                "Ratio": rate / first,
            }
