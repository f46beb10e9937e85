"""What the tests of waits share."""

import signal
from typing import Any

import pytest
from daemon import Daemon
from driver import Dag, Perdure, Status
from loopback import Server
from waiting import eventually

with_and_without_a_daemon = pytest.mark.parametrize("served", [False, True], ids=["alone", "served"])


def paying(server: Server, what: Any = "{{ run.id }}", **keys: Any) -> dict[str, Any]:
    """A task with an effect, which `posted(server, "pay")` finds."""
    return {"http": {"url": server.tool("pay").url, "body": {"what": what}}, **keys}


def save(perdure: Perdure, served: bool, **dags: Dag) -> Daemon | None:
    """Writes dags/NAME.json, and perhaps starts a daemon on them."""
    if served:
        return perdure.serve(dags)
    for name, dag in dags.items():
        perdure.write(dag, f"dags/{name}.json")
    return None


def follow(perdure: Perdure, dag: str, *args: str, run: str = "r1", code: int = 0) -> Status:
    return perdure.json("run", f"dags/{dag}.json", "--run-id", run, *args, code=code)


def idle(perdure: Perdure, run: str = "r1") -> Status:
    """Waits until the run waits for a person or a signal."""

    def look() -> Status | None:
        status = perdure.status(run)
        return status if status["state"] == "waiting" and not status["active"] else None

    return eventually(look, f"{run} to wait")


def kill_and_serve(perdure: Perdure, daemon: Daemon) -> Daemon:
    daemon.process.signal(signal.SIGKILL)
    daemon.process.finish(None)
    return perdure.serve({}, *short_lease(perdure))


def short_lease(perdure: Perdure) -> tuple[str, ...]:
    return ("--lease", "3s") if "PERDURE_STORE" in perdure.env else ()
