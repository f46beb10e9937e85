"""Several daemons on one PostgreSQL database. Each has a data folder of its own, which holds only its socket."""

import signal
from typing import Any

from api import Client
from daemon import Daemon
from driver import Dag, Perdure
from postgres import sql
from waiting import SANITIZED, eventually

# For tests that wait for one to run out.
SHORT_LEASE = ("--lease", "6s" if SANITIZED else "3s")
# Such a daemon answers requests, and carries no run on.
NO_RUNS = ("--capacity", "0")


class Machine:
    """Its commands find its name in $MACHINE."""

    daemon: Daemon

    def __init__(self, perdure: Perdure, name: str, url: str, flags: tuple[str, ...]) -> None:
        self.name = name
        self.api = Client(perdure.folder / name)
        self._perdure, self._flags = perdure, ("--data", name, "--store", url, *flags)
        self.start()

    def start(self) -> None:
        self.daemon = self._perdure.serve({}, *self._flags, env={"MACHINE": self.name})

    def freeze(self) -> None:
        self.daemon.process.signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.daemon.process.signal(signal.SIGCONT)


class Cluster:
    """Commands that are given to `perdure` go straight to the database."""

    def __init__(self, perdure: Perdure, url: str) -> None:
        self.url = perdure.env["PERDURE_STORE"] = url
        self._perdure = perdure

    def write(self, **dags: Dag) -> None:
        for name, dag in dags.items():
            self._perdure.write(dag, f"dags/{name}.json")

    def start(self, name: str, *flags: str, url: str | None = None) -> Machine:
        return Machine(self._perdure, name, url or self.url, flags)

    def start_three(self, *flags: str) -> list[Machine]:
        return [self.start(name, *flags) for name in "abc"]

    def member_of(self, machine: Machine) -> str:
        """The id under which it has its lease, or ""."""
        name = f"process {machine.daemon.process.pid} on %"
        return sql(
            self.url, f"SELECT max(id) FROM perdure.members WHERE encode(name, 'escape') LIKE '{name}'"
        )

    def wait_until_gone(self, member: str) -> None:
        """Until another has found that its lease has run out."""
        query = f"SELECT count(*) FROM perdure.members WHERE id = {member}"
        eventually(lambda: sql(self.url, query) == "0", f"the lease of member {member} to run out")


def task_of(status: dict[str, Any], name: str) -> dict[str, Any]:
    return next(task for task in status["tasks"] if task["id"] == name)
