"""A person at the API of an engine that keeps being killed, who remembers all that it acknowledged."""

import contextlib
import http.client
import itertools
import json
import random
import re
import time
from collections import Counter
from typing import Any

from api import Client
from kill_world import ONCE, Question, World, customer_of, result_of

RUNS_AT_ONCE = 6
ENGINE_GONE = (OSError, http.client.HTTPException)


class NotYet(Exception):
    """An unknown outcome cannot be resolved while other calls of its task are running."""


class Clerk:
    def __init__(self, client: Client, world: World, seed: int) -> None:
        self.runs: list[str] = []  # Whose start was acknowledged.
        self.decisions: dict[str, str] = {}  # Acknowledged, by the interrupt's id.
        self.tally: Counter[str] = Counter()
        self._client, self._world, self._seed = client, world, seed
        self._numbers = itertools.count()
        self._unacknowledged: list[str] = []
        self._checked_runs = 0
        self._recorded: dict[
            tuple[str, int], int
        ] = {}  # The life in which a run's step was said to have ended.

    def ask(self, name: str, /, *ids: str, **inputs: Any) -> Any:
        """Leaves out the checks against the OpenAPI file, which would take most of the time."""
        with self._client.connect() as connection:
            response = connection.send(self._client.encode(name, *ids, **inputs)).response()
        if response.status == 409 and b"still waiting for its other calls" in response.body:
            raise NotYet
        assert response.status in (200, 201), f"life {self._world.life}: {name} {ids}: {response.body!r}"
        return response.json

    def new_run(self) -> str:
        """Until it is acknowledged, its start is sent again."""
        number = next(self._numbers)
        self._unacknowledged.append(run := f"{'fail' if number % 3 == 0 else 'wait'}-{number}")
        return run

    def acknowledged(self, run: str) -> None:
        self._unacknowledged.remove(run)
        self.runs.append(run)

    def keep_busy(self) -> None:
        """Starts runs and answers interrupts until the engine is gone."""
        with contextlib.suppress(*ENGINE_GONE):
            for run in self.runs[self._checked_runs :]:
                self.ask("getRun", run)
                self._checked_runs += 1
            while True:
                if len(self.ask("listRuns", state="queued,running,waiting")["runs"]) < RUNS_AT_ONCE:
                    self.new_run()
                self.catch_up()
                time.sleep(0.005)

    def catch_up(self) -> None:
        for run in list(self._unacknowledged):
            self.ask("startRun", dag=run.split("-")[0], run_id=run)
            self.acknowledged(run)
        for interrupt in self.ask("listInterrupts")["interrupts"][:4]:
            with contextlib.suppress(NotYet):
                self._answer(interrupt)

    def watch(self) -> None:
        """Notes the steps that the event stream says are on disk, until the engine is gone."""
        life = self._world.life
        with contextlib.suppress(*ENGINE_GONE), self._client.connect() as connection:
            for line in connection.send(self._client.encode("streamEvents")).begin():
                if line.startswith(b'data: {"type":"step",') and line.endswith(b"\n"):
                    event = json.loads(line.removeprefix(b"data: "))
                    if re.search(" (succeeded|answered|asks for .*)$", event["message"]):
                        self._recorded.setdefault((event["run_id"], event["step"]), life)

    def _answer(self, interrupt: dict[str, Any]) -> None:
        world, run, tool, number = self._world, interrupt["run_id"], interrupt["tool"], interrupt["id"]
        world.expect(number not in self.decisions, f"the answer to {interrupt} was lost")
        task = next(task for task in self.ask("getRun", run)["tasks"] if task["id"] == interrupt["task"])
        world.expect(task["state"] != "success" and task["output"] is None, f"{task} has {interrupt}")

        if interrupt["kind"] == "outcome_unknown":
            world.note_shipments()
            sent = world.delivered.get((run, tool))
            decision = "not_ran" if sent is None else "ran"
            self.ask("resolveInterrupt", number, outcome=decision, output=sent and result_of(sent))
        elif (arguments := self._approved_arguments(interrupt)) is None:
            decision = "rejected"
            self.ask("rejectInterrupt", number)
        else:
            decision = "approved"
            world.approved.append(arguments)
            edited = arguments if arguments != interrupt["arguments"] else None
            self.ask("approveInterrupt", number, arguments=edited)
        self.decisions[number] = decision
        self.tally[decision] += 1

    def _approved_arguments(self, interrupt: dict[str, Any]) -> dict[str, Any] | None:
        arguments = interrupt["arguments"]
        if interrupt["tool"] == "voucher":  # Another run's call with this key has an unknown outcome.
            return None if self._world.has_voucher(arguments["customer"]) else arguments
        self._world.expect(interrupt["tool"] == "refund", f"there was no reason to ask {interrupt}")
        change = self._refund_change(interrupt["run_id"])
        return None if change is None else arguments | change

    def _refund_change(self, run: str) -> dict[str, Any] | None:
        """The same whenever a run's refund is asked about. None rejects it."""
        return random.Random(f"{self._seed} {run}").choice([{}, {}, {"amount": 5}, None])

    def audit(self) -> None:
        """Once every run has ended: holds its journal against what the world saw."""
        world, decisions = self._world, {}
        world.note_shipments()
        for run in self.runs:
            due = {*ONCE} | ({"refund"} if self._refund_change(run) is not None else set())
            done = {tool for tool in (*ONCE, "refund") if (run, tool) in world.delivered}
            world.expect(done == due and world.has_voucher(customer_of(run)), f"{run} did only {done}")
            settle, archive = (self.ask("getJournal", run, task) for task in ("settle", "archive"))
            for step in settle["steps"]:
                self._audit_step(run, step)
            for interrupt in settle["interrupts"] + archive["interrupts"]:
                world.expect(interrupt["answer"], f"{run} succeeded with the open {interrupt}")
                decisions[interrupt["id"]] = (interrupt["answer"] or {}).get("resolution")
        lost = self.decisions.items() - decisions.items()
        world.expect(not lost, f"these decisions are in no journal: {lost}")

    def _audit_step(self, run: str, step: dict[str, Any]) -> None:
        world = self._world
        if step["kind"] not in ("model", "tool") or step["outcome"] != "succeeded":
            return
        turn = step["path"].split(".")[-1] if step["kind"] == "model" else ""
        question: Question = (run, step["name"] + turn)
        world.expect(step["status"] != "superseded", f"the answer to {question} was superseded")
        if (life := self._recorded.get((run, step["step"]))) is not None:
            self.tally["answers seen on disk"] += 1
            lives = world.asked.get(question, [])
            world.expect(
                max(lives, default=0) <= life, f"{question}, recorded in life {life}, came in {lives}"
            )
        if step["kind"] == "model":
            serials = [call["arguments"].get("serial") for call in step.get("calls", [])]
            latest = world.answers[question]
            is_latest = latest in serials or step.get("text") == f"Answer {latest}."
            world.expect(is_latest, f"{question} was asked again after the journal had {step}")
