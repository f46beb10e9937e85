"""Text is shown as a model writes it, and nothing that could be acted on is passed on early."""

import json
import sys
import threading

import pytest
from api import Api
from chatting import chat_model, desk_dag
from cluster import NO_RUNS
from hosted import BARE, HERE, gateway_dag, script_task
from provider_apis import APIS, EVENTS, REPLIES, event_stream, model_at
from replies import Reply
from waiting import PATIENCE, eventually

SECRET = "sk-spread-over-chunks"
TYPES = "delta,released"


def events_of(api, text, tool=None):
    events = list(EVENTS[api](REPLIES[api](1, text, tool)))
    if api == "openai-responses":
        halves = text[: len(text) // 2], text[len(text) // 2 :]
        events[4:4] = [{"type": "response.output_text.delta", "delta": half} for half in halves]
    return events


class Writer:
    """Streams an answer, and stops after the second half of its text until it is told to go on."""

    def __init__(self, api, text, tool=None, breaks=False):
        self.has_paused, self.go_on, self.breaks = threading.Event(), threading.Event(), breaks
        events = events_of(api, text, tool)
        end = json.dumps(text[len(text) // 2 :])
        cut = next(at + 1 for at, event in enumerate(events) if end in json.dumps(event))
        self.parts = [
            event_stream(events[:cut]),
            event_stream(events[cut:], "data: [DONE]\n\n" * (api == "openai-chat")),
        ]

    def __call__(self, _):
        return Reply(self._chunks(), headers=self.parts[0].headers)

    def _chunks(self):
        yield self.parts[0].encoded()
        self.has_paused.set()
        self.go_on.wait(PATIENCE)
        if not self.breaks:
            yield self.parts[1].encoded()


def streaming(server, api, *answers, **model):
    dag = desk_dag(server)
    dag["models"]["main"] = model_at(chat_model(server), api, stream=True, **model)
    chat_model(server).next(*answers)
    return dag


def read_until(events, text):
    deltas = []
    for event in events:
        deltas.append(event)
        if "".join(delta["text"] for delta in deltas).endswith(text):
            return deltas
    raise AssertionError(deltas)


def all_text(api):
    with api.local.listen(run="r1", type=TYPES) as events:
        api.local("startRun", dag="desk", run_id="r1")
        return "".join(event.get("text", "") for event in events.until(type="released"))


@pytest.mark.parametrize("kind", APIS)
def test_text_comes_before_the_answer_ends_and_is_not_journaled(perdure, server, kind):
    writer = Writer(kind, "Good morning!")
    api = Api(perdure, {"desk": streaming(server, kind, writer)})
    with api.local.listen(run="r1", type=TYPES) as events:
        api.local("startRun", dag="desk", run_id="r1")
        deltas = read_until(events, "Good morning!")
    writer.go_on.set()

    assert [delta["index"] for delta in deltas] == list(range(len(deltas)))
    assert {(delta["task"], delta["attempt"], delta["step"]) for delta in deltas} == {("settle", 1, 1)}
    assert api.local.ended("r1").task("settle")["output"] == "Good morning!"
    assert perdure("export", "r1").out.count('"type":"delta"') == 0


def test_a_secret_is_masked_across_chunks(perdure, server):
    perdure.env["KEY"] = SECRET
    answer = event_stream(events_of("anthropic", f"It is {SECRET}, sk-"))
    api = Api(perdure, {"desk": streaming(server, "anthropic", answer, api_key_env="KEY")})
    text = all_text(api)
    assert text == api.local.ended("r1").task("settle")["output"] and "spread" not in text


def test_a_second_try_resets_the_text(perdure, server):
    broken, whole = Writer("anthropic", "Wrong start", breaks=True), Writer("anthropic", "Anew")
    api = Api(perdure, {"desk": streaming(server, "anthropic", broken, whole, request_retries=1)})
    with api.local.listen(run="r1", type=TYPES) as events:
        api.local("startRun", dag="desk", run_id="r1")
        first = read_until(events, "Wrong start")
        broken.go_on.set()
        second = read_until(events, "Anew")
    whole.go_on.set()
    assert [delta["reset"] for delta in first + second].count(True) == 1
    assert second[0]["reset"] and second[0]["index"] == len(first)


def test_an_output_guardrail_holds_the_text_back(perdure, server):
    dag = streaming(server, "anthropic", event_stream(events_of("anthropic", "Unchecked words")))
    dag["agents"]["support"]["guardrails"] = [{"name": "judge", "stage": "output", "match": "forbidden"}]
    api = Api(perdure, {"desk": dag})
    assert all_text(api) == "" and api.local.ended("r1")["state"] == "success"


def test_a_late_listener_at_another_daemon_gets_it_all(cluster, perdure, server):
    writer = Writer("anthropic", "Good morning!")
    cluster.write(desk=streaming(server, "anthropic", writer))
    cluster.start("owner")
    other = cluster.start("other", *NO_RUNS)
    perdure.trigger("desk")
    assert writer.has_paused.wait(PATIENCE)
    with other.api.listen(run="r1", type=TYPES) as events:
        assert read_until(events, "Good morning!")[0]["index"] == 0
    writer.go_on.set()


def test_the_terminal_and_logs_show_it_as_text(perdure, server):
    writer = Writer("anthropic", "\x1b]0;title\x07 Good morning!")
    running = perdure.start(
        "run", perdure.write(streaming(server, "anthropic", writer)), "--run-id", "r1", terminal=True
    )
    running.wait_for("Good morning!")
    logs = perdure.start("logs", "r1", "settle", "--follow", terminal=True)
    logs.wait_for("Good morning!")
    writer.go_on.set()
    for result in (running.finish(), logs.finish()):
        assert "\x1b]0;" not in result.out + result.err


READER = (
    BARE
    + """
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
body = json.dumps({"stream": True, "messages": [], "input": [], "max_tokens": 9}).encode()
with open("got", "ab", buffering=0) as got:
    for line in urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + ROUTE, body, headers)):
        got.write(line)
    got.write(b"end of attempt\\n")
sys.exit(os.environ["PERDURE_ATTEMPT"] == "1")
"""
)
ROUTES = dict(zip(APIS, ("/chat/completions", "/responses", "/messages"), strict=True))


def reading(server, api, writer, **model):
    server.tool("provider").always(writer)
    task = script_task(server, READER.replace("ROUTE", repr(ROUTES[api])), retries=1, retry_delay="0s")
    return gateway_dag(server, task, api, **model)


def got(perdure):
    return "\n".join(perdure.lines("got"))


@pytest.mark.parametrize("api", APIS)
def test_the_gateway_passes_text_on_and_holds_the_call_until_it_is_recorded(perdure, server, api):
    writer = Writer(api, "Good morning", "issue_refund")
    rest = writer.parts[1].body
    cut = rest.index("\n\n", rest.index("issue_refund")) + 2
    writer.parts = [
        Reply(writer.parts[0].body + rest[:cut], headers=writer.parts[0].headers),
        Reply(rest[cut:]),
    ]
    running = perdure.start_run(reading(server, api, writer))

    eventually(lambda: '"orning"' in got(perdure), "the text to come")
    assert "issue_refund" not in got(perdure)
    writer.go_on.set()

    running.finish()
    live, replayed, _ = (part.strip() for part in got(perdure).split("end of attempt"))
    assert live == replayed and "issue_refund" in live and server.tool("provider").count == 1


def test_the_gateway_passes_on_no_part_of_a_secret(perdure, server):
    writer = Writer("anthropic", f"It is {SECRET} today")
    writer.go_on.set()
    status = perdure.run(reading(server, "anthropic", writer, api_key_env="KEY"), env={"KEY": SECRET}, code=1)
    assert status.error("settle")["type"] == "MaskedSecretError"
    assert "sk-spread" not in got(perdure) and "over-chunks" not in got(perdure)


@pytest.mark.parametrize("api", APIS)
def test_an_official_client_fails_when_its_stream_breaks_off(perdure, server, api):
    writer = Writer(api, "Good morning", breaks=True)
    writer.go_on.set()
    server.tool("provider").always(writer)
    task = {"command": [sys.executable, str(HERE / "programs/clients.py"), api, "stream"]}
    error = perdure.run(gateway_dag(server, task, api), code=1).error("settle")
    assert "ended before" in error["message"], error


def test_a_secret_that_interleaved_choices_spell_is_neither_passed_on_nor_stored(perdure, server):
    pieces = [SECRET[at : at + 3] for at in range(0, len(SECRET), 3)]
    chunks = [{"index": index, "delta": {"content": piece}} for piece in pieces for index in (0, 1)]
    chunks += [{"index": index, "delta": {}, "finish_reason": "stop"} for index in (0, 1)]
    answer = event_stream([{"choices": [chunk]} for chunk in chunks], "data: [DONE]\n\n")
    perdure.run(reading(server, "openai-chat", answer, api_key_env="KEY"), env={"KEY": SECRET}, code=1)
    assert "spr" not in got(perdure) and '"spr\\"' not in perdure("export", "r1").out
