"""Official clients reach their provider through the engine, which journals, limits and replays their calls."""

import itertools
import json
import sys
import threading

import pytest
from hosted import BARE, HERE, REAL_KEY, gateway_dag, script_task
from provider_apis import APIS, provider
from replies import asks, provider_error, says
from stored import store_content
from waiting import PATIENCE, eventually

RETRY = {"retries": 1, "retry_delay": "0s"}


def numbered(server):
    """No two answers are the same, so a replayed one can be told from a new one."""
    numbers = itertools.count(1)
    server.tool("provider").always(lambda _: says(f"answer {next(numbers)}"))
    return server.tool("provider")


@pytest.mark.parametrize("how", ["whole", "stream"])
@pytest.mark.parametrize("api", APIS)
def test_each_api_is_forwarded_counted_and_replayed(perdure, server, api, how):
    endpoint = provider(server, api)
    task = {"command": [sys.executable, str(HERE / "programs/clients.py"), api, how], **RETRY}

    task = perdure.run(gateway_dag(server, task, api, api_key_env="KEY"), env={"KEY": REAL_KEY}).task(
        "settle"
    )

    assert (task["output"], task["attempts"]) == ("Let me look…\nIt is due.", 2)
    assert endpoint.count == task["usage"]["model_calls"] == task["saved"]["model_calls"] == 2
    assert (task["usage"]["input_tokens"], task["usage"]["output_tokens"]) == (20, 6)
    headers = endpoint.requests[0].headers
    assert REAL_KEY in (headers["x-api-key"] or headers["Authorization"])
    assert headers["anthropic-beta"] == ("b1" if api == "anthropic" else None)
    first = perdure.journal("settle")["steps"][1]
    assert (first["prompt"], first["text"], first["status"]) == ("Go on.", "Let me look…", "replayed")


def test_twenty_concurrent_calls_replay_without_the_provider(perdure, server):
    together = threading.Barrier(20, timeout=PATIENCE)
    endpoint = numbered(server)

    def wait_for_the_others(_):
        together.wait()

    endpoint.next(*[wait_for_the_others] * 20)
    source = """
import asyncio, json, os, random, sys, openai
async def main():
    client = openai.AsyncOpenAI()
    async def ask(n):
        await asyncio.sleep(random.random() / 20)
        reply = await client.chat.completions.create(model="m", messages=[{"role": "user", "content": f"q{n % 10}"}])
        return [n % 10, reply.choices[0].message.content]
    return sorted(await asyncio.gather(*map(ask, range(20))))
print(json.dumps(asyncio.run(main())), file=open("answers", "a"))
sys.exit(not os.path.exists("mended"))
"""
    perdure.run(gateway_dag(server, script_task(server, source)), code=1)
    perdure.write("", "mended")

    perdure("retry", "r1")

    first, second = map(json.loads, perdure.lines("answers"))
    assert first == second and len({answer for _, answer in first}) == 20
    assert endpoint.count == 20


def test_the_real_key_never_reaches_the_process(perdure, server):
    server.tool("provider").always(provider_error(401, f"bad key {REAL_KEY}"))
    source = (
        BARE
        + "print(os.environ, say('hi'), file=open('seen', 'w')); print(os.environ['OPENAI_API_KEY']); sys.exit(1)"
    )
    dag = gateway_dag(server, script_task(server, source, retries=2), api_key_env="KEY")

    task = perdure.run(
        dag, env={"KEY": REAL_KEY, "COPY": REAL_KEY, "OPENAI_API_KEY": "sk-another"}, code=1
    ).task("settle")

    [seen] = perdure.lines("seen")
    assert "bad key ***" in seen and REAL_KEY not in seen and "sk-another" not in seen
    assert (task["error"]["type"], task["attempts"]) == ("ModelAuthenticationError", 1)
    stored = store_content(perdure.data)
    assert REAL_KEY.encode() not in stored and b"perdure_step_" not in stored


def test_a_limit_fails_the_task_even_if_the_script_goes_on(perdure, server):
    endpoint = numbered(server)
    source = BARE + "print([say(str(n)) for n in range(5)][-1], file=open('last', 'w'))"

    status = perdure.run(
        gateway_dag(server, script_task(server, source, limits={"turns": 3}, retries=1)), code=1
    )

    assert (status.error("settle")["type"], endpoint.count) == ("LimitExceededError", 3)
    assert "LimitExceededError" in perdure.lines("last")[0]


