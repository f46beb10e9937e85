"""However a secret is cut up or spelt on its way in, no part of it is kept or shown anywhere."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from api import Api
from api_spec import OPERATIONS
from dags import agent_dag
from mcp_peers import mcp_dag
from replies import Reply, asks, completion, says
from stored import file_bytes, store_content
from waiting import eventually

# Each of its four words survives any escaping, and is too long to turn up by chance.
WORDS = ["Zq81xV", "Kd07hT", "Wn39Lp", "Rc62sY"]
SECRET = '{}"{}/{}&{}!'.format(*WORDS)
HALVES = [SECRET[:13], SECRET[13:]]
TWICE_ESCAPED = json.dumps({"body": json.dumps({"t": SECRET})})
EVENT_STREAM = {"Content-Type": "text/event-stream"}


def leaky(how):
    command = [sys.executable, "-S", str(Path(__file__).parents[1] / "support" / "leaky_tool.py"), how]
    return {"command": command, "env": {"T": "{{ secrets.T }}"}}


def trickle(text, size=7):
    for start in range(0, len(text), size):
        yield text[start : start + size].encode()
        time.sleep(0.001)


def chat_stream(deltas):
    events = [json.dumps({"choices": [{"delta": delta}]}) for delta in deltas]
    events += [json.dumps({"choices": [{"delta": {}, "finish_reason": "stop"}]}), "[DONE]"]
    return Reply(trickle("".join(f"data: {event}\n\n" for event in events), 61), headers=EVENT_STREAM)


def everything_shown(perdure, server, dag):
    """Runs the DAG's task `work` under a daemon. Returns all that could be learnt of it, by where."""
    hook = server.tool("hook")
    post = {"url": hook.url, "headers": {"X-Token": "{{ secrets.T }}"}}
    notify = [{"on": ["interrupt", "task_failed", "run_failed", "run_success"], "http": post}]
    perdure.env["T"] = SECRET
    api = Api(perdure, {"job": dag | {"id": "job", "notify": notify}})
    client, shown = api.local, {}

    with client.listen(run="r1", task="work") as events, ThreadPoolExecutor() as thread:
        told = thread.submit(list, events)
        try:
            status = client.finish("job", "r1")
            eventually(lambda: hook.count, "a notification")
            ids = {"run": "r1", "task": "work", "dag": "job", "interrupt": "r1-i1", "other": "r1"}
            ids["sha256"] = "0" * 64
            for name, operation in OPERATIONS.items():
                if operation.method == "GET" and name not in ("streamEvents", "getOpenApi"):
                    shown[name] = client.request(name, *map(ids.get, operation.parameters("path"))).body
            shown["startRun"] = client("startRun", dag="job", run_id="r1")
            for name in ("retryRun", "clearRun"):
                shown[name] = client.request(name, "r1", dry_run=True).body
            for view in (["status", "r1"], ["inbox"], ["logs", "r1", "work"], ["journal", "r1", "work"]):
                shown[view[0]] = perdure(*view)
            for interrupt in status["interrupts"]:
                for name, inputs in (("rejectInterrupt", {}), ("resolveInterrupt", {"outcome": "ran"})):
                    shown[name] = client.request(name, interrupt["id"], note=SECRET, **inputs).body
            client.ended("r1")
            shown["markTask"] = client.request("markTask", "r1", "work", state="failed", note=SECRET).body
            for name in ("resumeRun", "cancelRun"):
                shown[name] = client.request(name, "r1").body
            shown["export"] = perdure("export", "r1")
            shown["verify"] = perdure("verify")
            shown["backup"] = perdure("backup", "backup")
            shown["the open store's files"] = file_bytes(perdure.data)
        finally:
            shown["the daemon's log"] = api.daemon.stop()
        shown["streamEvents"] = told.result()

    shown["the store"] = store_content(perdure.data)
    perdure("restore", "backup", "--data", "restored")
    shown["the backup"] = store_content(perdure.folder / "restored") + file_bytes(perdure.folder / "backup")
    shown["notifications and other requests"] = [request.body for request in server.requests]
    return {where: repr(what) for where, what in shown.items()}


def leaks(shown):
    return {
        where: text[max(0, at - 80) : at + 80]
        for where, text in shown.items()
        for word in WORDS
        if (at := text.find(word)) >= 0
    }


def check(perdure, server, dag):
    shown = everything_shown(perdure, server, dag)

    assert leaks(shown) == {}
    assert "***" in shown["the store"].replace('"note":"***[masked:T]"', ""), "the secret never came"


def as_agent(server, *answers, api="openai-chat", **tools):
    dag = agent_dag(server, tools)
    dag["tasks"] = {"work": dag["tasks"]["settle"]}
    if api == "openai-chat":
        server.model().script(*answers)
    else:
        server.tool("provider").next(*answers)
        dag["models"]["main"] |= {"api": api, "base_url": server.tool("provider").url}
    return dag


def test_a_value_that_is_not_masked_is_found_everywhere(perdure, server):
    """Reversed, it passes the mask, and its words are found again in the reversed findings."""
    task = {
        "shell": 'for _ in 1 2 3; do echo "$R"; done | tee /dev/stderr; false',
        "env": {"R": SECRET[::-1]},
    }

    shown = everything_shown(perdure, server, {"tasks": {"work": task}})

    found = leaks({where: text[::-1] for where, text in shown.items()})
    places = [
        "getRun",
        "getLogs",
        "streamEvents",
        "logs",
        "the daemon's log",
        "notifications and other requests",
    ]
    assert {*places, "export", "the open store's files", "the store", "the backup"} <= found.keys()


