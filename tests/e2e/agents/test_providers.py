"""Each provider's API through the binary, against servers on the loopback interface."""

import json
import re
import threading
import time
from pathlib import Path

import pytest
from provider_apis import (
    APIS,
    EVENTS,
    REPLIES,
    TURNS,
    event_stream,
    history_of,
    model_at,
    provider,
    provider_dag,
    turn_of,
)
from replies import Reply, provider_error, says
from waiting import PATIENCE, eventually

every_api = pytest.mark.parametrize("api", APIS)
plain_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def answer_in(api, history):
    """The answers in a history, as the provider wrote them."""
    if api == "openai-responses":
        return [item for item in history if "id" in item]
    answers = [entry for entry in history if entry["role"] == "assistant"]
    return answers if api == "openai-chat" else [block for answer in answers for block in answer["content"]]


def answer_at(api, turn):
    reply = REPLIES[api](turn, *TURNS[turn - 1])
    return reply.get("output") or reply.get("content") or [reply["choices"][0]["message"]]


@every_api
@plain_and_streamed
def test_signed_reasoning_goes_back_unchanged_from_another_process(perdure, server, api, stream):
    model = provider(server, api)
    dag = provider_dag(server, model_at(model, api, stream=stream))
    dag["tools"]["issue_refund"]["approval"] = "always"
    dag["tasks"]["settle"]["on_interrupt"] = "wait"

    paused = perdure.run(dag, code=3)
    task = perdure.json("approve", paused.interrupt["id"]).task("settle")

    assert (task["state"], task["output"]) == ("success", "Refunded.")
    assert [task["usage"][key] for key in ("model_calls", "input_tokens", "output_tokens")] == [3, 30, 9]
    assert server.tool("issue_refund").arguments == [{"order": "17"}]
    _, before, after = model.requests
    assert after.body.startswith(before.body.removesuffix(b"]}"))
    assert answer_in(api, history_of(after)) == answer_at(api, 1) + answer_at(api, 2)
    assert after.json.get("stream", False) == stream
    assert model.requests[0].connection == before.connection


@every_api
@plain_and_streamed
def test_a_server_may_ignore_whether_a_stream_was_asked_for(perdure, server, api, stream):
    model = model_at(provider(server, api, stream=not stream), api, stream=stream)
    assert perdure.run(provider_dag(server, model)).task("settle")["output"] == "Refunded."


@every_api
def test_no_call_runs_from_a_stream_that_breaks_off(perdure, server, api):
    model = provider(server, api)
    events = list(EVENTS[api](REPLIES[api](1, *TURNS[0])))[:-1]
    model.next(
        event_stream(events), event_stream([*events, {"type": "error", "error": {"type": "billing_error"}}])
    )
    dag = provider_dag(server, model_at(model, api, stream=True))

    assert perdure.run(dag, code=1).error("settle")["type"] == "ModelUnavailableError"
    assert perdure.json("retry", "r1", code=1).error("settle")["type"] == "ModelQuotaError"
    assert server.tool("lookup_order").count == 0
    assert perdure.json("retry", "r1").task("settle")["output"] == "Refunded."


def test_a_paused_turn_is_sent_back_for_the_model_to_go_on(perdure, server):
    model = provider(server, "anthropic")
    paused = REPLIES["anthropic"](1, "Searching", None) | {"stop_reason": "pause_turn"}
    model.next(Reply(paused))

    assert (
        perdure.run(provider_dag(server, model_at(model, "anthropic"))).task("settle")["output"]
        == "Refunded."
    )
    assert history_of(model.requests[1])[1:] == [{"role": "assistant", "content": paused["content"]}]


@pytest.mark.parametrize(("first", "second"), list(zip(APIS, APIS[1:] + APIS[:1], strict=True)))
def test_reasoning_goes_back_only_to_the_model_that_wrote_it(perdure, server, first, second):
    main, spare = provider(server, first), provider(server, second, "spare")
    main.next(lambda _: None, provider_error(429, "insufficient_quota"))
    dag = provider_dag(server, model_at(main, first, fallback="spare"))
    dag["models"]["spare"] = model_at(spare, second)

    assert perdure.run(dag).task("settle")["output"] == "Refunded."
    assert ([turn_of(request) for request in main.requests], spare.count) == ([1, 2, 3], 1)
    assert re.findall(rb"signature\d", spare.requests[0].body) == []
    assert re.findall(rb"signature\d", main.requests[2].body) == [b"signature1"]


def test_azure_gets_its_key_header_and_its_query(perdure, server):
    endpoint = provider(server, "openai-chat")
    url = f"{endpoint.url}/openai/deployments/d?api-version=2024-10-21"
    model = model_at(endpoint, "openai-chat", base_url=url, headers={"api-key": "{{ secrets.AZURE_KEY }}"})

    perdure.run(
        provider_dag(server, model), env={"AZURE_KEY": "azure-key", "OPENAI_API_KEY": "not-for-azure"}
    )

    request = endpoint.requests[0]
    assert request.path == "/provider/openai/deployments/d/chat/completions?api-version=2024-10-21"
    assert (request.headers["api-key"], request.headers["Authorization"]) == ("azure-key", None)