def test_only_a_changed_request_is_sent_again(perdure, server):
    endpoint = numbered(server)
    source = (
        BARE
        + "say('same'); say(os.environ['PERDURE_ATTEMPT']); say('same too'); sys.exit(os.environ['PERDURE_ATTEMPT'] == '1')"
    )

    perdure.run(gateway_dag(server, script_task(server, source, **RETRY)))

    assert [body["messages"][0]["content"] for body in endpoint.arguments] == ["same", "1", "same too", "2"]
    [change] = perdure.journal("settle")["supersessions"]
    assert (change["cause"], change["changed"], change["steps"]) == ("diverged", ["history"], [3])


def test_an_answer_that_its_client_gave_up_on_is_not_paid_for_again(perdure, server):
    endpoint = numbered(server)
    first = endpoint.hold_next()
    source = (
        BARE
        + """
import socket
if os.environ["PERDURE_ATTEMPT"] == "1":
    socket.setdefaulttimeout(0.5)
    for _ in range(2):
        try: say("hi")
        except OSError: pass
    open("gave_up", "w")
    sys.exit(1)
print(say("hi")["choices"][0]["message"]["content"])
"""
    )
    running = perdure.start_run(gateway_dag(server, script_task(server, source, **RETRY)))
    eventually((perdure.folder / "gave_up").exists, "the client to give up")
    first.release()

    running.finish(0)

    assert (perdure.status().task("settle")["output"], endpoint.count) == ("answer 1", 1)


def test_requests_within_a_step_are_limited_and_not_paid_for_again(perdure, server):
    endpoint = numbered(server)
    first = endpoint.hold_next()
    source = (
        BARE
        + """
import socket
within = {"Perdure-Step": str(step({"kind": "model", "name": "m", "request": {"part": 1}})["step"])}
socket.setdefaulttimeout(0.5)
for _ in range(2):
    try: sys.exit(say("hi", within))
    except OSError: pass
socket.setdefaulttimeout(None)
open("gave_up", "w")
for text in ("hi", "more", "too much"):
    print(say(text, within), file=open("seen", "a"))
"""
    )
    running = perdure.start_run(gateway_dag(server, script_task(server, source, limits={"turns": 2})))
    eventually((perdure.folder / "gave_up").exists, "the client to give up")
    first.release()

    running.finish(1)

    for line, words in zip(
        perdure.lines("seen"), ("answer 1", "answer 2", "LimitExceededError"), strict=True
    ):
        assert words in line
    assert endpoint.count == perdure.status().task("settle")["usage"]["model_calls"] == 2


def test_a_call_is_made_once_whichever_answer_asked_for_it(perdure, server):
    server.tool("provider").always(asks(("refund", {"order": 17})))
    slow = server.tool("provider").hold_next()
    source = (
        BARE
        + """
import socket
socket.setdefaulttimeout(0.5 if os.environ["PERDURE_ATTEMPT"] == "1" else None)
try: say("slow")
except OSError: pass
socket.setdefaulttimeout(None)
say("fast")
reply = step({"name": "refund", "arguments": {"order": 17}})
print(reply["verdict"], file=open("verdicts", "a"))
if reply["verdict"] == "go":
    step({"outcome": "succeeded"}, f"/{reply['step']}/finish")
    sys.exit(1)
"""
    )

    running = perdure.start_run(gateway_dag(server, script_task(server, source, **RETRY)))
    eventually(lambda: perdure.lines("verdicts"), "the refund")
    slow.release()

    running.finish(0)

    assert perdure.lines("verdicts") == ["go", "replay"]


def test_an_approval_may_be_given_while_an_answer_is_awaited_for_a_process_that_has_ended(perdure, server):
    endpoint = numbered(server)
    first = endpoint.hold_next()
    source = (
        BARE
        + """
import socket
if not os.path.exists("asked"):
    socket.setdefaulttimeout(0.5)
    try: say("hi")
    except OSError: pass
    socket.setdefaulttimeout(None)
    step({"name": "pay", "approval": "always"})
    open("asked", "w")
    sys.exit()
print(say("hi")["choices"][0]["message"]["content"])
"""
    )
    dag = gateway_dag(server, script_task(server, source, on_interrupt="wait"))
    perdure.serve({"own": dag})
    perdure.trigger("own")
    eventually((perdure.folder / "dags/asked").exists, "the question")
    eventually(lambda: perdure.journal("settle")["steps"][0]["outcome"] == "failed", "its end to be recorded")
    perdure("approve", "r1-i1")

    first.release()

    assert (perdure.ended().task("settle")["output"], endpoint.count) == ("answer 1", 1)


