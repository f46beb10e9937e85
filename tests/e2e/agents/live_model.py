"""A real model behind llama.cpp's server. Only `./dev test-live` runs these."""

import os
import re
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest
from dags import agent_dag
from replies import Reply
from waiting import eventually

TEMPLATE = Path(__file__).parents[2] / "live" / "tools.jinja"
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))
APIS = ["openai-chat", "openai-responses", "anthropic"]


def read(url):
    try:
        with LOOPBACK.open(url) as response:
            return response.read().decode()
    except OSError:
        return None


def tokens_written(llama):
    """By the server's own count."""
    return int(re.search(r"^llamacpp:tokens_predicted_total (\d+)", read(f"{llama}/metrics"), re.M)[1])


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [os.environ["LLAMA_SERVER"], "--model", os.environ["LLAMA_MODEL"], "--offline", "--metrics"]
    command += [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--ctx-size",
        "4096",
        "--parallel",
        "1",
        "--threads",
        "1",
    ]
    command += ["--jinja", "--chat-template-file", str(TEMPLATE)]
    with (tmp_path_factory.mktemp("llama") / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        eventually(lambda: read(f"http://127.0.0.1:{port}/health"), f"llama-server, whose log is {log.name}")
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def model_at(llama, api, settings, **keys):
    limit = "max_output_tokens" if api == "openai-responses" else "max_tokens"
    settings = {"temperature": 0, limit: 300, **settings}
    return {"api": api, "name": "smollm2", "base_url": f"{llama}/v1", "settings": settings, **keys}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_no_recorded_answer_is_asked_for_again_after_a_kill(perdure, server, llama, api, stream):
    order = {"type": "object", "properties": {"order": {"enum": ["17", "18"]}}, "required": ["order"]}
    dag = agent_dag(server, {"lookup_order": {"effect": "idempotent", "parameters": order}})
    # A model this small calls a tool only when it must, which is in its first turn.
    choice = {"type": "any"} if api == "anthropic" else "required"
    dag["models"]["main"] = model_at(llama, api, {"tool_choice": choice}, stream=stream)
    dag["agents"]["support"] |= {"instructions": "", "stop_when": "turns >= 2"}
    tool = server.tool("lookup_order")
    tool.always(Reply("Check order 18."))
    hold = tool.hold_next()
    at_start = tokens_written(llama)
    process = perdure.start_run(dag)
    hold.wait()
    process.signal(signal.SIGKILL)
    process.finish(None)
    before_kill = tokens_written(llama) - at_start

    status = perdure.json("resume", "r1", code=None)

    answers = [step for step in perdure.journal("settle")["steps"] if step["kind"] == "model"]
    # Left to itself it may ramble, but the server must take the history.
    error = status.task("settle")["error"]
    assert error is None or error["type"] in ("ModelTruncatedError", "InvalidOutputError"), error
    assert answers[0]["status"] == "replayed" and len(answers) > 1
    assert status["saved"]["output_tokens"] == before_kill > 0
    after_kill = sum(step["usage"]["output_tokens"] for step in answers[1:])
    assert tokens_written(llama) - at_start == before_kill + after_kill
    assert tool.keys[0] == tool.keys[1]


@pytest.mark.parametrize("api", APIS)
def test_a_result_that_the_server_refuses_as_too_long_is_compacted(perdure, server, llama, api):
    dag = agent_dag(server, {"lookup_order": {"effect": "read"}})
    dag["tools"]["lookup_order"]["parameters"] = {
        "type": "object",
        "properties": {"order": {"enum": ["17"]}},
        "required": ["order"],
    }
    choice = {"type": "any"} if api == "anthropic" else "required"
    dag["models"]["main"] = model_at(llama, api, {"tool_choice": choice})
    dag["agents"]["support"] |= {"instructions": "", "stop_when": "turns >= 2"}
    server.tool("lookup_order").always(Reply("The order was sent on time. " * 2000))

    perdure.run(dag, code=None)

    steps = perdure.journal("settle")["steps"]
    assert steps[2]["error"]["type"] == "ModelContextError" and steps[3]["kind"] == "compaction"
    # Left to itself it may ramble, but the server must take the request.
    assert any(step["usage"]["output_tokens"] > 0 for step in steps[4:] if step["kind"] == "model")


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])  # The Responses API has no `stop`.
def test_a_session_goes_on_past_a_summary_that_the_model_wrote(perdure, llama, api):
    # So small a model goes on with a summary for ever.
    one_sentence = {"stop_sequences" if api == "anthropic" else "stop": ["."]}
    dag = {
        "id": "chat",
        "params": {"text": None},
        "models": {"main": model_at(llama, api, one_sentence)},
        "agents": {"friend": {"model": "main", "context": {"max_tokens": 1000}}},
        "tasks": {"reply": {"agent": "friend", "prompt": "{{ params.text }}", "session": "ada"}},
    }
    steps = []
    for number in range(8):
        text = (
            f"text=Note {number}: "
            + "The parcel left the depot on time. " * 16
            + "Answer with one word: is it late?"
        )
        perdure.run(dag, "--param", text, run=f"r{number}", code=None)
        steps += perdure.journal("reply", f"r{number}")["steps"]

    asked = [step for step in steps if step["kind"] == "model" and step["usage"]["output_tokens"]]
    assert asked[1]["usage"]["input_tokens"] > asked[0]["usage"]["input_tokens"] + 100
    first_summary = next(at for at, step in enumerate(asked) if step.get("summarizes") and step.get("text"))
    assert any("summarizes" not in step for step in asked[first_summary:])


def test_its_answer_reaches_the_next_task_typed(perdure, llama):
    verdict = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    dag = {
        "models": {"main": model_at(llama, "openai-chat", {}, structured_output=True)},
        "agents": {"judge": {"model": "main", "output_schema": verdict | {"additionalProperties": False}}},
        "tasks": {
            "ask": {"agent": "judge", "prompt": "Is 2 more than 1?"},
            "use": {"depends_on": "ask", "value": "{{ not tasks.ask.output.ok }}"},
        },
    }

    status = perdure.run(dag)

    assert status.task("use")["output"] is (not status.task("ask")["output"]["ok"])
