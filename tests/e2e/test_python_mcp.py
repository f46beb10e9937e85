"""MCP calls over HTTP that the Agents SDK or Strands makes, counted at the server."""

import pytest
from hosted import FRAMEWORKS, Provider, support_dag
from replies import Reply, asks, says

pytestmark = pytest.mark.parametrize("framework", FRAMEWORKS)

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


def shop(server, first):
    """Its first call gets that reply. Returns the arguments of the calls, as they come."""
    calls = []

    def reply(request):
        if request.method != "POST" or "id" not in request.json:
            return Reply("", 202 if request.method == "POST" else 405)
        method = request.json["method"]
        behaviour = rpc(result=RESULTS[method]) if method in RESULTS else rpc_error(-32601)
        if method == "tools/call":
            calls.append(request.json["params"]["arguments"])
            behaviour = first if len(calls) == 1 else behaviour
        return behaviour(request) if callable(behaviour) else behaviour

    server.tool("mcp").always(reply)
    return calls


def closes(request):
    """Both frameworks take this for a reason to send a call again."""
    return rpc(error={"code": -32000, "message": "Connection closed"})(request)


def test_the_framework_does_not_resend_a_once_call(perdure, server, framework):
    calls = shop(server, closes)
    provider = Provider(server, support=[BUY])

    status = perdure.run(support_dag(server, framework, {"mcp": "http"}), code=1)

    assert status.error("settle")["type"] == "ToolOutcomeUnknownError"
    assert (len(calls), provider.turns()) == (1, [1])


def test_the_framework_still_resends_a_read(perdure, server, framework):
    calls = shop(server, closes)
    provider = Provider(server, support=[asks(("look", {"item": 1})), says("Done.")])

    perdure.run(support_dag(server, framework, {"mcp": "http"}))

    assert (len(calls), provider.told()) == (2, ["Bought."])
