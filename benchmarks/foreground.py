"""What a step, a task and a recorded byte cost under `perdure run`."""

from collections.abc import Iterator

from client import Json
from stub import serving
from tables import Row
from workspace import chain_dag, workspace


def syncs(scale: float) -> Iterator[Row]:
    """Calls of fsync and fdatasync for one agent, beyond those of a run with a single step."""
    with serving() as stub:

        def count(calls: int) -> int:
            with workspace() as space:
                trace = space.folder / "trace"
                strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=fsync,fdatasync", "-o", str(trace)]
                dag = space.write("dag.json", stub.agent_dag())
                space.run("run", dag, "--param", f"turns={calls}", under=strace)
                return trace.read_text().count("sync(")

        fixed = count(0)
        for calls in (round(100 * scale), round(200 * scale)):
            added = count(calls) - fixed
            yield {"Further steps": 2 * calls, "Further syncs": added, "Syncs a step": added / (2 * calls)}


def turns(scale: float) -> Iterator[Row]:
    """One agent whose every turn calls a `once` tool over HTTP. Each request carries the whole history."""
    with serving() as stub:
        for count, size in ((400, 1024), (200, 5120), (200, 10240)):
            length = round(count * scale)
            with workspace() as space:
                dag = space.write("dag.json", stub.agent_dag(result_bytes=size))
                yield {
                    "Turns": length,
                    "Bytes a result": size,
                    "Seconds": space.run("run", dag, "--param", f"turns={length}"),
                    "Stored KiB": space.stored_bytes() / 1024,
                    "Stored bytes a turn, less the result": space.stored_bytes() / length - size,
                }


def tasks(scale: float) -> Iterator[Row]:
    """Chains of tasks, from reading the file to the last line of output."""
    kinds: list[tuple[str, Json, list[int]]] = [
        ("value", {"value": 1}, [1_000, 100_000]),
        ("command", {"command": ["true"]}, [1_000, 10_000]),
    ]
    for name, work, sizes in kinds:
        for size in (round(size * scale) for size in sizes):
            with workspace() as space:
                seconds = space.run("run", space.write("dag.json", chain_dag(size, work)))
                yield {
                    "Kind": name,
                    "Tasks": size,
                    "Seconds": seconds,
                    "ms a task": seconds * 1000 / size,
                    "Stored bytes a task": space.stored_bytes() / size,
                }
