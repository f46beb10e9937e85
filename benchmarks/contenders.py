"""The engines that are compared. One HTTP request makes each of them run a workflow to its end."""

import itertools
import os
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from client import Call, Endpoint
from processes import Processes, free_ports
from stub import Stub
from workspace import Workspace, chain_dag


class Contender(ABC):
    name: str
    endpoint: Endpoint
    runs_agents = True

    def __init__(self, folder: Path, stub: Stub, hops: int) -> None:
        """`hops` is the length of the longer chain. Nothing is started yet."""
        self.folder, self.stub, self.hops = folder, stub, hops
        self.processes = Processes(folder)

    @abstractmethod
    def start(self) -> None:
        """Returns once it takes runs."""

    def agent(self, turns: int) -> Call:
        """A run that asks the model and calls the tool that many times, and asks the model once more."""
        return Call(f"/agent/{uuid.uuid4()}/run", turns, b'done after %d"' % turns)

    def agents(self, turns: int) -> Iterator[Call]:
        return map(self.agent, itertools.repeat(turns))

    def run_chain(self, hops: int) -> float:
        """Runs that many durable steps that do nothing, and returns the seconds."""
        return self.endpoint.call(Call(f"/chain/{uuid.uuid4()}/run", hops, b"%d hops" % hops))

    def start_waiter(self) -> str:
        """Starts a run that waits for a signal and then calls the tool, and returns its id."""
        key = str(uuid.uuid4())
        self.endpoint.fetch("POST", f"/waiter/{key}/run/send", 0)
        return key

    def signal(self, key: str) -> None:
        self.endpoint.fetch("POST", f"/waiter/{key}/signal", "paid")

    def await_waiter(self, key: str) -> None:
        """Returns once that run has ended."""
        if b"paid" not in (reply := self.endpoint.fetch("GET", f"/restate/workflow/waiter/{key}/attach")):
            raise SystemExit(f"a run of {self.name} should have ended with its signal's payload: {reply!r}")

    @abstractmethod
    def stored_bytes(self) -> int: ...

    def stop(self) -> None:
        self.processes.stop()


class Perdure(Contender):
    """The daemon as it is installed, reached over TCP with a token."""

    name = "Perdure"
    under: Sequence[str] = ()
    flags: Sequence[str] = ()

    def __init__(self, folder: Path, stub: Stub, hops: int = 1) -> None:
        super().__init__(folder, stub, hops)
        self.space = Workspace(folder)
        self.processes = self.space.processes
        self.token = ""
        self.space.write("dags/agent.json", stub.agent_dag())
        self.space.write("dags/waiter.json", stub.waiter_dag())
        for length in (1, hops):
            self.space.write(f"dags/chain{length}.json", chain_dag(length, {"command": ["true"]}))

    def start(self) -> None:
        [port] = free_ports(1)
        self.daemon = self.space.serve("--listen", f"127.0.0.1:{port}", *self.flags, under=self.under)
        if not self.token:
            self.token = self.space.api.post("/api/v1/tokens", {"name": self.folder.name, "role": "trigger"})[
                "token"
            ]
        self.endpoint = Endpoint(port, self.token)

    def agent(self, turns: int) -> Call:
        body = {"dag": "agent", "params": {"turns": turns}, "wait": "1h"}
        return Call("/api/v1/runs", body, b'"output":"done after %d"' % turns)

    def run_chain(self, hops: int) -> float:
        succeeded = b'"driver":"dag","state":"success"'
        return self.endpoint.call(Call("/api/v1/runs", {"dag": f"chain{hops}", "wait": "1h"}, succeeded))

    def start_waiter(self) -> str:
        return str(self.endpoint.post("/api/v1/runs", {"dag": "waiter"})["run_id"])

    def signal(self, key: str) -> None:
        self.endpoint.post("/api/v1/signals", {"name": "payment", "key": key, "payload": "paid"})

    def await_waiter(self, key: str) -> None:
        if (state := self.endpoint.get(f"/api/v1/runs/{key}?wait=1m")["state"]) != "success":
            raise SystemExit(f"a run that has had its signal is {state}")

    def stored_bytes(self) -> int:
        """A stop moves all that is in the write-ahead log to the tables."""
        self.stop()
        size = self.space.stored_bytes()
        self.start()
        return size

    def stop(self) -> None:
        self.space.stop()


def peers_folder() -> Path:
    if "PERDURE_PEERS" not in os.environ:
        raise SystemExit("PERDURE_PEERS is not set; ./dev bench installs the peers and sets it")
    return Path(os.environ["PERDURE_PEERS"])
