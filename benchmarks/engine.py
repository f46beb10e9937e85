"""What a step, a task and a recorded byte cost under `perdure run`."""

from collections.abc import Iterator

from harness import Json, Row, workspace
from stub import serving


def agent_dag(url: str, turns: int, *, result_bytes: int = 1024, agents: int = 1) -> Json:
    task = {"agent": "worker", "prompt": "Work.", "limits": {"turns": turns}}
    return {
        "models": {"main": {"api": "openai-chat", "name": "stub", "base_url": f"{url}/turns/{turns}"}},
        "tools": {"work": {"http": f"{url}/bytes/{result_bytes}", "effect": "once"}},
        "agents": {"worker": {"model": "main", "tools": ["work"]}},
        "tasks": {f"agent{i}": task for i in range(agents)},
    }


def chain_dag(tasks: int, work: Json) -> Json:
    return {"tasks": {f"t{i}": work | ({"depends_on": f"t{i - 1}"} if i else {}) for i in range(tasks)}}


def syncs(scale: float) -> Iterator[Row]:
    """Calls of fsync and fdatasync for one agent, beyond those of a run with a single step."""
    with serving() as url:

        def count(turns: int) -> int:
            with workspace() as space:
                trace = space.folder / "trace"
                strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=fsync,fdatasync", "-o", str(trace)]
                space.run("run", space.write("dag.json", agent_dag(url, turns)), under=strace)
                return trace.read_text().count("sync(")

        fixed = count(1)
        for turns in (round(100 * scale) + 1, round(200 * scale) + 1):
            steps = 2 * (turns - 1)
            added = count(turns) - fixed
            yield {"Further steps": steps, "Further syncs": added, "Syncs a step": added / steps}


def turns(scale: float) -> Iterator[Row]:
    """One agent whose every turn calls a `once` tool over HTTP. Each request carries the whole history."""
    with serving() as url:
        for count, size in ((100, 1024), (200, 1024), (400, 1024), (200, 5120), (200, 10240)):
            length = max(2, round(count * scale))
            with workspace() as space:
                cost = space.run("run", space.write("dag.json", agent_dag(url, length, result_bytes=size)))
                yield {
                    "Turns": length,
                    "Bytes a result": size,
                    "Seconds": cost.seconds,
                    "Stored KiB": space.stored_bytes() / 1024,
                    "Stored bytes a turn, less the result": space.stored_bytes() / length - size,
                }


def steps(scale: float) -> Iterator[Row]:
    """Agents of 10 turns, 64 at a time. The CPU is the whole process's, progress lines included."""
    with serving() as url, workspace() as space:
        agents = round(1000 * scale)
        cost = space.run("run", space.write("dag.json", agent_dag(url, 10, agents=agents)))
        yield {
            "Steps": agents * 19,
            "CPU ms a step": cost.cpu_seconds * 1000 / (agents * 19),
            "Peak MiB": cost.peak_mib,
        }


def tasks(scale: float) -> Iterator[Row]:
    """Chains of tasks, from reading the file to the last line of output."""
    kinds: list[tuple[str, Json, list[int]]] = [
        ("value", {"value": 1}, [1_000, 10_000, 100_000]),
        ("command", {"command": ["true"]}, [100, 1_000, 10_000]),
    ]
    for name, work, sizes in kinds:
        for size in (round(size * scale) for size in sizes):
            with workspace() as space:
                cost = space.run("run", space.write("dag.json", chain_dag(size, work)))
                yield {
                    "Kind": name,
                    "Tasks": size,
                    "Seconds": cost.seconds,
                    "ms a task": cost.seconds * 1000 / size,
                    "Stored bytes a task": space.stored_bytes() / size,
                }
