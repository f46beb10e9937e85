"""SIGKILL after SIGKILL, where every call and every undo has a check: each happens once, and nobody is asked.

PERDURE_KILLS sets how many, and PERDURE_SEED picks the moments; the machine's timing has its say too. Run
with -s to see the tally.
"""

import contextlib
import json
import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from api import Client
from checked_receiver import EFFECTS, Receiver
from driver import Perdure
from kill_clerk import ENGINE_GONE
from loopback import Server
from waiting import SANITIZED, eventually

KILLS = int(os.environ.get("PERDURE_KILLS", 8 if SANITIZED else 20))
SEED = int(os.environ.get("PERDURE_SEED", 1))
TIMEOUT = 3 if SANITIZED else 0.5  # Of each call, in seconds.
RUNS_AT_ONCE = 16


class CheckedSiege:
    def __init__(self, perdure: Perdure, server: Server, lateness: float) -> None:
        self.perdure, self.server = perdure, server
        self.chance = random.Random(SEED)
        self.receiver = Receiver(server, SEED, TIMEOUT, lateness)
        self.client = Client(perdure.data)
        self.runs = 0  # Whose start was acknowledged.
        self.tally: Counter[str] = Counter()
        for name in ("kept", "undone"):
            perdure.write(self.receiver.dag(name), f"dags/{name}.json")

    def ask(self, name: str, /, *ids: str, **inputs: Any) -> Any:
        """Leaves out the checks against the OpenAPI file, which would take most of the time."""
        with self.client.connect() as connection:
            response = connection.send(self.client.encode(name, *ids, **inputs)).response()
        assert response.status in (200, 201), f"{name} {ids}: {response.body!r}"
        return response.json

    def start_run(self) -> None:
        self.ask("startRun", dag="kept" if self.runs % 3 else "undone", run_id=f"r{self.runs}")
        self.runs += 1

    def unfinished_runs(self) -> int:
        asked = self.ask("listInterrupts")["interrupts"]
        assert asked == [], f"a person was asked: {asked}"
        return len(self.ask("listRuns", state="queued,running,waiting")["runs"])

    def keep_busy(self) -> None:
        with contextlib.suppress(*ENGINE_GONE):
            while True:
                for _ in range(RUNS_AT_ONCE - self.unfinished_runs()):
                    self.start_run()
                time.sleep(0.02)

    def kill_busy_daemon(self) -> None:
        receiver = self.receiver
        # Counting requests spreads the moments over the work on a machine of any speed.
        goal = receiver.arrivals + self.chance.randint(1, 24)
        process = self.perdure.serve({}).process
        with ThreadPoolExecutor() as threads:
            job = threads.submit(self.keep_busy)
            try:
                eventually(lambda: receiver.arrivals >= goal or job.done(), f"request {goal}")
                time.sleep(self.chance.uniform(0, 0.015))
            finally:
                before = receiver.in_flight.copy()
                process.signal(signal.SIGKILL)
                was_busy = bool(before & receiver.in_flight.copy())
        job.result()
        assert (ended := process.finish(None)).code == -signal.SIGKILL, ended
        # All that it sent has arrived before the next daemon starts, but need not have landed.
        receiver.sender_is_gone.set()
        self.server.settle()
        receiver.sender_is_gone.clear()
        self.tally.update({"kills": 1, "kills with a call in flight": was_busy})
        assert receiver.violations == []

    def finish(self) -> None:
        daemon = self.perdure.serve({})
        self.start_run()  # The last kill may have taken the reply to its start.
        eventually(lambda: self.unfinished_runs() == 0, "every run to end")
        assert self.receiver.violations == []
        assert len(self.receiver.effects) == self.runs
        for number in range(self.runs):
            self.audit(f"r{number}", is_undone=number % 3 == 0)
        daemon.stop()
        self.perdure("verify")
        self.tally += self.receiver.tally + Counter(runs=self.runs)

    def audit(self, run: str, is_undone: bool) -> None:
        effects = self.receiver.effects[run]
        undos = [f"undo {name}" for name in reversed(EFFECTS)] if is_undone else []
        assert [effect.name for effect in effects] == [*EFFECTS, *undos], run
        assert self.ask("getRun", run)["state"] == ("failed" if is_undone else "success"), run
        results, states = [], []
        for task in ["reserve", "settle", "archive"] + ["@undo"] * is_undone:
            journal = self.ask("getJournal", run, task)
            assert journal["interrupts"] == [], f"a person was asked in {run}"
            calls = [step for step in journal["steps"] if step["kind"] == "tool"]
            results += [json.loads(call["result"])["id"] for call in calls if call["outcome"] == "succeeded"]
            states += [entry["state"] for entry in journal["effects"]]
        assert results == [effect.number for effect in effects], run
        assert states == ["undone"] * len(undos) + ["done"] * len(EFFECTS), run
        self.tally.update({"effects": len(EFFECTS), "undos": len(undos)})


@pytest.mark.timeout(180 + 2 * KILLS)
@pytest.mark.parametrize("commits", ["at_once", "late"])
def test_every_effect_happens_once_and_nobody_is_asked(
    perdure: Perdure, server: Server, commits: str
) -> None:
    siege = CheckedSiege(perdure, server, lateness=TIMEOUT if commits == "late" else 0)
    needed = ["kills with a call in flight", "checks that found their call"]
    needed += ["checks of a call that " + ("landed later" if commits == "late" else "never arrived")]
    print(f"seed {SEED}")

    for _ in range(KILLS):
        siege.kill_busy_daemon()
    siege.finish()

    print(*(f"{count:8} {what}" for what, count in sorted(siege.tally.items())), sep="\n")
    for what in needed:
        assert siege.tally[what] > 0, what


def test_a_receiver_that_commits_after_the_timeout_is_noticed(perdure: Perdure, server: Server) -> None:
    siege = CheckedSiege(perdure, server, lateness=1000 * TIMEOUT)

    with pytest.raises(AssertionError, match="happened twice"):
        for _ in range(200):
            siege.kill_busy_daemon()
