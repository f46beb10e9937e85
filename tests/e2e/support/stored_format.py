"""The fixtures in tests/formats, each written by the build that brought a stored format in.

A released fixture is never written again. To add one for a new format:

    cmake --build build --target perdure checkout
    build/venv/bin/python tests/e2e/support/stored_format.py build/perdure build/checkout tests/formats/NUMBER

`checkout` is examples/library. The runs reach the test's server through the secret SERVER.
"""

import json
import re
import shutil
import sys
from pathlib import Path

from api import Client
from driver import Perdure
from loopback import Server
from provider_apis import APIS, INSTRUCTIONS, PARAMETERS, TOOLS, provider
from replies import HANG_UP, Reply
from waiting import eventually

PROJECT = Path(__file__).parents[3]
FORMATS = PROJECT / "tests" / "formats"
NIGHTLY = {"schedule": "0 6 1 1 *", "retention": "36500d", "tasks": {"greet": {"value": "{{ run.date }}"}}}
FORKED = {
    "id": "forked",
    "tasks": {
        "look": {"shell": "true"},
        "mail": {"shell": "true", "effect": "once"},
        "vendor": {"dag": "nightly"},
    },
}
# Fields of format 1 that no run here stores.
UNCOVERED_FIELDS = """
    backfill_runs body cache_write_tokens crashes given_params guarded_agent headers input lapsed
    next_poll origin parameters params parts paused progress retry_after reused server stdin
"""


def set_up_world(server):
    """Three providers that look an order up, refund it and say so."""
    for api in APIS:
        provider(server, api, api)
    for tool in (*TOOLS, "chat", "check", "undo"):
        server.tool(tool).always(Reply(f"{tool} is done"))
    server.tool("receipt").always(Reply(status=303, headers={"Location": "/nowhere"}))
    return {"SERVER": server.url}


def url_of(tool):
    return f"{{{{ secrets.SERVER }}}}/{tool}?run={{{{ run.id }}}}"


def fixture_dag(api="openai-chat", refund=None, agent=None, dag=None, **task_keys):
    def tool(name, keys):
        return {
            "description": f"Does {name}.",
            "parameters": PARAMETERS,
            "http": {"url": url_of(name)},
            **keys,
        }

    model = {"api": api, "name": "m", "base_url": f"{{{{ secrets.SERVER }}}}/{api}/v1", "request_retries": 0}
    return {
        "id": "refunds",
        "models": {"main": model | {"price": {"input": 1, "output": 2}}},
        "tools": {TOOLS[0]: tool(TOOLS[0], {"effect": "read"}), TOOLS[1]: tool(TOOLS[1], refund or {})},
        "agents": {
            "support": {"model": "main", "instructions": INSTRUCTIONS, "tools": list(TOOLS), **(agent or {})}
        },
        "tasks": {
            "settle": {"agent": "support", "prompt": "Run <{{ run.id }}>.", **task_keys},
            "report": {"depends_on": "settle", "shell": "echo reported >&2"},
        },
        **(dag or {}),
    }


def keyed_dag(name):
    return fixture_dag(refund={"key": "{{ args.order }}"}, dag={"id": name})


def nested_dag():
    dag = fixture_dag(
        refund={"approval": "always"}, on_interrupt="wait", for_each=["a", "b"], for_each_key="{{ item }}"
    )
    call = {"tool": "support", "arguments": {"input": "Run <{{ run.id }}>."}}
    dag["models"]["lead"] = {"api": "scripted", "answers": [{"calls": [call]}, "Done."]}
    dag["agents"]["lead"] = {"model": "lead", "tools": ["support"]}
    dag["tasks"]["settle"]["agent"] = "lead"
    return dag


def repeating_dag():
    """Its model asks for a refund and a message, and then for the same refund."""
    dag = fixture_dag(on_interrupt="wait")
    refund = {"tool": "issue_refund", "arguments": {"order": "17"}}
    answers = [{"calls": [refund, {"tool": "chat", "arguments": {}}]}, {"calls": [refund]}, "Done."]
    dag["models"]["main"] = {"api": "scripted", "answers": answers}
    dag["tools"]["chat"] = dag["tools"]["issue_refund"] | {"http": {"url": url_of("chat")}}
    dag["agents"]["support"]["tools"].append("chat")
    return dag