def test_the_store_is_searched_unpacked(perdure):
    text = "needle " * 100

    perdure.run({"tasks": {"a": {"value": text}}})

    assert text.encode() in store_content(perdure.data)
    assert text.encode() not in file_bytes(perdure.data)


@pytest.mark.parametrize("how", ["stdout", "stderr", "both", "log_limit", "error_tail", "killed"])
def test_what_a_task_prints(perdure, server, how):
    check(perdure, server, {"tasks": {"work": leaky(how)}})


@pytest.mark.parametrize(
    ("how", "effect"), [("both", "read"), ("stderr", "read"), ("killed", "read"), ("killed", "once")]
)
def test_what_a_tool_prints(perdure, server, how, effect):
    check(
        perdure,
        server,
        as_agent(server, asks(("leak", {})), says("Done."), leak=leaky(how) | {"effect": effect}),
    )


def test_output_that_is_not_the_json_it_should_be(perdure, server):
    check(perdure, server, {"tasks": {"work": leaky("stdout") | {"output": "json"}}})


@pytest.mark.parametrize("status", [200, 500])
def test_an_http_reply_in_chunks(perdure, server, status):
    server.tool("leak").always(Reply(trickle(f"{SECRET} {TWICE_ESCAPED}"), status))

    check(perdure, server, {"tasks": {"work": {"http": server.tool("leak").url}}})


@pytest.mark.parametrize("output", ["text", "none"])
def test_an_http_error_that_is_abbreviated(perdure, server, output):
    """Wherever the cut falls, one of the three has it in the middle of a secret."""
    server.tool("leak").next(*(Reply("." * shift + SECRET * 9000, 500) for shift in (0, 9, 18)))
    task = {"http": server.tool("leak").url, "output": output, "retries": 2, "retry_delay": 0}

    check(perdure, server, {"tasks": {"work": task}})


@pytest.mark.parametrize(
    "reply",
    [
        lambda text: Reply({"error": {"message": text}}, 500),
        lambda text: says("", text),
        lambda text: Reply(text, 502),
    ],
    ids=["error", "ending", "page"],
)
def test_a_providers_error_that_is_abbreviated(perdure, server, reply):
    dag = as_agent(server, says("Done."))
    dag["defaults"]["retries"] = 2
    server.model().at_turn(1, *(reply("." * shift + SECRET * 300) for shift in (0, 9, 18)))

    check(perdure, server, dag)


def call_in_deltas():
    arguments = json.dumps({"t": SECRET, "nested": TWICE_ESCAPED})
    first = {"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "pay"}}]}
    return [first, *({"tool_calls": [{"index": 0, "function": {"arguments": each}}]} for each in arguments)]


STREAMS = {
    "text": [{"content": each} for each in SECRET],
    "reasoning": [{"reasoning_content": each} for each in SECRET] + [{"content": "Done."}],
    "reasoning parts": [
        {"reasoning_details": [{"type": "reasoning.text", "index": index, "text": half}], "content": "."}
        for index, half in enumerate(HALVES)
    ],
    "arguments": call_in_deltas(),
}


@pytest.mark.parametrize("member", STREAMS)
def test_the_deltas_of_a_stream(perdure, server, member):
    check(
        perdure,
        server,
        as_agent(server, chat_stream(STREAMS[member]), says("Done."), pay={"approval": "always"}),
    )


def parts(kind, key="text"):
    return [{"type": kind, key: half} for half in HALVES]


DONE = {"type": "text", "text": "Done."}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
ANSWERS = {
    "chat text": ("openai-chat", completion({"content": parts("text")}, "stop")),
    "chat thinking": ("openai-chat", completion({"content": [*parts("thinking", "thinking"), DONE]}, "stop")),
    "chat reasoning": (
        "openai-chat",
        completion({"content": "Done.", "reasoning_details": parts("reasoning.text")}, "stop"),
    ),
    "chat escaped twice": (
        "openai-chat",
        completion({"content": TWICE_ESCAPED, "reasoning": TWICE_ESCAPED}, "stop"),
    ),
    "anthropic text": ("anthropic", Reply({"content": parts("text"), "stop_reason": "end_turn"})),
    "anthropic thinking": (
        "anthropic",
        Reply({"content": [*parts("thinking", "thinking"), DONE], "stop_reason": "end_turn"}),
    ),
    "responses summary": (
        "openai-responses",
        Reply(
            {"status": "completed", "output": [{"type": "reasoning", "summary": parts("summary_text")}, SAID]}
        ),
    ),
}


@pytest.mark.parametrize("kind", ANSWERS)
def test_the_parts_of_an_answer(perdure, server, kind):
    api, reply = ANSWERS[kind]

    check(perdure, server, as_agent(server, reply, api=api))


@pytest.mark.parametrize("how", ["reply", "blocks", "error", "stderr", "killed", "killed_replying"])
def test_what_an_mcp_server_writes(perdure, server, how):
    check(perdure, server, mcp_dag(server, leaky(f"mcp_{how}"), ("leak", {})))
