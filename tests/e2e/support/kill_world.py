"""The models and tools around an engine that keeps being killed. They judge by what reaches them."""

import itertools
import json
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dags import add_specialist, agent_dag, ticket_of
from driver import Dag
from loopback import Server
from replies import HANG_UP, Reply, Request, asks, says

# What each run must do exactly once. A `refund` needs approval, and a `voucher` is once for each customer.
ONCE = ("pay1", "pay2", "ship", "email", "archive")
SHIP = 'call=$(cat); echo "$call" >> ../shipped; sleep 0.01; echo >> ../ended; printf "did %s" "$call"'

# A run's id, and a tool's name or a model's name and turn.
Question = tuple[str, str]


def result_of(arguments: dict[str, Any]) -> str:
    return "did " + json.dumps(arguments, separators=(",", ":"))


def customer_of(run: str) -> str:
    """Runs that are under way together share one."""
    dag, number = run.split("-")
    return f"{dag}-{int(number) // 6}"


class World:
    """No answer is given twice: each has a serial number, which the calls that it asks for carry."""

    def __init__(self, server: Server, folder: Path, seed: int) -> None:
        self.life = 0  # Of the engine.
        self.arrivals = 0
        self.violations: list[str] = []
        self.approved: list[
            dict[str, Any]
        ] = []  # Arguments, from the moment that a person sends the approval.
        self.asked: dict[Question, list[int]] = defaultdict(list)  # In which lives.
        self.delivered: dict[Question, dict[str, Any]] = {}  # The arguments of `once` calls.
        self.answers: dict[Question, int] = {}  # The latest serial number.
        self.in_flight: dict[int, str] = {}
        self._server, self._folder = server, folder
        self._chance = random.Random(seed)
        self._lock = threading.RLock()
        self._serials = itertools.count(1)
        self._used: set[Question] = set()  # Answers that the engine has acted on, and so must have recorded.
        self._vouchers: Counter[str] = Counter()
        self._keys: dict[str, str] = {}
        self._shipped_bytes = self._commands_cut = 0

        for name in ("lookup", "tag", "pay1", "pay2", "email", "refund", "voucher", "archive"):
            server.tool(name).always(self._slowly(self._serve_tool))
        server.model().script(*[self._slowly(self._answer)] * 3)
        server.model("inner").script(*[self._slowly(self._answer)] * 2)

    def dag(self, on_interrupt: str) -> Dag:
        voucher = self._server.tool("voucher").url + "?run={{ run.id }}"
        tools = {name: {} for name in ("pay1", "pay2", "email")} | {
            "lookup": {"effect": "read"},
            "tag": {"effect": "idempotent"},
            "ship": {"shell": SHIP},
            "refund": {"approval": "always"},
            "voucher": {"http": voucher, "key": "{{ args.customer }}", "parallel": True},
        }
        dag = agent_dag(self._server, tools, prompt="{{ run.id }}")
        add_specialist(self._server, dag, "email")
        archive = {"url": self._server.tool("archive").url, "body": {"run": "{{ run.id }}"}}
        dag["tasks"]["archive"] = {"depends_on": "settle", "http": archive, "effect": "once"}
        # Four kills in a row without progress use up a retry.
        dag["defaults"] |= {"retries": 100, "on_interrupt": on_interrupt}
        return dag | {"id": on_interrupt}

    def expect(self, holds: object, otherwise: str) -> None:
        if not holds:
            self.violations.append(f"life {self.life}: {otherwise}")

    def note_shipments(self) -> None:
        """Takes in the calls that the command tool has noted."""
        with self._lock, open(self._folder / "shipped", "ab+") as file:
            file.seek(self._shipped_bytes)
            for line in file.read().splitlines(keepends=True):
                self._shipped_bytes += len(line)
                # A command that starts as its engine dies finds no input, and has nothing to act on.
                if line.strip():
                    self._take_call("ship", json.loads(line)["run"], json.loads(line))

    def commands_newly_cut_off(self) -> int:
        """With none running: how many have begun and not ended, since this was last asked."""
        self.note_shipments()
        begun, ended = (self._folder / name for name in ("shipped", "ended"))
        cut = begun.read_bytes().count(b"\n") - (ended.stat().st_size if ended.exists() else 0)
        cut, self._commands_cut = cut - self._commands_cut, cut
        return cut

    def has_voucher(self, customer: str) -> bool:
        return self._vouchers[customer] > 0

    def _slowly(self, serve: Callable[[Request], Reply]) -> Callable[[Request], Reply]:
        def behaviour(request: Request) -> Reply:
            with self._lock:
                self._server.requests.clear()
                self.arrivals += 1
                self.in_flight[number := self.arrivals] = request.endpoint
                reply, delay = serve(request), self._chance.uniform(0, 0.02)
            time.sleep(delay)
            del self.in_flight[number]
            return reply

        return behaviour

    def _note(self, question: Question) -> None:
        self.expect(question not in self._used, f"{question} was asked again after its answer was acted on")
        self.asked[question].append(self.life)

    def _take_call(self, tool: str, run: str, arguments: dict[str, Any]) -> None:
        self._note((run, tool))
        if "asked_by" in arguments:
            source = (run, arguments["asked_by"])
            self.expect(self.answers[source] == arguments["serial"], f"{source} was asked again after {tool}")
            self._used.add(source)
        if tool not in ("lookup", "tag"):
            self.expect((run, tool) not in self.delivered, f"{tool} of {run} was delivered twice")
            self.delivered[run, tool] = arguments

    def _serve_tool(self, request: Request) -> Reply:
        tool, arguments = request.endpoint, request.json
        run = arguments.get("run") or request.path.partition("?run=")[2]
        self._take_call(tool, run, arguments)
        if tool == "tag":
            key = request.headers["Idempotency-Key"]
            self.expect(self._keys.setdefault(run, key) == key, f"tag of {run} was resent with another key")
        elif tool == "refund":
            self.expect(arguments in self.approved, f"nobody approved the refund {arguments}")
        elif tool == "voucher":
            self._vouchers[customer := arguments["customer"]] += 1
            self.expect(self._vouchers[customer] == 1, f"{customer} got a second voucher")
        elif tool == "archive":
            self.expect(
                (run, "main3") in self.answers, f"the agent of {run} succeeded without its last answer"
            )
            self._used.add((run, "main3"))
        loses_reply = tool not in ("lookup", "tag") and self._chance.random() < 0.03
        return HANG_UP if loses_reply else Reply(result_of(arguments))

    def _answer(self, request: Request) -> Reply:
        run, turn = ticket_of(request), f"{request.endpoint}{request.turn}"
        self._note((run, turn))
        self._check_history(run, request)
        self.answers[run, turn] = serial = next(self._serials)
        arguments = {"run": run, "asked_by": turn, "serial": serial}
        calls = {
            "main1": [(tool, arguments) for tool in ("lookup", "tag", "pay1", "pay2", "ship")],
            "main2": [
                ("specialist", {"input": run}),
                ("refund", arguments),
                ("voucher", {"customer": customer_of(run)}),
            ],
            "inner1": [("email", arguments)],
        }.get(turn)
        return asks(*calls)(request) if calls else says(f"Answer {serial}.")

    def _check_history(self, run: str, request: Request) -> None:
        """A model hears of a call only once it has really been made or rejected, and hears its true result."""
        self.note_shipments()
        messages = request.json["messages"]
        calls = [call["function"] for message in messages for call in message.get("tool_calls") or []]
        for call, result in zip(calls, request.results, strict=True):
            tool, arguments = call["name"], json.loads(call["arguments"])
            if tool == "specialist":
                true = result == f"Answer {self.answers.get((run, 'inner2'))}."
                tool = "inner2"
            elif '"rejected"' in result:
                true = tool in ("refund", "voucher") and (run, tool) not in self.delivered
            elif tool == "voucher":
                true = result == result_of(arguments) and self.has_voucher(arguments["customer"])
            else:
                sent = self.delivered.get((run, tool), arguments)
                told = result if sent == arguments else json.loads(result)["result"]  # A person edited them.
                true = (run, tool) in self.asked and told == result_of(sent)
            self.expect(true, f"the model of {run} was told that {tool} gave {result}")
            self._used.add((run, tool))
