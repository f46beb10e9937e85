"""Agents whose conversations outgrow the model's window, and what a long one costs."""

import hashlib
import json
import re

import pytest
from postgres import on_both_stores
from provider_apis import APIS, REPLIES, history_of, model_at
from replies import Reply
from waits import kill_and_serve, short_lease

TOO_LONG = {
    "anthropic": {"type": "invalid_request_error", "message": "prompt is too long: 9 tokens > 8 maximum"},
    "openai-chat": {"code": "context_length_exceeded", "message": "Too long."},
    "openai-responses": {"code": "context_length_exceeded", "message": "Too long."},
}


def parts_of(request):
    """The history's entries, with an entry's own blocks and calls after it."""
    for entry in history_of(request):
        yield entry
        yield from entry["content"] if isinstance(entry.get("content"), list) else []
        yield from entry.get("tool_calls", [])


class Provider:
    """It calls a tool for `turns` turns, refuses a request over `window` bytes, and signs its reasoning."""

    def __init__(self, server, api, turns, window=None, words=0):
        self.api, self.turns, self.window, self.words = api, turns, window, words
        self.answered, self.summaries, self.refusals = [], 0, 0
        self.prefixes = {}
        self.endpoint = server.tool("provider")
        self.endpoint.always(self.reply)

    def reply(self, request):
        if self.window and len(request.body) > self.window:
            self.refusals += 1
            return Reply({"error": TOO_LONG[self.api]}, 400)
        if "tools" not in request.json:
            self.summaries += 1
            return Reply(REPLIES[self.api](0, f"Summary {self.summaries}.", None))
        if fault := self.fault_in(request):
            return Reply({"error": {"message": fault}}, 400)
        turn = 1 + max(map(int, re.findall(r"<turn (\d+)>", request.body.decode())), default=0)
        self.answered.append(turn)
        self.prefixes[turn] = (len(history_of(request)), self.digest(request, None))
        tool = None if turn > self.turns else "issue_refund" if turn % 10 == 0 else "lookup_order"
        text = json.dumps(REPLIES[self.api](turn, f"<turn {turn}>" + " word" * self.words, tool))
        return Reply(json.loads(text.replace("17", str(turn)) if turn % 10 == 0 else text))

    def digest(self, request, entries):
        shown = [request.json.get(key) for key in ("system", "instructions", "tools")]
        return hashlib.sha256(json.dumps([shown, history_of(request)[:entries]]).encode()).hexdigest()

    def fault_in(self, request):
        for turn in map(int, re.findall(r'"signature(\d+)"', request.body.decode())):
            entries, digest = self.prefixes[turn]
            if self.digest(request, entries) != digest:
                return f"the signature of turn {turn} is of another prefix"
        parts = list(parts_of(request))
        kinds = ("tool_use", "function", "function_call")
        calls = [part.get("call_id") or part["id"] for part in parts if part.get("type") in kinds]
        results = [part.get("tool_use_id") or part.get("tool_call_id") for part in parts]
        results += [part["call_id"] for part in parts if part.get("type") == "function_call_output"]
        return None if calls == [each for each in results if each] else "a call has no result"


def long_dag(server, provider, result_bytes=4000, **agent):
    server.tool("lookup_order").always(Reply("record " * (result_bytes // 7)))
    tools = {
        "lookup_order": {
            "parameters": {"type": "object"},
            "http": server.tool("lookup_order").url,
            "effect": "read",
        },
        "issue_refund": {"parameters": {"type": "object"}, "http": server.tool("issue_refund").url},
    }
    return {
        "id": "long",
        "models": {"main": model_at(provider.endpoint, provider.api)},
        "tools": tools,
        "agents": {"clerk": {"model": "main", "instructions": "Settle them.", "tools": list(tools), **agent}},
        "tasks": {"settle": {"agent": "clerk", "prompt": "Go.", "limits": {"turns": 2000}}},
    }


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("context", [None, {"max_tokens": 8000}], ids=["no setting", "max_tokens"])
def test_an_agent_outlives_its_window(perdure, server, api, context):
    provider = Provider(server, api, turns=60, window=60_000, words=150)

    status = perdure.run(long_dag(server, provider, context=context))

    assert provider.answered == list(range(1, 62))
    assert provider.summaries > 0 and (provider.refusals == 0) == bool(context)
    assert status.task("settle")["usage"]["model_calls"] == 61 + provider.summaries
    assert server.tool("issue_refund").count == 6
    assert r"turn 10: issue_refund {\"order\":\"10\"}: done" in provider.endpoint.requests[-1].body.decode()
    shown = perdure("journal", "r1", "settle").out
    assert "summarizes: Summary 1." in shown and "a summary up to turn" in shown


@on_both_stores
def test_a_kill_costs_no_recorded_answer_or_summary(perdure, server):
    provider = Provider(server, "anthropic", turns=45, window=40_000, words=150)
    daemon = perdure.serve({"long": long_dag(server, provider)}, *short_lease(perdure))
    server.tool("lookup_order").next(*[lambda _: None] * 35)
    hold = server.tool("lookup_order").hold_next()
    perdure.trigger("long")
    hold.wait()
    summaries = provider.summaries

    kill_and_serve(perdure, daemon)
    hold.release()

    assert perdure.ended()["state"] == "success"
    assert summaries > 0 and provider.answered == list(range(1, 47))
    steps = perdure.journal("settle")["steps"]
    assert sum(step.get("summarizes", False) for step in steps) == provider.summaries
    assert server.tool("issue_refund").count == 4
    perdure("verify", "r1")


def test_a_long_conversation_with_claude_costs_under_a_fifth_with_the_cache(perdure, server):
    provider = Provider(server, "anthropic", turns=49)
    cached = {}

    def bill(request):
        """Four bytes a token. A request that asks for it caches its prefix, for any that begins with that."""
        reply = provider.reply(request)
        tokens = len(request.body) // 4
        entries = len(history_of(request))
        read = max((cached.get(provider.digest(request, count), 0) for count in range(entries)), default=0)
        reply.body["usage"] = {"input_tokens": tokens, "output_tokens": 20}
        if "cache_control" in request.json:
            cached[provider.digest(request, entries)] = tokens
            counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": tokens - read}
            reply.body["usage"] |= {"input_tokens": 0, **counts}
        return reply

    provider.endpoint.always(bill)
    dag = long_dag(server, provider, 6000, instructions="policy text " * 1000)
    dag["models"]["main"]["price"] = {"input": 3, "output": 15}
    with_cache = perdure.run(dag).task("settle")["usage"]["cost"]
    dag["models"]["main"]["settings"] = {"cache_control": None}
    without = perdure.run(dag, run="r2").task("settle")["usage"]["cost"]

    print(f"${with_cache:.2f} with the cache, and ${without:.2f} without")
    assert with_cache < without / 5


def test_a_context_that_names_no_model_is_refused(perdure, server):
    dag = long_dag(
        server, Provider(server, "anthropic", 1), context={"summarize_with": "mian", "max_tokens": 5}
    )

    refused = perdure("validate", perdure.write(dag), code=2)

    assert 'did you mean "main"' in refused.out + refused.err and "max_tokens" in refused.out + refused.err