def reasoning_dag():
    """Its model first answers with reasoning alone."""
    model = {"api": "scripted", "answers": ["<think>Hm.</think>", "<think>Ah.</think>Done."]}
    return fixture_dag(dag={"models": {"main": model}})


def posting_dag(tool, **task_keys):
    task = {"http": {"url": url_of(tool), "method": "POST"}, "on_interrupt": "wait"}
    return {"id": "refunds", "tasks": {"pay": task | task_keys}}


def command_dag():
    """Its command exits with 1 if the receiver answers with an error."""
    command = ["python3", "-c", "import os, urllib.request as u; u.urlopen(os.environ['URL'])"]
    task = {"command": command, "env": {"URL": url_of("issue_refund")}, "effect": "once", "retries": 1}
    return {"id": "refunds", "tasks": {"pay": task}}


def script_dag():
    """Its own process asks the model, looks the order up, waits to refund it, and asks again."""
    script = """
send() { python3 -c 'import sys, urllib.request as u; u.urlopen(u.Request(sys.argv[1], sys.argv[2].encode(), {"x-api-key": sys.argv[3]}))' "$@"; }
ask() { send "$OPENAI_BASE_URL/chat/completions" "{\\"messages\\": [{\\"role\\": \\"$1\\", \\"content\\": \\"Run <$PERDURE_RUN_ID>.\\"}]}" "$OPENAI_API_KEY"; }
call='import os, sys, urllib.request as u; u.urlopen("%s/%s?run=%s" % (os.environ["SERVER"], sys.argv[1], os.environ["PERDURE_RUN_ID"]))'
ask user && perdure step lookup -- python3 -c "$call" lookup_order &&
  perdure step refund --approval -- python3 -c "$call" issue_refund && ask assistant
"""
    task = {
        "shell": script,
        "env": {"SERVER": "{{ secrets.SERVER }}"},
        "model": "main",
        "on_interrupt": "wait",
    }
    return {"id": "refunds", "models": fixture_dag()["models"], "tasks": {"settle": task}}


def checked_dag():
    check = {
        "http": url_of("check"),
        "ran_when": "reply.body == 'check is done'",
        "not_ran_when": "reply.status == 404",
    }
    return posting_dag("issue_refund", check=check, timeout="36500d", interrupt_timeout="36500d")


def order_dag():
    """Its first effect has no undo. It is followed by a request, a child run and a script's steps."""
    script = """
perdure step note --undo keep -- true
perdure step book --check 'echo not_ran' --undo true --undo-check 'echo ran' --undo-approval --lands-within 1s -- true
"""
    tasks = {
        "mail": posting_dag("chat")["tasks"]["pay"],
        "pay": posting_dag("issue_refund", depends_on="mail", undo={"http": url_of("undo")})["tasks"]["pay"],
        "vendor": {"dag": "nightly", "depends_on": "pay"},
        "books": {"shell": script, "depends_on": "vendor"},
        "receipt": {"value": "{{ tasks.pay.output }}", "depends_on": "books"},
    }
    return {"id": "orders", "tasks": tasks}


def session_dag():
    """Each turn repeats the one before, so both its calls need approval."""
    answers = [*({"calls": [{"tool": "mail", "arguments": {"n": n}}]} for n in range(2)), "Sent."]
    task = {"agent": "clerk", "prompt": "Write.", "session": "ada", "on_interrupt": "wait"}
    return {
        "id": "chats",
        "budgets": {"monthly": {"cost": 1, "per": "month"}},
        "models": {"main": {"api": "scripted", "answers": answers}},
        "tools": {"mail": {"http": {"url": url_of("chat")}, "parameters": {"type": "object"}}},
        "agents": {"clerk": {"model": "main", "tools": ["mail"]}},
        "tasks": {
            "scan": {"shell": "printf %%PDF-1.7", "output": "file"},
            "settle": task | {"depends_on": "scan", "attachments": "{{ tasks.scan.output }}"},
        },
    }


