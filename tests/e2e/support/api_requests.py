"""For every operation, a request that succeeds."""

import itertools
from dataclasses import dataclass, field
from typing import Any

from api import QUICK, Api, Client
from api_spec import OPERATIONS
from driver import Perdure
from loopback import Server
from replies import HANG_UP


@dataclass
class Call:
    name: str
    ids: tuple[str, ...] = ()
    inputs: dict[str, Any] = field(default_factory=dict)

    def succeeds(self, client: Client) -> None:
        if self.name == "streamEvents":
            with client.listen():
                pass
        elif self.name in ("getMetrics", "exportRun", "getFile"):
            assert client.request(self.name, *self.ids).status == 200
        else:
            client(self.name, *self.ids, **self.inputs)

    def is_refused(self, status: int, client: Client, **changed: Any) -> dict[str, str]:
        return client.refusal(status, self.name, *self.ids, **(self.inputs | changed))


class Stage(Api):
    """A daemon on which nothing happens unless it is asked for."""

    def __init__(self, perdure: Perdure, server: Server) -> None:
        server.tool("pay").always(HANG_UP)
        dags = {
            "quick": QUICK,
            "failing": {"tasks": {"greet": {"shell": "echo no >&2; exit 1"}}},
            "held": {"tasks": {"greet": {"shell": "true", "pool": "closed"}}},
            "lost": {
                "tasks": {"pay": {"http": {"url": server.tool("pay").url, "body": {}}, "effect": "once"}}
            },
            "gated": {
                "models": {
                    "m": {
                        "api": "scripted",
                        "answers": [{"calls": [{"tool": "t", "arguments": {}}]}, "Done."],
                    }
                },
                "tools": {"t": {"command": ["true"], "approval": "always"}},
                "agents": {"a": {"model": "m", "tools": ["t"]}},
                "tasks": {"ask": {"agent": "a", "prompt": "Go.", "on_interrupt": "wait"}},
            },
            "talking": {
                "models": {"m": {"api": "scripted", "answers": ["Hello."]}},
                "agents": {"a": {"model": "m"}},
                "tasks": {
                    "make": {"shell": "printf %%PDF-", "output": "file"},
                    "chat": {"agent": "a", "prompt": "Hi.", "session": "ada"},
                },
            },
            "asking": {"tasks": {"ask": {"ask": {"question": "Anything?", "schema": {}}}}},
            "leap": QUICK | {"schedule": "0 0 29 2 *", "end_date": "2021-01-01"},
        }
        super().__init__(perdure, dags)
        self._numbers = itertools.count()
        self._folder = perdure.folder
        self.local("sizePool", "closed", size=0)
        self.local.finish("quick", "done")

    def prepare(self, name: str) -> Call:
        """Makes what the operation needs. A call that changes something is good for one success."""
        new = f"n{next(self._numbers)}"
        match name:
            case "startRun":
                return Call(name, (), {"dag": "held", "run_id": new})
            case "getRun":
                return Call(name, ("done",))
            case "exportRun":
                return Call(name, ("done",))
            case "forkRun":
                return Call(name, ("done",), {"run_id": new, "wait": "30s"})
            case "diffRuns":
                return Call(name, ("done", "done"))
            case "purge":
                self.local.finish("quick", new)
                return Call(name, (), {"run_id": new})
            case "backUp":
                return Call(name, (), {"directory": str(self._folder / new)})
            case "getJournal" | "getLogs":
                return Call(name, ("done", "greet"))
            case "resumeRun" | "cancelRun":
                self.local("startRun", dag="held", run_id=new)
                return Call(name, (new,))
            case "retryRun" | "clearRun" | "undoRun":
                self.local.finish("failing", new)
                return Call(name, (new,))
            case "markTask":
                self.local.finish("failing", new)
                return Call(name, (new, "greet"), {"state": "success"})
            case "tellTask":
                self.local.finish("gated", new)
                return Call(name, (new, "ask"), {"text": "Be brief."})
            case "getFile":
                return Call(name, (self.local.finish("talking", new).task("make")["output"]["sha256"],))
            case "getSession":
                self.local.finish("talking", new)
                return Call(name, (), {"dag": "talking", "key": "ada"})
            case "resolveInterrupt":
                return Call(name, (self.local.finish("lost", new).interrupt["id"],), {"outcome": "ran"})
            case "getInterrupt":
                return Call(name, (self.local.finish("gated", new).interrupt["id"],))
            case "approveInterrupt" | "rejectInterrupt":
                return Call(name, (self.local.finish("gated", new).interrupt["id"],), {"note": "seen"})
            case "answerInterrupt":
                return Call(name, (self.local.finish("asking", new).interrupt["id"],), {"value": "pro"})
            case "sendSignal":
                return Call(name, (), {"name": "payment", "key": new})
            case "getDag" | "pauseDag" | "unpauseDag":
                self.local("pauseDag" if name == "unpauseDag" else "unpauseDag", "leap")
                return Call(name, ("leap",))
            case "dropHeldEvents":
                return Call(name, (), {"dag": "quick"})
            case "backfillDag":
                return Call(name, ("leap",), {"from": "2020-01-01", "to": "2020-12-31"})
            case "sizePool":
                return Call(name, (new,), {"size": 3})
            case "createToken":
                return Call(name, (), {"name": new, "role": "viewer"})
            case "revokeToken":
                self.caller("viewer", new)
                return Call(name, (new,))
        assert OPERATIONS[name].method == "GET", f"{name} needs a case here"
        return Call(name)

    def prepare_all(self, names: list[str]) -> list[Call]:
        return [self.prepare(name) for name in names]

    def records(self) -> tuple[str, Any]:
        """Every change that a caller makes adds to one of these."""
        metrics = self.local.request("getMetrics").body.decode().splitlines()
        [appended] = [line for line in metrics if line.startswith("perdure_journal_records_total ")]
        return appended, (self.local("listChanges", limit=1000), self.local("listSignals", limit=1000))
