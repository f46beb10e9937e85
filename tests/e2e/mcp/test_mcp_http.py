"""MCP over Streamable HTTP: sessions, streams, and counting what reaches the server."""

import signal
import socket

import pytest
from mcp_http_shop import BOUGHT, BROKEN_STREAM, BUY, STREAM, Shop, events, response
from mcp_peers import mcp_dag, offered, told
from replies import HANG_UP, Hold, Reply


def test_a_session_is_opened_named_and_ended(perdure, server):
    shop = Shop(server)
    mcp = shop.mcp | {"headers": {"Authorization": "Bearer {{ secrets.KEY }}"}}
    perdure.run(mcp_dag(server, mcp, BUY), env={"KEY": "s3cret-value"})
    assert told(server) == ["Bought."]
    requests = shop.endpoint.requests
    assert [
        (shop.kind(r), r.headers["Mcp-Session-Id"], r.headers["MCP-Protocol-Version"]) for r in requests
    ] == [
        ("server/discover", None, "2026-07-28"),
        ("initialize", None, None),
        ("notifications/initialized", "s1", "2025-06-18"),
        ("tools/list", "s1", "2025-06-18"),
        ("tools/call", "s1", "2025-06-18"),
        ("DELETE", "s1", "2025-06-18"),
    ]
    assert {request.headers["Authorization"] for request in requests} == {"Bearer s3cret-value"}
    (call,) = shop.got("tools/call")
    assert call.headers["Idempotency-Key"] == call.json["params"]["_meta"]["perdure/idempotencyKey"]


def test_a_stateless_server_gets_marked_arguments_as_headers(perdure, server):
    shop = Shop(server, stateless=True)
    marked = {"type": "string", "x-mcp-header": "City"}
    shop.tools = [
        {"name": "buy", "inputSchema": {"properties": {"to": {"properties": {"city": marked}}}}},
        {"name": "odd", "inputSchema": {"properties": {"to": {"items": {"properties": {"city": marked}}}}}},
    ]
    perdure.run(mcp_dag(server, shop.mcp, ("buy", {"to": {"city": "Köln\r\nX: 1"}})))
    assert offered(server) == ["buy"] and 'the tool "odd" is left out' in perdure("logs", "r1", "work").out
    assert [shop.kind(each) for each in shop.endpoint.requests] == [
        "server/discover",
        "tools/list",
        "tools/call",
    ]
    headers = shop.got("tools/call")[0].headers
    assert (headers["Mcp-Method"], headers["Mcp-Name"]) == ("tools/call", "buy")
    assert headers["Mcp-Param-City"] == "=?base64?S8O2bG4NClg6IDE=?="


def test_an_expired_session_is_renewed_and_the_call_sent_to_the_new_one(perdure, server):
    shop = Shop(server)
    shop.calls = [Reply("", 404)]
    perdure.run(mcp_dag(server, shop.mcp, BUY))
    assert told(server) == ["Bought."]
    assert [call.headers["Mcp-Session-Id"] for call in shop.got("tools/call")] == ["s1", "s2"]


def test_a_404_that_answers_the_call_is_no_expired_session(perdure, server):
    shop = Shop(server)
    error = {"code": -32602, "message": "charged, but no receipt"}
    shop.calls = [lambda request: Reply({"jsonrpc": "2.0", "id": request.json["id"], "error": error}, 404)]
    perdure.run(mcp_dag(server, shop.mcp, BUY))
    assert "no receipt" in told(server)[0] and len(shop.got("tools/call")) == 1


def test_a_flood_of_blocks_is_cut_and_says_so(perdure, server):
    shop = Shop(server)
    shop.calls = [lambda request: Reply(response(request, {"content": BOUGHT["content"] * 10_002}))]
    perdure.run(mcp_dag(server, shop.mcp, BUY))
    assert told(server) == ["Bought.\n" * 10_000 + "[2 more blocks left out]"]


def test_a_400_ends_the_session_but_the_call_is_not_resent(perdure, server):
    shop = Shop(server)
    shop.calls = [Reply("no valid session", 400)]
    perdure.run(mcp_dag(server, shop.mcp, BUY, ("buy", {"item": 2})))
    assert "status 400: no valid session" in told(server)[0] and told(server)[1] == "Bought."
    assert [call.headers["Mcp-Session-Id"] for call in shop.got("tools/call")] == ["s1", "s2"]


def test_a_broken_stream_is_resumed_and_a_ping_on_it_answered(perdure, server):
    shop = Shop(server)
    ping = events({"jsonrpc": "2.0", "id": "p", "method": "ping"})
    shop.calls = [Reply(f"id: e1\nretry: 1\n{ping}id: e2\ndata: {{", headers=BROKEN_STREAM)]
    shop.gets = [
        Reply("", 503),
        lambda _: Reply(events(response(shop.got("tools/call")[0], BOUGHT)), headers=STREAM),
    ]
    perdure.run(mcp_dag(server, shop.mcp, BUY))
    assert told(server) == ["Bought."] and len(shop.got("tools/call")) == 1
    assert [get.headers["Last-Event-ID"] for get in shop.got("GET")] == ["e1", "e1"]
    assert [each.json for each in shop.got("response")] == [{"jsonrpc": "2.0", "id": "p", "result": {}}]