def waiting_dags():
    """A parent whose child needs two approvals for a callback, and runs that take turns to wait for a signal."""
    refund = {
        "approvers": ["ana", "bo"],
        "approvals": 2,
        "wait_for": {"signal": "settled", "timeout": "36500d"},
    }
    tasks = {
        "nap": {"sleep": "1ms"},
        "dawn": {"sleep": "2020-03-01T06:00:00Z"},
        "plan": {"ask": {"question": "Which plan?", "schema": {"enum": ["pro"]}}},
        "vendor": {"dag": "child", "timeout": "36500d", "depends_on": ["nap", "dawn", "plan"]},
    }
    paid = {"wait_for": {"signal": "paid", "key": "{{ run.id }}"}}
    child = fixture_dag(refund=refund, on_interrupt="wait", dag={"id": "child"})
    del child["tasks"]["report"]  # Its folder will be gone.
    return {
        "parent": {
            "timeout": "36500d",
            "concurrency": {"key": "all"},
            "output": "{{ tasks.plan.output }}",
            "tasks": tasks,
        },
        "child": child,
        "turns": {"concurrency": {"key": "all"}, "tasks": {"paid": paid}},
        "doubt": {"tasks": {"pay": posting_dag("issue_refund")["tasks"]["pay"] | paid}},
    }