def test_a_cut_off_answer_replays_like_any_other(perdure, server):
    server.tool("provider").always(says("Once upon a", "length"))
    source = BARE + "say('a tale'); sys.exit(os.environ['PERDURE_ATTEMPT'] == '1')"

    perdure.run(gateway_dag(server, script_task(server, source, **RETRY)))

    assert server.tool("provider").count == 1


def test_a_beta_header_is_part_of_the_request(perdure, server):
    endpoint = numbered(server)
    source = BARE + "n = os.environ['PERDURE_ATTEMPT']; say('hi', {'OpenAI-Beta': n}); sys.exit(n == '1')"

    perdure.run(gateway_dag(server, script_task(server, source, **RETRY)))

    assert [request.headers["OpenAI-Beta"] for request in endpoint.requests] == ["1", "2"]


def test_requests_that_rely_on_the_providers_state_are_refused(perdure, server):
    source = (
        BARE
        + """
bodies = [{"previous_response_id": "r"}, {"conversation": "c"}, {"background": True}, {"input": [{"type": "item_reference", "id": "i"}]}]
print(json.dumps([ask(body, "/responses") for body in bodies] + [ask({}, "/embeddings"), ask([])]))
"""
    )
    *stateful, other, listed = perdure.run(
        gateway_dag(server, script_task(server, source, output="json"))
    ).task("settle")["output"]

    for (status, error), name in zip(
        stateful, ("previous_response_id", "conversation", "background", "item_reference"), strict=True
    ):
        assert status == 400 and f"`{name}` relies on state that the provider keeps" in error["message"]
    assert (other[0], listed[0], server.requests) == (404, 400, [])


def test_twice_the_turns_store_twice_the_bytes(perdure, server):
    numbered(server)
    source = (
        BARE
        + """
history = []
for turn in range(int(os.environ["PERDURE_RUN_ID"])):
    history.append({"role": "user", "content": os.urandom(400).hex()})
    history.append(ask({"messages": history})["choices"][0]["message"])
"""
    )
    sizes = []
    for turns in ("40", "80"):
        perdure.run(gateway_dag(server, script_task(server, source, limits={"turns": 100})), run=turns)
        sizes.append(len(perdure("export", turns).out))

    assert 1.8 < sizes[1] / sizes[0] < 2.05


def test_a_secret_in_a_request_is_sent_but_not_stored(perdure, server):
    endpoint = numbered(server)
    task = script_task(server, BARE + "say(os.environ['PIN'])")
    task["env"]["PIN"] = "{{ secrets.PIN }}"

    perdure.run(gateway_dag(server, task), env={"PIN": "open-sesame"})

    assert endpoint.arguments[0]["messages"][0]["content"] == "open-sesame"
    assert b"open-sesame" not in store_content(perdure.data)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"model": "mian"}, 'did you mean "main"'),
        ({"model": "demo"}, "the gateway needs a provider"),
        ({"limits": {"cost": 1}}, 'has no "price"'),
    ],
)
def test_a_model_that_the_gateway_cannot_use_is_a_files_error(perdure, server, change, problem):
    dag = gateway_dag(server, {"shell": "true", **change})
    dag["models"]["demo"] = {"api": "scripted", "answers": ["Hi."]}

    assert problem in perdure.refusal("run", perdure.write(dag), code=2)["message"]


def test_the_clients_version_and_workspace_are_passed_on_and_cost_no_answer(perdure, server):
    endpoint = provider(server, "anthropic")
    source = """
import anthropic, os
first = not os.path.exists("tried")
open("tried", "w").close()
headers = {"anthropic-version": "2023-06-01", "anthropic-workspace-id": "w1"} if first else {}
anthropic.Anthropic(default_headers=headers).messages.create(model="m", max_tokens=9, messages=[{"role": "user", "content": "Hi"}])
raise SystemExit(first)
"""

    perdure.run(gateway_dag(server, script_task(server, source, **RETRY), "anthropic"))

    [request] = endpoint.requests
    assert (request.headers["anthropic-version"], request.headers["anthropic-workspace-id"]) == (
        "2023-06-01",
        "w1",
    )
