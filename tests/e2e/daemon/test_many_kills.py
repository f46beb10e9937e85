"""SIGKILL after SIGKILL on one store under load, judged by the models and tools and by a client of the API.

PERDURE_KILLS sets how many, and PERDURE_SEED picks the moments; the machine's timing has its say too. Run
with -s to see the tally.
"""

import contextlib
import os
import random
import shutil
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from api import Client
from kill_clerk import Clerk
from kill_world import World
from waiting import SANITIZED, eventually

KILLS = int(os.environ.get("PERDURE_KILLS", 15 if SANITIZED else 60))
SEED = int(os.environ.get("PERDURE_SEED", 1))
KINDS = {"main": "model request", "inner": "model request", "lookup": "safe call", "tag": "safe call"}


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            if link.readlink().is_relative_to(folder):
                found.append(link)
    return found


class Siege:
    def __init__(self, perdure, server):
        self.perdure, self.server = perdure, server
        self.chance = random.Random(SEED)
        self.world = World(server, perdure.folder, SEED)
        self.clerk = Clerk(Client(perdure.data), self.world, SEED)
        self.tally = Counter()
        self.start_up = 0.0  # How long the daemon last took.
        for mode in ("wait", "fail"):
            perdure.write(self.world.dag(mode), f"dags/{mode}.json")

    def kill_busy_daemon(self):
        began = time.monotonic()
        process = self.perdure.serve({}).process
        self.start_up = time.monotonic() - began
        with ThreadPoolExecutor() as threads:
            jobs = [threads.submit(job) for job in (self.clerk.watch, self.clerk.keep_busy)]
            try:
                self.let_work(self.chance.randint(1, 40), lambda: any(job.done() for job in jobs))
            finally:
                killed = self.kill(process, "a busy daemon")
        for job in jobs:
            job.result()
        assert killed, process.finish(None)

    def kill_starting_daemon(self):
        process = self.perdure.start("serve", "--dags", "dags")
        time.sleep(self.chance.uniform(0, self.start_up))
        assert self.kill(process, "a starting daemon"), process.finish(None)

    def kill_foreground_run(self):
        run = self.clerk.new_run()
        process = self.perdure.start("run", f"dags/{run.split('-')[0]}.json", "--run-id", run)
        self.let_work(self.chance.randint(1, 6), lambda: not process.running)
        self.kill(process, "a foreground run")  # Unless it has stopped for a person by now.
        assert (run, "main1") in self.world.asked, process.finish(None)
        self.clerk.acknowledged(run)

    def let_work(self, requests, has_stopped):
        """Counting requests spreads the moments over the work on a machine of any speed."""
        goal = self.world.arrivals + requests
        eventually(lambda: self.world.arrivals >= goal or has_stopped(), f"request {goal}")
        time.sleep(self.chance.uniform(0, 0.015))

    def kill(self, process, what):
        before = self.world.in_flight.copy()
        process.signal(signal.SIGKILL)
        held = before.items() & self.world.in_flight.copy().items()
        killed = process.finish(None).code == -signal.SIGKILL
        # Only once nothing is on its way can a person tell the truth about an unknown outcome.
        self.server.settle()
        eventually(lambda: not processes_in(self.perdure.folder), "the commands to die")
        hit = {KINDS.get(endpoint, "once call") for _, endpoint in held}
        hit |= {"once command"} if self.world.commands_newly_cut_off() else set()
        if killed:
            self.tally.update(
                ["kills", f"kills of {what}", *(f"kills with a {kind} in flight" for kind in hit)]
            )
            self.tally["kills with anything in flight"] += bool(hit)
        assert self.world.violations == []
        self.world.life += 1
        return killed

    def finish(self):
        daemon, clerk = self.perdure.serve({}), self.clerk

        def all_ended():
            clerk.catch_up()
            return not clerk.ask("listRuns", state="queued,running,waiting,failed,cancelled")["runs"]

        eventually(lambda: all_ended() or self.world.violations, "every run to succeed")
        assert self.world.violations == []
        clerk.audit()
        assert self.world.violations == []
        daemon.stop()
        self.perdure("verify")
        self.tally += clerk.tally + Counter(
            {"runs": len(clerk.runs), "once calls": len(self.world.delivered)}
        )


@pytest.mark.timeout(180 + 10 * KILLS)
def test_no_kill_breaks_a_guarantee(perdure, server):
    siege = Siege(perdure, server)
    lives = [siege.kill_busy_daemon] * 7 + [siege.kill_starting_daemon, siege.kill_foreground_run]
    print(f"seed {SEED}")

    siege.kill_busy_daemon()
    while siege.tally["kills"] < KILLS:
        siege.chance.choice(lives)()
    siege.finish()

    print(*(f"{count:8} {what}" for what, count in sorted(siege.tally.items())), sep="\n")
    for what in ("kills with a once call in flight", "ran", "approved", "answers seen on disk"):
        assert siege.tally[what] > 0, what


def test_a_store_that_forgets_is_noticed(perdure, server):
    siege = Siege(perdure, server)
    siege.kill_busy_daemon()
    shutil.copytree(perdure.data / "store", perdure.folder / "earlier")
    delivered = len(siege.world.delivered)
    while len(siege.world.delivered) < delivered + 10:
        siege.kill_busy_daemon()

    shutil.rmtree(perdure.data / "store")
    (perdure.folder / "earlier").rename(perdure.data / "store")

    with pytest.raises(AssertionError, match=r"asked again|delivered twice|was lost|NotFoundError"):
        siege.finish()