class Author:
    def __init__(self, perdure, server):
        self.perdure, self.server = perdure, server
        self.api = Client(perdure.data)

    def start(self, run, dag):
        """The file is said to be in /, which every machine has for its commands to run in."""
        self.api("startRun", run_id=run, file={"path": "/refunds.json", "document": dag})

    def rest(self, run, dag):
        self.start(run, dag)
        return self.api.ended(run)

    def runs_that_rest(self):
        gated, refund = {"approval": "always"}, self.server.tool("issue_refund")
        self.rest("success", keyed_dag("keyed"))
        self.rest("purged", keyed_dag("forgotten"))
        self.api("purge", run_id="purged")
        self.rest("corrected", reasoning_dag())
        self.rest("deferred", fixture_dag(refund=gated))
        for api in APIS:
            self.rest(f"waiting-{api}", fixture_dag(api, gated, on_interrupt="wait"))
        asked = {each["task"]: each["id"] for each in self.rest("waiting-nested", nested_dag())["interrupts"]}
        self.api("approveInterrupt", asked["settle[a]"], arguments={"order": "18"}, by="ana", note="not 17")
        eventually(
            lambda: self.api.ended("waiting-nested").states["settle[a]"] == "success", "the first instance"
        )
        guard = {"name": "promises", "stage": "output", "match": "Refunded", "action": "require_approval"}
        self.rest("waiting-guardrail", fixture_dag(agent={"guardrails": [guard]}, on_interrupt="wait"))
        self.rest("waiting-script", script_dag())
        refund.next(HANG_UP)
        self.rest("waiting-unknown", fixture_dag(on_interrupt="wait"))
        self.rest("expired", fixture_dag(refund=gated, on_interrupt="wait", interrupt_timeout="10ms"))
        self.perdure.ended("expired")
        self.api("markTask", "expired", "settle", state="success", output="Refunded by hand.")
        self.perdure.ended("expired")
        self.rest("cancelled", fixture_dag(refund=gated, on_interrupt="wait"))
        self.api("cancelRun", "cancelled")
        refund.next(Reply(status=429))
        self.rest("failed", fixture_dag(refund={"on_error": "fail"}))
        refund.next(Reply(status=429))
        self.rest("retried", fixture_dag(refund={"on_error": "fail"}, retries=1, retry_delay=0))
        refund.next(Reply(status=500))
        self.rest("failed-command", command_dag())
        refund.next(Reply(status=409))
        self.rest("waiting-repeat", repeating_dag())
        self.server.tool("receipt").next(Reply(status=429))
        self.rest("failed-receipt", posting_dag("receipt", success_status=[303]))

    def runs_that_wait_for_events(self, url):
        perdure = self.perdure
        ana, bo = (
            Client(url, self.api("createToken", name=name, role="approver")["token"])
            for name in ("ana", "bo")
        )
        perdure("trigger", "parent", "--run-id", "parent", "--wait", code=3)
        [child] = perdure.json("answer", "parent-i1", "--value", "pro", "--wait", code=3).task("vendor")[
            "children"
        ]
        perdure("cancel", "parent", "--wait")
        perdure("retry", "parent", "--wait", code=3)
        for approver in (ana, bo):
            approver("approveInterrupt", perdure.status(child).interrupt["id"])
        eventually(lambda: "waits for signal settled" in perdure.status("parent")["reason"], "the callback")
        perdure("signal", "paid", "turn-1", "--id", "first")
        for number, code in ((1, 0), (2, 3)):
            perdure("trigger", "turns", "--run-id", f"turn-{number}", "--wait", code=code)
        perdure("trigger", "turns", "--run-id", "turn-3")
        self.server.tool("issue_refund").next(HANG_UP)
        perdure("trigger", "doubt", "--run-id", "doubt", "--wait", code=3)

    def runs_with_remedies(self):
        perdure = self.perdure
        for run in ("undoing", "undone"):
            self.rest(run, order_dag())
        asked = perdure.json("undo", "undoing", "--wait", code=3).interrupt
        perdure("approve", asked["id"], "--wait", code=3)
        perdure("undo", "undone", "pay", "--wait")
        perdure("undo", "undone", "vendor", "--wait")
        perdure("mark", "undone", "pay", "success", "--output", "by hand", "--wait", code=1)
        self.server.tool("issue_refund").next(HANG_UP)
        self.rest("checked", checked_dag())
        self.server.tool("check").always(Reply(status=404))
        self.server.tool("issue_refund").next(HANG_UP)
        self.start("checking", checked_dag())
        perdure.wait_until("pay", "up_for_retry", "checking")

    def forks(self):
        self.rest("forked", FORKED)
        more = ["--from-step", "1", "--task", "look", "--live", "look", "--pretend", "mail=sent"]
        self.perdure("fork", "forked", "--run-id", "fork", *more)

    def a_run_that_was_compacted(self):
        answers = [
            {"text": "word " * 200, "calls": [{"tool": "mail", "arguments": {"n": n}}]} for n in range(6)
        ]
        mail = {"command": ["true"], "parameters": {"type": "object"}, "approval": "args.n == 5"}
        dag = {
            "id": "letters",
            "models": {"main": {"api": "scripted", "answers": [*answers, "Sent."]}},
            "tools": {"mail": mail},
            "agents": {"clerk": {"model": "main", "tools": ["mail"], "context": {"max_tokens": 1000}}},
            "tasks": {"write": {"agent": "clerk", "prompt": "Write to all.", "on_interrupt": "wait"}},
        }
        self.perdure("run", self.perdure.write(dag, "letters.json"), "--run-id", "compacted", code=3)

    def runs_of_a_session(self):
        """The first has an attachment, the second a message and an open question, and the third is queued."""
        dag = session_dag()
        self.rest("turn-one", dag)
        self.rest("turn-two", dag)
        self.api("tellTask", "turn-two", "settle", text="Be brief.")
        self.perdure("reject", "turn-two-i1", "--wait", code=3)
        self.start("turn-three", dag)
        self.perdure.wait_until("settle", "waiting", "turn-three")

    def a_child_that_its_parent_retried(self):
        self.perdure.write({"id": "flaky", "tasks": {"try": {"shell": "! mkdir tried"}}}, "flaky.json")
        dag = {"id": "patient", "tasks": {"call": {"dag": "flaky", "retries": 1, "retry_delay": 0}}}
        self.perdure("run", self.perdure.write(dag, "patient.json"), "--run-id", "patient")

    def a_run_whose_item_changed(self):
        self.perdure.write(posting_dag("issue_refund", for_each=[{"order": 17}]), "orders.json")
        self.perdure("run", "orders.json", "--run-id", "waiting-item")
        self.perdure.write(posting_dag("issue_refund", for_each=[{"order": 17, "late": True}]), "orders.json")
        self.perdure("clear", "waiting-item", "--wait", code=3)

    def a_run_that_was_cleared(self):
        dag = {"id": "chores", "tasks": {"mail": {"shell": "true", "effect": "once"}, "old": {"value": 1}}}
        self.perdure.write(dag, "chores.json")
        self.perdure("run", "chores.json", "--run-id", "cleared")
        dag["tasks"]["new"] = dag["tasks"].pop("old")
        self.perdure.write(dag, "chores.json")
        self.perdure("clear", "cleared", "--repeat-effects", "--wait")

    def runs_under_way(self):
        refund = self.server.tool("issue_refund")
        self.api("sizePool", "closed", size=0)
        self.start("queued", fixture_dag(pool="closed"))
        self.server.tool("chat").always(Reply(status=503))
        notify = [{"on": ["run_success"], "http": {"url": url_of("chat")}}]
        self.rest("notifying", fixture_dag(dag={"notify": notify}))
        self.rest(
            "expiring",
            fixture_dag(
                refund={"approval": "always"},
                on_interrupt="wait",
                interrupt_timeout="15s",
                on_interrupt_timeout="reject",
            ),
        )
        refund.next(Reply(status=429))
        self.start("retrying", fixture_dag(refund={"on_error": "fail"}, retries=1, retry_delay="15s"))
        self.perdure.wait_until("settle", "up_for_retry", "retrying")
        for run, tool in zip(("running-read", "running-once"), TOOLS, strict=True):
            hold = self.server.tool(tool).hold_next()
            self.start(run, fixture_dag())
            hold.wait()

    def write(self, checkout, target):
        perdure = self.perdure
        daemon = perdure.serve({})
        self.rest("held", fixture_dag(refund={"approval": "always"}, on_interrupt="wait"))
        self.rest("released", fixture_dag(refund={"approval": "always"}, on_interrupt="wait"))
        perdure("backup", "backup")
        daemon.stop()
        shutil.rmtree(perdure.data)
        perdure("restore", "backup")
        perdure("resume", "released", code=3)
        checkout("start", "program", code=3)

        daemon = perdure.serve({"nightly": NIGHTLY} | waiting_dags(), "--listen", "127.0.0.1:0")
        perdure("pause", "nightly")
        token = self.api("createToken", name="auditor", role="viewer")["token"]
        self.a_run_that_was_cleared()
        self.a_run_whose_item_changed()
        self.a_run_that_was_compacted()
        self.runs_of_a_session()
        self.a_child_that_its_parent_retried()
        self.runs_that_rest()
        self.runs_that_wait_for_events(daemon.url)
        self.forks()
        self.runs_with_remedies()
        self.runs_under_way()
        daemon.process.kill()  # So that the last commits are only in the write-ahead log.

        shutil.copytree(perdure.data / "store", target / "store", ignore=shutil.ignore_patterns("LOCK"))
        shutil.copytree(perdure.folder / "backup", target / "backup")
        (target / "export.jsonl").write_text(perdure("export", "success").out)
        runs = {run: self.describe(run) for run in sorted(perdure.runs())}
        (target / "expected.json").write_text(json.dumps({"token": token, "runs": runs}, indent=1) + "\n")
        assert (runs["expiring"]["state"], runs["retrying"]["tasks"]["settle"]["state"]) == (
            "waiting",
            "up_for_retry",
        )
        check_coverage("".join(perdure("export", run).out for run in runs))

    def describe(self, run):
        return facts_of(self.perdure, run) | {"head": self.perdure.json("verify", run)["head"]}


