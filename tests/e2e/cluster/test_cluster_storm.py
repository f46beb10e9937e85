"""Three daemons under load are killed, frozen and cut off, and PostgreSQL restarts. The receivers judge.

PERDURE_FAULTS sets how many faults, and PERDURE_SEED picks them. Run with -s to see the tally.
"""

import contextlib
import http.client
import itertools
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from cluster import SHORT_LEASE
from dags import agent_dag, posted, posting, ticket_of
from postgres import Cable
from replies import Reply, asks, says
from waiting import PATIENCE, SANITIZED, eventually

FAULTS = int(os.environ.get("PERDURE_FAULTS", 5 if SANITIZED else 10))
SEED = int(os.environ.get("PERDURE_SEED", 1))
# A freeze ends soon after its lease, so that what it delays arrives within this.
TOOL_TIMEOUT = "20s" if SANITIZED else "5s"
RUNS_AT_ONCE = 12


class NoAnswer(Exception):
    """The daemon is gone or silent, or says that now is not the time."""


class Customer:
    """Starts runs and answers their questions at any daemon, and remembers what was acknowledged."""

    def __init__(self, machines, server):
        self.runs, self.decisions, self.held = [], {}, set()
        self._machines, self._server = machines, server
        self._chance = random.Random(SEED)
        self._numbers = itertools.count()

    def ask(self, name, /, *ids, **inputs):
        api = self._chance.choice(self._machines).api
        try:
            with api.connect() as connection:
                connection.channel.settimeout(3 if SANITIZED else 0.3)
                response = connection.send(api.encode(name, *ids, **inputs)).response()
        except (OSError, http.client.HTTPException) as error:
            raise NoAnswer from error
        if b"may still arrive" in response.body:
            self.held.add(ids[0])
        if response.status == 409 or response.status >= 500:
            raise NoAnswer
        assert response.status in (200, 201), f"{name} {ids}: {response.body!r}"
        return response.json

    def start_runs(self):
        counts = self.ask("listRuns", dag="orders", limit=1)["counts"]
        for _ in range(RUNS_AT_ONCE - counts.get("queued", 0) - counts.get("running", 0)):
            self.runs.append(self.ask("startRun", dag="orders", run_id=f"o{next(self._numbers)}")["run_id"])

    def answer_questions(self):
        for question in self.ask("listInterrupts")["interrupts"]:
            assert question["id"] not in self.decisions, f"the answer to {question} was lost"
            with contextlib.suppress(NoAnswer):
                self.decisions[question["id"]] = self._answer(question)

    def _answer(self, question):
        if question["kind"] == "approval":
            self.ask("approveInterrupt", question["id"])
            return "approved"
        has_arrived = question["run_id"] in posted(self._server, question["tool"] or question["task"])
        self.ask("resolveInterrupt", question["id"], outcome=(outcome := "ran" if has_arrived else "not_ran"))
        return outcome

    def keep_at(self, job, enough):
        while not enough.wait(0.01):
            with contextlib.suppress(NoAnswer):
                job()


