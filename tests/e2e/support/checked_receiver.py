"""A receiver that can be asked whether a call ran, for an engine that keeps being killed."""

import random
import threading
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit

from driver import Dag
from loopback import Server
from replies import HANG_UP, Reply, Request

TOOLS = ("pay1", "pay2", "email")
# In the order in which a run makes them.
EFFECTS = ("reserve", *TOOLS, "archive")


@dataclass(frozen=True)
class Effect:
    number: int
    name: str  # Such as "pay1" or "undo pay1".
    lands_at: float


class Receiver:
    """It takes no notice of a key that it has seen, so a second send is a second effect."""

    def __init__(self, server: Server, seed: int, timeout: float, lateness: float) -> None:
        self.arrivals = 0
        self.in_flight: set[int] = set()
        self.effects: dict[str, list[Effect]] = {}  # By run, in the order of their arrival.
        self.violations: list[str] = []
        self.tally: Counter[str] = Counter()
        self.sender_is_gone = threading.Event()
        self._server, self._timeout, self._lateness = server, timeout, lateness
        self._chance = random.Random(seed)
        self._lock = threading.Lock()
        self._by_key: dict[str, Effect] = {}
        server.tool("act").always(self._act)
        server.tool("find").always(self._find)

    def dag(self, name: str) -> Dag:
        """A run of "undone" fails at its end, and takes every effect back."""
        calls = [{"tool": tool, "arguments": {}} for tool in TOOLS]
        answers = [{"calls": calls[:2]}, {"calls": calls[2:]}, "Done."]
        tasks = {
            "reserve": self._call("reserve"),
            "settle": {"depends_on": "reserve", "agent": "clerk", "prompt": "Settle it."},
            "archive": {"depends_on": "settle", **self._call("archive")},
        }
        if name == "undone":
            tasks["last"] = {"depends_on": "archive", "value": "{{ tasks.settle.output.lost }}", "retries": 0}
        return {
            "id": name,
            "on_failure": "undo",
            # Four kills in a row without progress use up a retry.
            "defaults": {"retries": 100, "retry_delay": 0},
            "models": {"main": {"api": "scripted", "answers": answers}},
            "tools": {tool: {"parameters": {"type": "object"}, **self._call(tool)} for tool in TOOLS},
            "agents": {"clerk": {"model": "main", "tools": list(TOOLS)}},
            "tasks": tasks,
        }

    def _call(self, name: str) -> dict[str, Any]:
        def request(body: dict[str, str]) -> dict[str, Any]:
            check = {
                "http": self._server.tool("find").url + "?key={{ call.idempotency_key }}",
                "ran_when": "reply.status == 200 and length(reply.body) > 0",
                "not_ran_when": "reply.status == 200 and length(reply.body) == 0",
                "result": "reply.body[0]",
            }
            http = {"url": self._server.tool("act").url, "body": {"run": "{{ run.id }}", **body}}
            return {"http": http, "timeout": f"{round(self._timeout * 1000)}ms", "check": check}

        return request({"name": name}) | {"undo": request({"name": f"undo {name}", "of": "{{ result.id }}"})}

    def _act(self, request: Request) -> Reply:
        with self._lock:
            self._server.requests.clear()
            self.arrivals += 1
            self.in_flight.add(number := self.arrivals)
            is_late = self._lateness > 0 and self._chance.random() < 0.25
            delay = self._chance.uniform(0, self._lateness) if is_late else 0
            takes = self._chance.uniform(0, 0.02)
            fate = self._chance.choices(["replies", "loses its reply", "is lost"], [92, 5, 3])[0]
            if fate != "is lost":
                self._commit(request, Effect(number, request.json["name"], time.monotonic() + delay))
        is_cut_off = self.sender_is_gone.wait(takes + (delay if fate == "replies" else 0))
        self.in_flight.remove(number)
        return Reply({"id": number}) if fate == "replies" and not is_cut_off else HANG_UP

    def _commit(self, request: Request, effect: Effect) -> None:
        run = request.json["run"]
        earlier = {each.name: each for each in self.effects.setdefault(run, [])}
        if effect.name in earlier:
            self.violations.append(f"{effect.name} of {run} happened twice")
        if any(each.lands_at > time.monotonic() for each in earlier.values()):
            self.violations.append(f"{effect.name} of {run} was sent before the call before it had landed")
        undone = earlier.get(effect.name.removeprefix("undo "))
        if "of" in request.json and request.json["of"] != (undone and undone.number):
            self.violations.append(f"{effect.name} of {run} names the result of another call")
        self.effects[run].append(effect)
        self._by_key[request.headers["Idempotency-Key"]] = effect

    def _find(self, request: Request) -> Reply:
        with self._lock:
            self.arrivals += 1
            effect = self._by_key.get(parse_qs(urlsplit(request.path).query)["key"][0])
            if effect and effect.lands_at <= time.monotonic():
                self.tally["checks that found their call"] += 1
                return Reply([{"id": effect.number}])
            self.tally["checks of a call that " + ("landed later" if effect else "never arrived")] += 1
            return Reply([])