def check_coverage(exports):
    """A new type of record or a new field needs a run that stores it."""
    source = (PROJECT / "journal/record_fields.hpp").read_text()
    types = set(re.findall(r'PERDURE_STORED\(\w+, "(\w+)"', source))
    missing = types - set(re.findall(r'"content":\{"type":"(\w+)"', exports))
    assert missing == {"process", "http", "code", "sleep", "signal", "question", "child"}, (
        missing
    )  # No records.
    missing = set(re.findall(r'\bf\("(\w+)"', source)) - set(re.findall(r'"(\w+)":', exports))
    missing -= set(UNCOVERED_FIELDS.split())
    assert not missing, missing


def facts_of(perdure, run):
    """What every later build must show of a stored run. The wording of messages is free to change."""
    status = perdure.status(run)
    facts = {
        key: status[key] for key in ("dag", "state", "held", "purged_at", "created_at", "ended_at", "params")
    }
    facts["interrupts"] = [
        [each[key] for key in ("id", "kind", "tool", "arguments")] for each in status["interrupts"]
    ]
    facts["tasks"] = {
        task["id"]: {
            **{key: task[key] for key in ("state", "attempts", "output")},
            "error": task["error"] and task["error"]["type"],
            "usage": " ".join(
                str(task["usage"][key]) for key in ("model_calls", "input_tokens", "tool_calls", "cost")
            ),
            "steps": " ".join(f"{name}:{fate}" for name, fate in perdure.steps(task["id"], run)),
        }
        for task in status["tasks"]
    }
    return facts


def main(binary, checkout, target):
    folder = Path("/tmp/perdure-format")  # It is stored, so it says nothing of who made the fixture.
    folder.mkdir()
    target.mkdir(parents=True)
    binary = Path(shutil.copy(binary, folder))  # A step's undo stores its path too.
    try:
        with Server() as server, Perdure(binary, folder) as perdure, Perdure(checkout, folder) as program:
            perdure.env |= set_up_world(server)
            Author(perdure, server).write(program, target)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main(*(Path(word).absolute() for word in sys.argv[1:]))