class Storm:
    def __init__(self, cluster, postgres, server, cables):
        self.cluster, self.postgres, self.server = cluster, postgres, server
        self.chance = random.Random(SEED)
        self.start = datetime.now(UTC).replace(microsecond=0)
        self.write_dags()
        self.machines = [
            cluster.start(name, *SHORT_LEASE, "--capacity", "8", url=cable.url)
            for name, cable in cables.items()
        ]
        self.cables = cables
        self.customer = Customer(self.machines, server)
        self.tally = Counter()

    def write_dags(self):
        def slowly(_):
            time.sleep(self.chance.uniform(0, 0.2))
            return Reply("done")

        def calling(tool):
            return lambda request: asks((tool, {"what": ticket_of(request)}))(request)

        for tool in ("pay", "refund", "tick"):
            self.server.tool(tool).always(slowly)
        self.server.model().script(calling("pay"), calling("refund"), says("Done."))
        tools = {"pay": {"timeout": TOOL_TIMEOUT}, "refund": {"timeout": TOOL_TIMEOUT, "approval": "always"}}
        keys = {"retries": 100, "retry_delay": 0, "on_interrupt": "wait"}
        tick = posting(self.server, "tick", effect="once", timeout=TOOL_TIMEOUT, **keys)
        calendar = {"schedule": "every 1s", "catchup": True, "start_date": f"{self.start:%FT%TZ}"}
        self.cluster.write(
            orders=agent_dag(self.server, tools, prompt="{{ run.id }}", **keys) | {"id": "orders"},
            beat=calendar | {"tasks": {"tick": tick}},
        )

    def kill(self, machine):
        machine.daemon.process.kill()
        machine.start()

    def freeze(self, machine):
        self.past_its_lease(machine, machine.freeze, machine.thaw)

    def cut_off(self, machine):
        self.past_its_lease(machine, self.cables[machine.name].cut, self.cables[machine.name].mend)

    def restart_postgresql(self, _):
        self.postgres.stop("fast")
        self.postgres.start()

    def crash_postgresql(self, _):
        self.postgres.stop("immediate")
        self.postgres.start()

    def past_its_lease(self, machine, begin, end):
        member = eventually(lambda: self.cluster.member_of(machine), "its lease")
        begin()
        self.cluster.wait_until_gone(member)
        time.sleep(self.chance.uniform(0, 0.5))
        end()
        eventually(lambda: self.cluster.member_of(machine) not in ("", member), "it to join again")

    def rage(self):
        faults = [self.kill, self.freeze, self.cut_off, self.restart_postgresql, self.crash_postgresql]
        enough = threading.Event()
        with ThreadPoolExecutor() as threads:
            work = (self.customer.start_runs, self.customer.answer_questions)
            jobs = [threads.submit(self.customer.keep_at, job, enough) for job in work]
            try:
                for _ in range(0, FAULTS, len(faults)):
                    for fault in self.chance.sample(faults, len(faults)):
                        self.let_work(jobs)
                        fault(self.chance.choice(self.machines))
                        self.tally[fault.__name__] += 1
            except AssertionError:
                for machine in self.machines:
                    print(machine.name, machine.daemon.process.errors_so_far()[-1500:])
                raise
            finally:
                enough.set()
        for job in jobs:
            job.result()

    def let_work(self, jobs):
        goal = self.server.tool("pay").count + self.chance.randint(10, 20)
        eventually(
            lambda: self.server.tool("pay").count >= goal or any(job.done() for job in jobs), "more work"
        )

    def calm(self, perdure):
        perdure("pause", "beat")

        def all_ended():
            with contextlib.suppress(NoAnswer):
                self.customer.answer_questions()
                return set(self.customer.ask("listRuns", limit=1)["counts"]) == {"success"}

        eventually(all_ended, "every run to succeed")


@pytest.mark.timeout(4 * PATIENCE + 20 * FAULTS)
def test_no_fault_doubles_a_call_or_a_tick_or_loses_a_run_or_a_decision(cluster, perdure, postgres, server):
    with contextlib.ExitStack() as stack:
        storm = Storm(
            cluster, postgres, server, {name: stack.enter_context(Cable(cluster.url)) for name in "abc"}
        )
        storm.rage()
        storm.calm(perdure)
        for machine in storm.machines:
            machine.daemon.stop()
    api, customer = cluster.start("d").api, storm.customer

    orders, ticks = (
        [run["run_id"] for page in api.pages("listRuns", dag=dag) for run in page["runs"]]
        for dag in ("orders", "beat")
    )
    assert set(customer.runs) <= set(orders)
    assert sorted(ticks) == [f"beat@{storm.start + timedelta(seconds=n):%FT%TZ}" for n in range(len(ticks))]
    for tool, runs in {"pay": orders, "refund": orders, "tick": ticks}.items():
        assert Counter(posted(server, tool)) == dict.fromkeys(runs, 1), tool
    for question, decision in customer.decisions.items():
        assert api("getInterrupt", question)["answer"]["resolution"] == decision
    assert perdure.json("verify")["ok"]
    tally = storm.tally + Counter(customer.decisions.values())
    tally.update({"runs": len(orders), "ticks": len(ticks), "not_ran was held": len(customer.held)})
    print(f"seed {SEED}", *(f"{count:8} {what}" for what, count in sorted(tally.items())), sep="\n")
    assert tally["approved"] > 0 and tally["ran"] + tally["not_ran"] > 0 and ticks
