"""A daemon whose DAGs have triggers, and a receiver that counts their runs."""

from typing import Any

from api import Api
from cluster import SHORT_LEASE
from driver import Dag, Perdure
from loopback import Server
from waiting import eventually


def recording_dag(server: Server, **triggers: dict[str, Any]) -> Dag:
    """Each run sends its param `text` to the tool `record`."""
    request = {"url": server.tool("record").url, "body": {"text": "{{ params.text }}"}}
    return {"params": {"text": None}, "triggers": triggers, "tasks": {"record": {"http": request}}}


class Triggered(Api):
    def __init__(self, perdure: Perdure, server: Server, dags: dict[str, Dag], *flags: str) -> None:
        self._perdure, self._server = perdure, server
        self._flags = (*flags, *(SHORT_LEASE if "PERDURE_STORE" in perdure.env else ()))
        super().__init__(perdure, dags, *self._flags)

    def start_again(self) -> None:
        super().__init__(self._perdure, {}, *self._flags)

    def crash(self) -> None:
        self.daemon.process.kill()
        self.start_again()

    def deliveries(self, **query: str) -> list[dict[str, Any]]:
        """Oldest first."""
        return [each for page in self.local.pages("listDeliveries", **query) for each in page["deliveries"]][
            ::-1
        ]

    def states(self, count: int = 0) -> list[str]:
        """Waits until there are that many deliveries."""
        eventually(lambda: len(self.deliveries()) >= count, f"{count} deliveries")
        return [each["state"] for each in self.deliveries()]

    def recorded(self, count: int) -> list[Any]:
        """Waits for that many requests and for every run's end, and returns all that the receiver got."""
        tool = self._server.tool("record")
        eventually(lambda: tool.count >= count, f"{count} runs to reach the receiver")
        eventually(lambda: not self.local("listRuns", state="queued,running")["runs"], "the runs to end")
        return [each["text"] for each in tool.arguments]