@pytest.mark.parametrize(
    ("stateless", "reply", "gets"),
    [
        (False, HANG_UP, []),
        (False, Reply("", 502), []),
        (True, Reply("", 504), []),
        (True, Reply("", 524), []),
        (False, lambda request: Reply(response(request, BOUGHT), 404), []),
        (False, Reply("", 202), []),
        (False, Reply("<html>"), []),
        (False, Reply({"jsonrpc": "2.0", "id": 999, "result": BOUGHT}), []),
        (False, Reply(": thinking\n\n", headers=BROKEN_STREAM), []),
        (True, Reply("id: e1\n\n", headers=STREAM), []),
        (False, Reply("id: e1\nretry: 1\n\n", headers=STREAM), [Reply("", 404)]),
        (False, Reply("id: e1\nretry: 1\n\n", headers=STREAM), [Reply("", 500)] * 3),
    ],
)
def test_a_write_whose_reply_is_lost_is_never_resent(perdure, server, stateless, reply, gets):
    shop = Shop(server, stateless)
    shop.calls, shop.gets = [reply], list(gets)
    status = perdure.run(mcp_dag(server, shop.mcp, BUY, retries=2), code=1)
    assert status.error("work")["type"] == "ToolOutcomeUnknownError"
    assert (len(shop.got("tools/call")), len(shop.got("GET"))) == (1, len(gets))


@pytest.mark.parametrize("stateless", [False, True])
def test_a_write_that_meets_silence_is_cancelled_as_its_generation_says(perdure, server, stateless):
    shop = Shop(server, stateless)
    server.holds.append(hold := Hold())
    shop.calls = [lambda request: hold(request) or HANG_UP]
    mcp = shop.mcp | {"tools": {"buy": {"timeout": "1s"}}}
    status = perdure.run(mcp_dag(server, mcp, BUY, retries=2), code=1)
    assert (
        status.interrupt["kind"] == "outcome_unknown" and "timed out after 1s" in status.interrupt["reason"]
    )
    kinds = [shop.kind(each) for each in shop.endpoint.requests]
    assert kinds[kinds.index("tools/call") + 1 :] == (
        [] if stateless else ["notifications/cancelled", "DELETE"]
    )


@pytest.mark.parametrize(("code", "attempts"), [(401, 1), (403, 1), (404, 1), (307, 1), (429, 2), (503, 2)])
def test_only_a_passing_refusal_is_retried(perdure, server, code, attempts):
    server.tool("mcp").always(lambda request: Reply(f"not for {request.headers['X-Key']}", code))
    mcp = {"url": server.tool("mcp").url, "headers": {"X-Key": "{{ secrets.KEY }}"}}
    status = perdure.run(mcp_dag(server, mcp, retries=1), env={"KEY": "s3cret-value"}, code=1)
    assert f'MCP server "shop": status {code}: not for ***' in status.error("work")["message"]
    assert status.task("work")["attempts"] == attempts


def test_a_server_that_is_down_is_a_passing_fault(perdure, server):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        mcp = {"url": f"http://127.0.0.1:{unheard.getsockname()[1]}/mcp"}
        error = perdure.run(mcp_dag(server, mcp), code=1).error("work")
    assert (error["type"], error["retryable"]) == ("ConnectionError", True)


def hold_the_first_goodbye(server, shop):
    server.holds.append(hold := Hold())

    def reply(request):
        if request.method == "DELETE" and len(shop.got("DELETE")) == 1:
            hold(request)
        return shop.reply(request)

    shop.endpoint.always(reply)
    return hold


def test_a_call_approved_while_its_session_ends_gets_a_new_one(perdure, server):
    shop = Shop(server)
    goodbye = hold_the_first_goodbye(server, shop)
    mcp = shop.mcp | {"tools": {"buy": {"approval": "always"}}}
    engine = perdure.start_run(mcp_dag(server, mcp, BUY, on_interrupt="wait"))
    goodbye.wait()
    assert perdure.json("approve", "r1-i1")["state"] == "success"
    engine.finish(None)
    assert [call.headers["Mcp-Session-Id"] for call in shop.got("tools/call")] == ["s2"]
    assert [each.headers["Mcp-Session-Id"] for each in shop.got("DELETE")] == ["s1", "s2"]


def test_a_kill_while_the_session_ends_keeps_the_answer(perdure, server):
    shop = Shop(server)
    goodbye = hold_the_first_goodbye(server, shop)
    engine = perdure.start_run(mcp_dag(server, shop.mcp, BUY), "--grace", "0s")
    goodbye.wait()
    engine.signal(signal.SIGTERM)
    engine.finish(None)
    assert perdure.status().states == {"work": "success"} and len(shop.got("tools/call")) == 1


def test_a_reply_past_the_limit_is_an_unknown_outcome(perdure, server):
    shop = Shop(server)
    shop.calls = [Reply(b" " * (32 * 2**20 + 1))]
    status = perdure.run(mcp_dag(server, shop.mcp, BUY, retries=2), code=1)
    assert "32 MiB" in status.interrupt["reason"] and len(shop.got("tools/call")) == 1
