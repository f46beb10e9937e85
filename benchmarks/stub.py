"""The stub of stub_server.py, as a benchmark sees it."""

import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from client import Endpoint, Json
from processes import Processes, free_ports
from workspace import scratch_folder


@dataclass
class Stub:
    port: int
    processes: Processes

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def control(self, **settings: float) -> Json:
        return Endpoint(self.port).post("/control", settings)

    def steps(self) -> int:
        """The model requests and tool calls that have reached it."""
        return int(self.control()["steps"])

    def agent_dag(self, *, result_bytes: int = 1024, agents: int = 1) -> Json:
        """Its param `turns` is the number of tool calls, each after an answer. One more answer ends it."""
        model = {"api": "openai-chat", "name": "stub-{{ params.turns }}", "base_url": f"{self.url}/v1"}
        tool = {
            "description": "Look something up.",
            "parameters": {"type": "object", "properties": {"turn": {"type": "integer"}}},
            "http": f"{self.url}/tool/{result_bytes}",
            "effect": "once",
        }
        task = {"agent": "worker", "prompt": "Look things up, then answer.", "limits": {"turns": 100_000}}
        return {
            "params": {"turns": None},
            "models": {"main": model},
            "tools": {"lookup": tool},
            "agents": {"worker": {"model": "main", "tools": ["lookup"]}},
            "tasks": {f"agent{i}": task for i in range(agents)},
        }

    def waiter_dag(self) -> Json:
        request = {"url": f"{self.url}/tool", "body": {"payload": "{{ tasks.paid.output }}"}}
        return {
            "tasks": {
                "paid": {"wait_for": {"signal": "payment", "key": "{{ run.id }}"}},
                "ship": {"depends_on": "paid", "http": request, "effect": "once"},
            }
        }


@contextmanager
def serving() -> Iterator[Stub]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    with scratch_folder() as folder:
        stub = Stub(free_ports(1)[0], Processes(folder))
        try:
            script = Path(__file__).with_name("stub_server.py")
            stub.processes.start("stub", [sys.executable, script, str(stub.port)])
            stub.processes.until(stub.control)
            yield stub
        finally:
            stub.processes.stop()
