"""MCP calls over HTTP that the Agents SDK or Strands makes, counted at the server."""

import json
import threading

import pytest
from hosted import FRAMEWORKS, Provider, support_dag
from replies import Reply, asks, provider_error, says
from waiting import PATIENCE

each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)

BUY = asks(("buy", {"item": 1}))
STREAM = {"Content-Type": "text/event-stream"}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "shop", "version": "1"},
    },
    "tools/list": {
        "tools": [
            {"name": name, "inputSchema": {"type": "object", "required": ["item"]}}
            for name in ("buy", "look")
        ]
    },
    "tools/call": {"content": [{"type": "text", "text": "Bought."}]},
}


def rpc(status=200, **members):
    return lambda request: Reply({"jsonrpc": "2.0", "id": request.json["id"], **members}, status)


def rpc_error(code, status=200):
    return rpc(status, error={"code": code, "message": "No."})


def shop(server, *firsts, together=False):
    """Its first calls get those replies, perhaps only once all have come. Returns the calls' arguments, as they come."""
    calls, replies = [], list(firsts)
    all_came = threading.Barrier(len(firsts) if together else 1, timeout=PATIENCE)

    def reply(request):
        if request.method != "POST" or "id" not in request.json:
            return Reply("", 202 if request.method == "POST" else 405)
        method = request.json["method"]
        behaviour = rpc(result=RESULTS[method]) if method in RESULTS else rpc_error(-32601)
        if method == "tools/call":
            calls.append(request.json["params"]["arguments"])
            behaviour = replies.pop(0) if replies else behaviour
            all_came.wait()
        return behaviour(request) if callable(behaviour) else behaviour

    server.tool("mcp").always(reply)
    return calls


def closes(request):
    """Both frameworks take this for a reason to send a call again."""
    return rpc(error={"code": -32000, "message": "Connection closed"})(request)


@each_framework
def test_the_framework_does_not_resend_a_once_call(perdure, server, framework):
    calls = shop(server, closes)
    provider = Provider(server, support=[BUY])

    status = perdure.run(support_dag(server, framework, {"mcp": "http"}), code=1)

    assert status.error("settle")["type"] == "ToolOutcomeUnknownError"
    assert (len(calls), provider.turns()) == (1, [1])


@each_framework
def test_the_framework_still_resends_a_read(perdure, server, framework):
    calls = shop(server, closes)
    provider = Provider(server, support=[asks(("look", {"item": 1})), says("Done.")])

    perdure.run(support_dag(server, framework, {"mcp": "http"}))

    assert (len(calls), provider.told()) == (2, ["Bought."])


IN_DOUBT = {
    "504": Reply("<html>", 504, {"Content-Type": "text/html"}),
    "524": Reply("", 524),
    "303": Reply("", 303, {"Location": "/receipt"}),
    "202": Reply("", 202),
    "a page": Reply("<html>", headers={"Content-Type": "text/html"}),
    "cut JSON": Reply('{"jsonrpc": "2.0", "res'),
    "a cut event": Reply('data: {"jsonrpc": "2.0", "res\n\n', headers=STREAM),
    "an internal error": rpc_error(-32603),
    "an internal error in a 400": rpc_error(-32603, 400),
}
PROOF = [
    Reply("", 429),
    rpc_error(-32602),
    lambda request: Reply(f"data: {json.dumps(rpc_error(-32602)(request).body)}\n\n", headers=STREAM),
]


@pytest.mark.parametrize(
    ("framework", "kinds"),
    [("agents", IN_DOUBT), ("strands", IN_DOUBT), ("agents-0.20", ["504"]), ("agents-0.20", ["303"])],
)
def test_a_reply_that_proves_nothing_leaves_the_outcome_unknown(perdure, server, framework, kinds):
    """One answer makes all the calls, to spare a process for each. Version 0.20 sends only one at a time."""
    replies = [IN_DOUBT[kind] for kind in kinds]
    calls = shop(server, *replies, together=True)
    provider = Provider(server, support=[asks(*(("buy", {"item": item}) for item in range(len(replies))))])

    status = perdure.run(
        support_dag(server, framework, {"mcp": "http", "named": {"buy": {"parallel": True}}}), code=1
    )

    assert [each["kind"] for each in status["interrupts"]] == ["outcome_unknown"] * len(replies)
    assert (len(calls), provider.turns()) == (len(replies), [1])


@each_framework
def test_after_proof_a_model_may_make_the_call_again(perdure, server, framework):
    busy = (
        [] if framework == "agents-0.20" else [Reply("", 503, {"Retry-After": "1"})]
    )  # A 5xx ends its session.
    calls = shop(server, *(replies := PROOF + busy))
    provider = Provider(server, support=[*[BUY] * (len(replies) + 1), says("Done.")])

    perdure.run(support_dag(server, framework, {"mcp": "http"}))

    assert (len(calls), provider.told()[-1]) == (len(replies) + 1, "Bought.")


@each_framework
def test_after_an_error_result_a_model_may_correct_its_call_but_not_repeat_it(perdure, server, framework):
    calls = shop(server, rpc(result={"content": [{"type": "text", "text": "Sold out."}], "isError": True}))
    other = ("buy", {"item": 2})
    provider = Provider(server, support=[asks(("buy", {"item": 1}), other), asks(other), BUY])
    provider.once["support", 2] = provider_error(500)
    dag = support_dag(server, framework, {"mcp": "http"}, on_interrupt="wait", retries=1, retry_delay="0s")

    assert perdure.run(dag, code=3).interrupt["arguments"] == {"item": 1}

    assert (calls, provider.turns()) == ([{"item": 1}, {"item": 2}], [1, 2, 2, 3])
    assert provider.told()[0] == "Sold out."