@every_api
def test_requests_go_through_the_proxy_unless_the_host_is_exempt(perdure, server, api):
    # A proxy is asked for "http://host/path", so the test's server finds the endpoint with the empty name.
    direct, proxy = provider(server, api), provider(server, api, "")
    proxy.next(Reply(REPLIES[api](1, "By proxy.", None)))
    dag = provider_dag(server, model_at(direct, api))

    assert perdure.run(dag, env={"http_proxy": server.url}).task("settle")["output"] == "By proxy."
    assert proxy.requests[0].path.startswith(f"{direct.url}/v1/")
    perdure.run(dag, run="r2", env={"http_proxy": server.url, "no_proxy": "127.0.0.1"})
    assert (proxy.count, direct.count) == (1, 3)


def asking_dag(model, count):
    tasks = {"ask": {"agent": "a", "for_each": list(range(count)), "prompt": "Number {{ item }}"}}
    return {"models": {"main": model}, "agents": {"a": {"model": "main"}}, "tasks": tasks}


def test_max_concurrency_is_shared_by_the_runs_of_all_dags(perdure, server):
    model, permits = server.model(), threading.Semaphore(0)
    model.script(lambda _: says("Hi") if permits.acquire(timeout=PATIENCE) else None)
    dag = asking_dag(model.definition(max_concurrency=2), 3)
    perdure.serve({"one": dag, "two": dag})
    for name in ("one", "two"):
        perdure.trigger(name, run=name)
        eventually(
            lambda name=name: list(perdure.status(name).states.values()).count("running") >= 1,
            "its tasks to start",
        )

    for answered in range(6):
        out = min(answered + 2, 6)
        eventually(lambda out=out: model.count >= out, f"{out} requests")
        perdure.status("two")  # The daemon has done what was due.
        assert model.count == out
        permits.release()
    assert [perdure.ended(name)["state"] for name in ("one", "two")] == ["success", "success"]


def test_one_rate_limit_pauses_every_task_on_that_model(perdure, server):
    model = server.model()
    model.script(says("Hi"))
    model.at_turn(1, provider_error(429, headers={"Retry-After": "3600"}))
    dag = asking_dag(model.definition(max_concurrency=1, request_retries=2), 4)
    perdure.serve({"one": dag, "two": dag})

    for name in ("one", "two"):
        perdure.trigger(name, run=name)
        assert "ModelRateLimitError" in json.dumps(perdure.ended(name))
    assert model.count == 1


def test_after_a_short_pause_requests_leave_in_their_order(perdure, server):
    model = server.model()
    model.script(says("Hi"))
    model.at_turn(1, provider_error(429, headers={"retry-after-ms": "20"}))

    perdure.run(asking_dag(model.definition(max_concurrency=1, request_retries=1), 3))

    prompts = [request.json["messages"][0]["content"] for request in model.requests]
    assert prompts == ["Number 0", "Number 0", "Number 1", "Number 2"]


def test_every_snippet_of_the_page_on_models_is_valid(perdure):
    page = (Path(__file__).parents[3] / "docs" / "models.md").read_text()
    snippets = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    snippets = [
        text if "agents:" in text else text + "agents: {helper: {model: main}}\n" for text in snippets
    ]
    rest = "tasks: {t: {agent: helper, prompt: Hi}}\n"

    perdure("validate", *(perdure.write(text + rest, f"s{i}.yaml") for i, text in enumerate(snippets)))

    for name in [
        "OpenAI",
        "Anthropic",
        "Amazon Bedrock",
        "Vertex AI",
        "Azure OpenAI",
        "Gemini",
        "Mistral",
        "DeepSeek",
        "Groq",
        "OpenRouter",
        "Ollama",
        "vLLM",
        "llama.cpp",
    ]:
        assert f"### {name}\n\n```yaml\n" in page


def slow_stream(piece, count):
    """Anthropic's events, with `count` of this one among them, 50 ms apart."""
    events = list(EVENTS["anthropic"](REPLIES["anthropic"](3, "Refunded.", None)))
    for event in [*events[:-3], *[piece] * count, *events[-3:]]:
        yield f"data: {json.dumps(event)}\n\n".encode()
        time.sleep(0.05 * (event is piece))


@pytest.mark.parametrize(
    ("piece", "code"),
    [
        ({"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "."}}, 0),
        ({"type": "ping"}, 1),
    ],
    ids=["output", "pings"],
)
def test_a_stream_outlasts_the_timeout_only_while_it_delivers(perdure, server, piece, code):
    endpoint = server.tool("provider")
    endpoint.always(lambda _: Reply(slow_stream(piece, 100), headers={"Content-Type": "text/event-stream"}))

    status = perdure.run(
        provider_dag(server, model_at(endpoint, "anthropic", stream=True, timeout="3s")), code=code
    )

    assert endpoint.count == 1
    if code == 0:
        assert status.task("settle")["output"] == "Refunded." + "." * 100
    else:
        assert "no more of the answer came for 3s" in status.task("settle")["error"]["message"]


@pytest.mark.parametrize("api", APIS)
def test_a_union_at_a_tools_root_is_not_sent_and_is_still_checked(perdure, server, api):
    endpoint = provider(server, api)
    dag = provider_dag(server, model_at(endpoint, api) | {"name": "gpt-5.5"})
    union = {"type": "object", "anyOf": [{"properties": {"sku": {"type": "string"}}, "required": ["sku"]}]}
    dag["tools"]["issue_refund"]["parameters"] = union

    perdure.run(dag)

    tool = endpoint.requests[0].json["tools"][1]
    sent = tool.get("input_schema") or tool.get("function", tool)["parameters"]
    assert "anyOf" not in sent and list(sent["properties"]) == ["sku"]
    assert server.tool("issue_refund").count == 0
